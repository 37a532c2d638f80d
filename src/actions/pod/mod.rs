//! Questions about one pod that does not run.

pub mod runs;
pub mod why_pending;
pub mod would_fit;

use k8s_openapi::api::core::v1::Pod;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Cluster;
use crate::cluster::nodes::{escape, name};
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
        let others: Vec<Pod> = cluster.list(&collection).await?;
        let unknown = Fault::unknown("pod", wanted, others.iter().map(|pod| name(&pod.metadata)));
        let fault =
            Fault { message: format!("there is no pod {wanted} in the namespace {}", self.namespace), ..unknown };
        Err(if others.is_empty() { fault.hint("check the namespace") } else { fault })
    }
}
