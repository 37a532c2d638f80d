//! Cordons and uncordons a Node.

use serde_json::json;

use super::context::Writer;
use super::output::Output;
use crate::formats::nodes::node_path;
use crate::model::fault::Result;
use crate::model::name::NodeName;
use crate::transport::kube::{PatchKind, Write};

pub async fn set_cordon(cx: &Writer<'_>, node: &NodeName, closed: bool) -> Result<Output> {
    cx.write(
        &node_path(node),
        Write::Patch(PatchKind::Merge, &json!({"spec": {"unschedulable": closed.then_some(true)}})),
    )
    .await?
    .ok()?;
    Ok(Output::new(format!("{}ed {node}", verb(closed))))
}

pub fn verb(closed: bool) -> &'static str {
    if closed { "cordon" } else { "uncordon" }
}
