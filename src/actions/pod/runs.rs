//! `pod.runs`

use k8s_openapi::api::core::v1::Pod;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Named;
use crate::actions::Query;
use crate::actions::context::Reader;
use crate::cluster::nodes::{qualified_name, waiting_reason};
use crate::cluster::scheduling::node_of;
use crate::model::fault::{Fault, Result};
use crate::model::work::Output;

/// Requires that a pod runs, or has run to its end. With a `timeout` it waits, and says what the pod waits for.
#[derive(Deserialize, JsonSchema)]
pub struct Runs {
    #[serde(flatten)]
    named: Named,
    /// Ask only that it has a node.
    #[serde(default)]
    only_scheduled: bool,
}

pub(super) fn verdict(pod: &Pod) -> Result<String> {
    let (name, status) = (qualified_name(&pod.metadata), pod.status.clone().unwrap_or_default());
    let node = node_of(pod).ok_or_else(|| Fault::new(format!("{name} has no node")))?;
    match (status.phase.as_deref().unwrap_or("Pending"), waiting_reason(pod)) {
        ("Running" | "Succeeded", None) => Ok(format!("{name} runs on {node}")),
        (phase, waiting) => {
            let why = waiting.or(status.message.clone()).unwrap_or(phase.to_owned());
            Err(Fault::new(format!("{name} has the node {node}, and does not run: {why}"))
                .hint("no taint is in its way; read its events with `kubectl describe pod`"))
        }
    }
}

impl Query for Runs {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let look = async || {
            let pod = self.named.get(cx.cluster).await?;
            match node_of(&pod).filter(|_| self.only_scheduled) {
                Some(node) => Ok(format!("it has the node {node}")),
                None => verdict(&pod),
            }
        };
        cx.wait(0, look).await.map(Output::new)
    }
}
