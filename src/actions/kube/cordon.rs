//! `kube.cordon` and `kube.uncordon`

use k8s_openapi::api::core::v1::Node;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::context::{Reader, Writer};
use crate::actions::{Action, Reversible};
use crate::cluster::identity::Claim;
use crate::cluster::nodes::node_path;
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};
use crate::transport::kube::{PatchKind, Write};

/// Closes a node to new pods (`kube.cordon`), or opens it again (`kube.uncordon`).
#[derive(Deserialize, JsonSchema)]
pub struct Cordon<const CLOSED: bool> {
    /// An inventory host, or a Node's name.
    node: String,
}

pub fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().and_then(|spec| spec.unschedulable).unwrap_or(false)
}

pub async fn set_cordon(cx: &Writer<'_>, node: &str, closed: bool) -> Result<Output> {
    cx.write(
        &node_path(node),
        Write::Patch(PatchKind::Merge, &json!({"spec": {"unschedulable": closed.then_some(true)}})),
    )
    .await?
    .ok()?;
    Ok(Output::new(format!("{}ed {node}", verb(closed))))
}

fn verb(closed: bool) -> &'static str {
    if closed { "cordon" } else { "uncordon" }
}

impl<const CLOSED: bool> Action for Cordon<CLOSED> {
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String>> {
        let node = cx.cluster.existing_node(&self.node).await?;
        Ok(match is_cordoned(&node) == CLOSED {
            true => Finding::settled(format!("{} is {}ed", node.name(), verb(CLOSED))),
            false => Finding::Needed(Change::new(format!("{} {}", verb(CLOSED), node.name())), node.name().to_owned()),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, node: &String) -> Result<Output> {
        set_cordon(cx, node, CLOSED).await
    }
}

impl<const CLOSED: bool> Reversible for Cordon<CLOSED> {
    async fn undo(&self, cx: &Writer<'_>, node: &String) -> Result<Output> {
        set_cordon(cx, node, !CLOSED).await
    }
}
