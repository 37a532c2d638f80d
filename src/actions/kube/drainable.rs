//! `kube.drainable`

use schemars::JsonSchema;
use serde::Deserialize;

use super::eviction::{Eviction, budget_warnings, names};
use crate::actions::Query;
use crate::decide::node::identity::MatchesHost;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::model::work::Output;
use crate::operations::context::Reader;

/// Requires that `kube.drain` with the same arguments would not refuse a pod.
#[derive(Deserialize, JsonSchema)]
pub struct Drainable {
    #[serde(flatten)]
    eviction: Eviction,
    /// Also require that no disruption budget holds a pod back now.
    #[serde(default)]
    within_budgets: bool,
}

impl Query for Drainable {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let pods = self.eviction.evictable(cx, cx.cluster.existing_node(&self.eviction.node).await?.name()).await?;
        let held = if self.within_budgets { budget_warnings(cx, &pods).await? } else { Vec::new() };
        Fault::all(held.into_iter().map(|warning| Fault::new(warning).hint("add replicas or relax the budget first")))?;
        Ok(Output::new(format!("{} to evict", text::count(pods.len(), "pod"))).with("pods", names(&pods)))
    }
}
