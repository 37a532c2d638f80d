//! `kube.taint`

use k8s_openapi::api::core::v1 as core;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::actions::{Action, Reversible, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::decide::scheduling::taints;
use crate::formats::nodes::{self, node_path};
use crate::model::fault::Result;
use crate::model::name::NodeName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

/// Adds or removes one taint, leaving the others alone.
#[derive(Deserialize, JsonSchema)]
pub struct Taint {
    /// An inventory host, or a Node's name.
    node: String,
    /// `key=value:Effect` or `key:Effect`.
    taint: String,
    /// Remove it instead.
    #[serde(default)]
    remove: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Before {
    node: NodeName,
    #[schemars(with = "Option<serde_json::Value>")]
    taint: Option<core::Taint>,
}

impl Taint {
    /// Replaces whatever has this key and effect. The list is written whole, so a rival's write means trying again.
    async fn set(&self, cx: &Writer<'_>, node: &NodeName, wanted: Option<core::Taint>) -> Result<()> {
        let slot = taints::parse(&self.taint)?;
        cx.wait(30, async || {
            let current = cx.cluster.existing_node(node).await?;
            let mut taints = taints::of(&current);
            taints.retain(|taint| !same_slot(taint, &slot));
            taints.extend(wanted.clone());
            let patch =
                json!({"metadata": {"resourceVersion": current.metadata.resource_version}, "spec": {"taints": taints}});
            let reply = cx.write(&node_path(node), Write::Patch(PatchKind::Merge, &patch)).await?;
            require(reply.status != 409, || format!("the Node {node} keeps being updated by another client"))
                .map(|()| reply)
        })
        .await?
        .ok()
        .map(drop)
    }
}

fn same_slot(one: &core::Taint, other: &core::Taint) -> bool {
    one.key == other.key && one.effect == other.effect
}

impl Action for Taint {
    const NAME: &str = "kube.taint";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = Before;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Before>> {
        let wanted = taints::parse(&self.taint)?;
        let node = cx.cluster.existing_node(&self.node).await?;
        let held = taints::of(&node).into_iter().find(|taint| same_slot(taint, &wanted));
        let is_present =
            held.as_ref().is_some_and(|held| held.value == wanted.value || self.remove && wanted.value.is_none());
        if is_present != self.remove {
            return Ok(Finding::settled(format!(
                "{} {} {}",
                node.name(),
                if is_present { "has" } else { "does not have" },
                self.taint
            )));
        }
        let mut change = Change::new(format!(
            "{} the taint {} on {}",
            if self.remove { "remove" } else { "add" },
            self.taint,
            node.name()
        ));
        if wanted.effect == "NoExecute" {
            change.notes.push("adding this taint, now or in a rollback, evicts pods".to_owned());
        }
        Ok(Finding::Needed(change, Before { node: nodes::name_of(&node), taint: held }))
    }

    async fn apply(&self, cx: &Writer<'_>, before: &Before) -> Result<Output> {
        self.set(cx, &before.node, Some(taints::parse(&self.taint)?).filter(|_| !self.remove)).await?;
        Ok(Output::new(format!("{} {}", if self.remove { "removed" } else { "added" }, self.taint)))
    }
}

impl Reversible for Taint {
    async fn undo(&self, cx: &Writer<'_>, before: &Before) -> Result<Output> {
        self.set(cx, &before.node, before.taint.clone())
            .await
            .map(|()| Output::new(format!("restored the taints of {}", before.node)))
    }
}
