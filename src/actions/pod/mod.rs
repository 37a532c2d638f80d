//! Questions about one pod that does not run.

pub mod runs;
pub mod why_pending;
pub mod would_fit;

use k8s_openapi::api::core::v1::Pod;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Cluster;
use crate::decide::scheduling::node_of;
use crate::formats::objects::{escape, name, qualified_name};
use crate::formats::pods::waiting_reason;
use crate::model::fault::{Fault, Result};

#[derive(Deserialize, JsonSchema)]
struct Named {
    /// The pod's namespace.
    namespace: String,
    /// Its name.
    pod: String,
}

impl Named {
    async fn get(&self, cluster: &Cluster) -> Result<Pod> {
        let wanted = self.pod.trim().trim_start_matches("pod/");
        let collection = format!("/api/v1/namespaces/{}/pods", escape(self.namespace.trim()));
        if !matches!(wanted, "" | "." | "..")
            && let Some(pod) = cluster.get(&format!("{collection}/{}", escape(wanted))).await?
        {
            return Ok(pod);
        }
        let mut others = Vec::new();
        cluster.for_each(&collection, |pod: Pod| others.push(name(&pod.metadata).to_owned())).await?;
        let unknown = Fault::unknown("pod", wanted, &others);
        let fault =
            Fault { message: format!("there is no pod {wanted} in the namespace {}", self.namespace), ..unknown };
        Err(if others.is_empty() { fault.hint("check the namespace") } else { fault })
    }
}

pub(super) fn verdict(pod: &Pod) -> Result<String> {
    let name = qualified_name(&pod.metadata);
    let status = pod.status.clone().unwrap_or_default();
    let node = node_of(pod).ok_or_else(|| Fault::new(format!("{name} is not scheduled")))?;
    match (status.phase.as_deref().unwrap_or("Pending"), waiting_reason(pod)) {
        ("Running" | "Succeeded", None) => Ok(format!("{name} runs on {node}")),
        (phase, waiting) => {
            let why = waiting.or(status.message.clone()).unwrap_or(phase.to_owned());
            Err(Fault::new(format!("{name} is scheduled on {node}, but is not running: {why}"))
                .hint("no taint blocks it; read its events with `kubectl describe pod`"))
        }
    }
}
