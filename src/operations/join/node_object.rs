//! Changes to the Node of a host that joins.

use k8s_openapi::api::core::v1::Node;
use serde_json::json;

use crate::decide::node::identity::MatchesHost;
use crate::formats::nodes::node_path;
use crate::model::fault::Result;
use crate::model::name::NodeName;
use crate::operations::cluster_status;
use crate::operations::context::Writer;
use crate::transport::kube::{PatchKind, Write};

/// Takes back what a failed join has registered, and never touches a namesake.
pub async fn forget_node(cx: &Writer<'_>, name: &NodeName, address: &String) -> Result<()> {
    let node = cx.cluster.get::<Node>(&node_path(name)).await?;
    if node.as_ref().is_some_and(|node| !node.addresses().contains(address)) {
        return Ok(());
    }
    cluster_status::remove(cx, name).await?;
    if node.is_some() {
        cx.delete(&node_path(name), &json!({})).await?;
    }
    Ok(())
}

/// Marks a Node that took the place of one of the same name, so that a second run can tell it from the original.
pub const REBUILT: &str = "runbook/rebuilt-by";

pub async fn mark_rebuilt(cx: &Writer<'_>, node: &NodeName) -> Result<()> {
    let mark = json!({"metadata": {"annotations": {REBUILT: cx.job.run}}});
    cx.write(&node_path(node), Write::Patch(PatchKind::Merge, &mark)).await?.ok().map(drop)
}
