//! `kubeadm.differences`

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::{files, manifests};
use crate::decide::ca;
use crate::decide::node::customizations::copied_proxy;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::roles::NodeRoles;
use crate::formats::{nodes, pods};
use crate::layout::kubeadm::PODS;
use crate::layout::kubespray::local_proxy::LocalProxy;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that the control-plane nodes have nothing that a join cannot copy: extra static pods, services behind
/// sockets, or differing flags, mounts or shared files.
#[derive(Deserialize, JsonSchema)]
pub struct Differences {
    /// The hosts being removed; copied from only as a last resort.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// List differences as manual follow-ups instead of failing.
    #[serde(default)]
    accept: bool,
}

/// All that can still be seen of a host that is dead or blank.
async fn extra_mirror_pods(cx: &Reader<'_>, host: &HostName, proxy: Option<&LocalProxy>) -> Result<Vec<String>> {
    let Some(node) = cx.cluster.node(host).await? else { return Ok(Vec::new()) };
    let pods = cx.cluster.pods_on(&nodes::name_of(&node)).await?;
    let is_copied = |name: &str| PODS.contains(&name) || proxy.is_some_and(|proxy| proxy.pod == name);
    Ok(pods::static_names(&pods, node.name()).into_iter().filter(|name| !is_copied(name)).map(str::to_owned).collect())
}

impl Query for Differences {
    const NAME: &str = "kubeadm.differences";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (membership, (donor, donor_facts)) =
            futures::try_join!(cx.cluster.membership(), cx.cluster.donor(&self.replacing))?;
        let proxy = copied_proxy(&donor_facts);
        let model = manifests::read(cx.cluster, &donor).await?;
        let shared = manifests::shared_files(cx.cluster, &donor, &model).await?;
        let paths: Vec<&str> =
            shared.hashes.keys().filter(|path| !shared.hosts_own.contains(*path)).map(String::as_str).collect();
        let ca = cx.cluster.trusted_ca(&membership.api_hosts).await.unwrap_or_default();
        let mut follow_ups = Vec::new();
        for host in membership.api_hosts.iter().filter(|host| !self.replacing.contains(host)) {
            let facts = cx.cluster.facts(host).await?;
            if !ca::holds(&facts, &ca) {
                follow_ups.push(format!("Fix {host}: {}", ca::foreign(host, &facts).message));
            }
        }
        let mut found = BTreeMap::<String, Vec<HostName>>::new();
        for socket in &shared.sockets {
            found
                .entry(format!("the control plane depends on a service that listens on {socket}"))
                .or_default()
                .push(donor.clone());
        }
        for host in BTreeSet::from_iter(membership.hosts().chain(&membership.api_hosts).chain(&self.replacing)) {
            if !NodeRoles::of(host, cx.cluster.node(host).await?.as_ref(), &membership, &cx.cluster.fleet.inventory).api
            {
                continue;
            }
            if !cx.cluster.facts(host).await.is_ok_and(|facts| facts.has_joined()) {
                for pod in extra_mirror_pods(cx, host, proxy.as_ref()).await? {
                    found.entry(format!("there was the static pod {pod}")).or_default().push(host.clone());
                }
                continue;
            }
            let (own, files) =
                futures::try_join!(manifests::read(cx.cluster, host), files::contents(cx.cluster, host, &paths))?;
            let unlike = files.iter().filter(|(path, (hash, _))| shared.hashes.get(*path) != Some(hash));
            let unlike = unlike.map(|(path, _)| format!("{path} has different content"));
            for difference in own.beyond(&model, proxy.as_ref()).into_iter().chain(unlike) {
                found.entry(difference).or_default().push(host.clone());
            }
        }
        let lines: Vec<String> =
            found.iter().map(|(what, hosts)| format!("on {}, {what}", text::list(hosts))).collect();
        let refusal = |line: &String| {
            Fault::new(format!("{line}; the new node is copied from {donor}, and would not get that")).hint(
                "make the control-plane nodes match; or add -e accept_differences=true, \
                 and fix the new node afterwards",
            )
        };
        Fault::all(lines.iter().filter(|_| !self.accept).map(refusal))?;
        let summary = match lines.len() {
            0 => format!("{donor} has everything that the other control-plane nodes have"),
            count => format!("{} from {donor} accepted", text::count(count, "difference")),
        };
        follow_ups
            .extend(lines.iter().map(|line| format!("Set this up by hand on the new node, if it is needed: {line}")));
        Ok(Output::new(summary).leaving(follow_ups))
    }
}
