//! `kube.drainable`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::eviction::{Eviction, Hold, holds, names};
use crate::actions::{Query, Scope};
use crate::formats::nodes;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that `kube.drain` with the same arguments would not refuse a pod.
#[derive(Deserialize, JsonSchema)]
pub struct Drainable {
    #[serde(flatten)]
    eviction: Eviction,
    /// Also require that no disruption budget blocks an eviction now. A budget only gives a warning if all its pods are
    /// healthy and a custom resource owns it or the pod, since an operator may relax it after the cordon.
    #[serde(default)]
    within_budgets: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The pods that a drain would evict, as `namespace/name`.
    pods: Vec<String>,
}

impl Query for Drainable {
    const NAME: &str = "kube.drainable";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let pods =
            self.eviction.evictable(cx, &nodes::name_of(&cx.cluster.existing_node(&self.eviction.node).await?)).await?;
        let held = if self.within_budgets { holds(cx, &pods).await? } else { Vec::new() };
        let refusal = |hold: &Hold| Fault::new(&hold.description).hint("add replicas or relax the budget first");
        Fault::all(held.iter().filter(|hold| !hold.may_yield).map(refusal))?;
        let warnings: String = held.iter().map(|hold| format!(" (warning: {})", hold.warning())).collect();
        Ok(Output::new(format!("{} to evict{warnings}", text::count(pods.len(), "pod")))
            .with(Outputs { pods: names(&pods) }))
    }
}
