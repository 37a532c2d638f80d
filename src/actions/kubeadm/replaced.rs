//! `kubeadm.replaced`

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::node::roles::NodeRoles;
use crate::formats::nodes;
use crate::inventory::edit::RETIRED;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::join::node_object::REBUILT;
use crate::operations::output::Output;

/// Requires that `old` is out of the cluster, `new` is a healthy control-plane node, and etcd is healthy.
#[derive(Deserialize, JsonSchema)]
pub struct Replaced {
    /// The replaced hosts, if any.
    #[serde(default)]
    old: Vec<HostName>,
    /// Their replacements. A host rebuilt in place needs the rebuild annotation on its Node.
    new: Vec<HostName>,
}

impl Query for Replaced {
    const NAME: &str = "kubeadm.replaced";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        require(self.old.is_empty() || self.old.len() == self.new.len(), || {
            "old and new list different numbers of hosts".to_owned()
        })?;
        let pairs = self.new.iter().enumerate().map(|(at, new)| Self::pair(cx, self.old.get(at), new));
        let summaries: Vec<String> =
            try_join_all(pairs).await?.into_iter().map(|output| output.summary().to_owned()).collect();
        Ok(Output::new(summaries.join("; ")))
    }
}

impl Replaced {
    async fn pair(cx: &Reader<'_>, old: Option<&HostName>, new: &HostName) -> Result<Output> {
        let (membership, new_node) = futures::try_join!(cx.cluster.membership(), cx.cluster.node(new))?;
        Fault::all(membership.faults(&[]))?;
        let roles = NodeRoles::of(new, cx.cluster.node(new).await?.as_ref(), &membership, &cx.cluster.fleet.inventory);
        let serves = membership.api_hosts.contains(new) && new_node.as_ref().and_then(nodes::is_ready) == Some(true);
        require((membership.member_on(new).is_some() || !roles.etcd) && (serves || !roles.api), || {
            format!("{new} is not a healthy control-plane node")
        })?;
        let health = if roles.etcd {
            format!("one of {} healthy voters", membership.voters())
        } else {
            "a healthy control-plane node".to_owned()
        };
        let Some(old) = old else {
            return Ok(Output::new(format!("{new} is {health}")));
        };
        if old == new {
            let run = new_node.and_then(|node| node.metadata.annotations?.remove(REBUILT));
            let run = run.ok_or_else(|| Fault::new(format!("{new} has not been rebuilt")))?;
            return Ok(Output::new(format!("{new} was rebuilt by run {run}, and is {health}")));
        }
        // Without this, swapping old and new would count as done.
        let inventory = &cx.cluster.fleet.inventory;
        let was_a_node =
            inventory.cluster_hosts().contains(old) || inventory.members(RETIRED).contains(&old.to_string());
        require(was_a_node, || format!("{old} was never in the cluster"))?;
        let old_node = cx.cluster.node(old).await?;
        require(membership.member_on(old).is_none() && old_node.is_none(), || {
            format!("{old} is still in the cluster")
        })?;
        Ok(Output::new(format!("{old} is not in the cluster, and {new} is {health}")))
    }
}
