//! Changes to the Node of a host that joins.

use serde_json::json;

use crate::decide::node::identity::MatchesHost;
use crate::formats::nodes::node_path;
use crate::model::fault::Result;
use crate::operations::context::Writer;
use crate::transport::kube::{PatchKind, Write};

/// Deletes the Node that a failed join has registered, and never a namesake.
pub async fn forget_node(cx: &Writer<'_>, name: &str, address: &String) -> Result<()> {
    match cx.cluster.nodes().await?.iter().any(|node| node.name() == name && node.addresses().contains(address)) {
        true => cx.delete(&node_path(name), &json!({})).await,
        false => Ok(()),
    }
}

/// Marks a Node that took the place of one of the same name, so that a second run can tell it from the original.
pub const REBUILT: &str = "runbook/rebuilt-by";

pub async fn mark_rebuilt(cx: &Writer<'_>, node: &str) -> Result<()> {
    let mark = json!({"metadata": {"annotations": {REBUILT: cx.job.run}}});
    cx.write(&node_path(node), Write::Patch(PatchKind::Merge, &mark)).await?.ok().map(drop)
}
