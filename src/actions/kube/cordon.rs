//! `kube.cordon` and `kube.uncordon`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::formats::nodes::{self, is_cordoned};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::NodeName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::cordon::{set_cordon, verb};
use crate::operations::output::{Finding, Output};

/// Marks a node unschedulable (`kube.cordon`) or schedulable (`kube.uncordon`).
#[derive(Deserialize, JsonSchema)]
pub struct Cordon<const CLOSED: bool> {
    /// An inventory host, or a Node's name.
    node: String,
}

impl<const CLOSED: bool> Action for Cordon<CLOSED> {
    const NAME: &str = if CLOSED { "kube.cordon" } else { "kube.uncordon" };
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = NodeName;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<NodeName>> {
        let node = cx.cluster.existing_node(&self.node).await?;
        Ok(if is_cordoned(&node) == CLOSED {
            Finding::settled(format!("{} is {}ed", node.name(), verb(CLOSED)))
        } else {
            Finding::Needed(Change::new(format!("{} {}", verb(CLOSED), node.name())), nodes::name_of(&node))
        })
    }

    async fn apply(&self, cx: &Writer<'_>, node: &NodeName) -> Result<Output> {
        set_cordon(cx, node, CLOSED).await
    }
}

impl<const CLOSED: bool> Reversible for Cordon<CLOSED> {
    async fn undo(&self, cx: &Writer<'_>, node: &NodeName) -> Result<Output> {
        set_cordon(cx, node, !CLOSED).await
    }
}
