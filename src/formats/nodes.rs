//! Nodes.

use crate::model::name::NodeName;
use k8s_openapi::api::core::v1::{Node, NodeCondition, NodeSystemInfo};

use super::objects::escape;

pub fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().and_then(|spec| spec.unschedulable).unwrap_or(false)
}

pub const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

pub fn name_of(node: &Node) -> NodeName {
    NodeName::new(super::objects::name(&node.metadata))
}

pub fn node_path(node: &NodeName) -> String {
    format!("/api/v1/nodes/{}", escape(node))
}

pub fn info(node: &Node) -> NodeSystemInfo {
    node.status.as_ref().and_then(|status| status.node_info.clone()).unwrap_or_default()
}

pub fn condition<'a>(node: &'a Node, name: &str) -> Option<&'a NodeCondition> {
    node.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name)
}

/// `None` when the kubelet has stopped reporting.
pub fn is_ready(node: &Node) -> Option<bool> {
    let ready = condition(node, "Ready")?;
    (ready.status != "Unknown").then_some(ready.status == "True")
}

pub fn is_control_plane(node: &Node) -> bool {
    node.metadata.labels.iter().flatten().any(|(label, _)| CONTROL_PLANE_LABELS.contains(&label.as_str()))
}

/// Whether it lacks the taint that keeps workloads off a control plane.
pub fn runs_workloads(node: &Node) -> bool {
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    !taints.any(|taint| CONTROL_PLANE_LABELS.contains(&taint.key.as_str()))
}
