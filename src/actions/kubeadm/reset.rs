//! `kubeadm.reset`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::cluster::collect::dns::resolve;
use crate::formats::address::is_loopback;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::join::etcd_certificates;
use crate::operations::output::{Finding, Output};
use crate::operations::reset::{ResetPart, reset};
use crate::shell::script;

/// Backs up a node's etcd data, PKI and kubeconfigs on the node, then runs `kubeadm reset`. It refuses while the host
/// is an etcd member. The host releases the API endpoint's floating IP, if any. `kubeadm.remove_credentials` deletes
/// the keys.
#[derive(Deserialize, JsonSchema)]
pub struct Reset {}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The backup directory on the host.
    path: String,
}

impl Action for Reset {
    const NAME: &str = "kubeadm.reset";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::StopsControlPlane;
    type Outputs = Outputs;
    /// The endpoint's addresses that are not the host's own, if there are any.
    type Memo = Option<Vec<String>>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo, Outputs>> {
        let host = &cx.host()?.name;
        cx.cluster.forget(host).await;
        let facts = cx.cluster.facts(host).await?;
        if facts.is_blank() {
            return Ok(Finding::settled(format!("{host} is blank")));
        }
        if cx.cluster.is_foreign(host).await? {
            let follow_up = format!("Check {host}: it has the CA of another cluster, so it was not reset");
            return Ok(Finding::Settled(Output::new("not reset").leaving([follow_up])));
        }
        let floating = floating_addresses(cx, &facts).await?;
        let mut change = Change::new("move its etcd data, keys and kubeconfigs to its `aside` directory, and reset it");
        for address in floating.iter().filter(|address| facts.addresses.contains(address)) {
            change.notes.push(format!("it has the floating IP {address}, and will release it"));
        }
        Ok(Finding::Needed(change, Some(floating).filter(|addresses| !addresses.is_empty())))
    }

    async fn apply(&self, cx: &Writer<'_>, floating: &Self::Memo) -> Result<Output<Outputs>> {
        let host = &cx.host()?.name;
        require(cx.cluster.membership().await?.member_on(host).is_none(), || format!("{host} is still an etcd member"))
            .map_err(|fault| fault.hint("remove it first, with `etcd.member_remove`"))?;
        let certificates = etcd_certificates::set_aside(cx.cluster.facts(host).await?.service_certificates(), "");
        let floating = floating.as_deref().unwrap_or_default().join(" ");
        let last = script!("scripts/leave.sh", FLOATING = floating);
        let kept = reset(cx, certificates, &[ResetPart::Etcd, ResetPart::Node], last).await?;
        let left = &cx.cluster.facts(host).await?.leftovers;
        require(left.is_empty(), || format!("{host} still has {}", text::list(left)))
            .map_err(|fault| fault.hint("find what recreates those files, stop it, and resume"))?;
        Ok(Output::new(format!("reset; its data is in {kept}")).with(Outputs { path: kept }))
    }
}

/// The addresses of the API endpoint, apart from any that is the host's own.
async fn floating_addresses(cx: &Reader<'_>, facts: &HostFacts) -> Result<Vec<String>> {
    let host = cx.host()?;
    let config = cx.cluster.configuration().await.unwrap_or_default();
    let configured = configured_endpoint(&config);
    let mut addresses = BTreeSet::new();
    for endpoint in configured.iter().chain(&facts.endpoint) {
        addresses.extend(resolve(host, &endpoint.host).await?);
    }
    let mut own = cx.cluster.identity(&host.name).await?.addresses;
    own.extend(facts.api.iter().map(|api| api.address.host.clone()));
    own.extend(facts.kubelet_flags.get("node-ip").unwrap_or_default().split(',').map(str::to_owned));
    Ok(addresses.into_iter().filter(|address| !own.contains(address) && !is_loopback(address)).collect())
}
