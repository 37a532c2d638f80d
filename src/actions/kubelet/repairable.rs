//! `kubelet.repairable`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::cluster::collect::kubelet;
use crate::decide::ca;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet_credentials::repair_obstacle;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that new credentials would let these hosts' kubelets register, and finds a node that can sign them. It
/// needs no API.
#[derive(Deserialize, JsonSchema)]
pub struct Repairable {
    /// The kubelets' hosts.
    hosts: Vec<HostName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// A control-plane node that has the CA's key.
    issuer: HostName,
}

impl Query for Repairable {
    const NAME: &str = "kubelet.repairable";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let reachable = cx.cluster.reachable(cx.cluster.hosts()).await;
        let bundle = ca::bundle(&reachable.iter().map(|(_, facts)| &**facts).collect::<Vec<_>>());
        for host in &self.hosts {
            let (facts, state) = futures::try_join!(cx.cluster.facts(host), kubelet::read(cx.cluster, host))?;
            let node = cx.cluster.node(host).await.ok().flatten();
            Fault::all(repair_obstacle(host, &state, &facts, bundle, node.as_ref().map(MatchesHost::name)))?;
        }
        let mut signers =
            reachable.iter().filter(|(_, it)| it.api.is_some() && it.has_ca_key() && ca::overlap(&it.ca, bundle));
        if let Some((host, _)) = signers.next() {
            return Ok(Output::new(format!("{host} can sign certificates")).with(Outputs { issuer: host.clone() }));
        }
        Err(Fault::new("no reachable control-plane node has the key of the cluster's CA")
            .hint("bring one back; an external CA must issue kubelet's certificate itself"))
    }
}
