//! `pod.runs`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Named, verdict};
use crate::actions::{Query, Scope};
use crate::decide::scheduling::node_of;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that a pod is running or has completed. With a `timeout` it waits, and says what the pod waits for.
#[derive(Deserialize, JsonSchema)]
pub struct Runs {
    #[serde(flatten)]
    named: Named,
    /// Only require it to be scheduled.
    #[serde(default)]
    only_scheduled: bool,
}

impl Query for Runs {
    const NAME: &str = "pod.runs";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let look = async || {
            let pod = self.named.get(cx.cluster).await?;
            match node_of(&pod).filter(|_| self.only_scheduled) {
                Some(node) => Ok(format!("the pod is scheduled on {node}")),
                None => verdict(&pod),
            }
        };
        cx.wait(0, look).await.map(Output::new)
    }
}
