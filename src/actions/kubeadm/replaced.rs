//! `kubeadm.replaced`

use schemars::JsonSchema;
use serde::Deserialize;

use super::newcomer::REBUILT;
use crate::actions::Query;
use crate::actions::context::{Reader, require};
use crate::cluster::nodes;
use crate::inventory::edit::RETIRED;
use crate::model::fault::{Fault, Result};
use crate::model::work::Output;

/// Requires that `old` has left the cluster and that `new` is a healthy control plane, among healthy members.
#[derive(Deserialize, JsonSchema)]
pub struct Replaced {
    /// The host that was to leave, if any.
    old: Option<String>,
    /// The host that was to take its place. If it is the same, its Node must carry the mark of a rebuild.
    new: String,
}

impl Query for Replaced {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let new = &self.new;
        let (membership, new_node) = futures::try_join!(cx.cluster.membership(), cx.cluster.node(new))?;
        Fault::all(membership.faults(None))?;
        let node = new_node.filter(|node| membership.seat_of(new).is_some() && nodes::is_ready(node) == Some(true));
        let node = node.ok_or_else(|| Fault::new(format!("{new} is not a healthy control plane")))?;
        let Some(old) = &self.old else {
            return Ok(Output::new(format!("{new} is one of {} healthy voters", membership.voters())));
        };
        if old == new {
            let run = node
                .metadata
                .annotations
                .unwrap_or_default()
                .remove(REBUILT)
                .ok_or_else(|| Fault::new(format!("{new} has not been rebuilt")))?;
            return Ok(Output::new(format!(
                "{new} was rebuilt by run {run}, and is one of {} healthy voters",
                membership.voters()
            )));
        }
        // Without this, swapping old and new would count as done.
        let inventory = &cx.cluster.fleet.inventory;
        let was_a_node = inventory.cluster_hosts().contains(old) || inventory.members(RETIRED).contains(old);
        require(was_a_node, || format!("{old} was never in the cluster"))?;
        let old_node = cx.cluster.node(old).await?;
        require(membership.seat_of(old).is_none() && old_node.is_none(), || format!("{old} is still in the cluster"))?;
        Ok(Output::new(format!(
            "{old} is not in the cluster, and {new} is one of {} healthy voters",
            membership.voters()
        )))
    }
}
