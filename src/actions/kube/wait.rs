//! `kube.wait`

use schemars::JsonSchema;
use serde::Deserialize;

use super::resource::{Reference, fetch};
use crate::actions::{Query, Scope};
use crate::model::fault::Result;
use crate::model::{Value, text};
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Waits until objects exist and have a condition or phase, or until they are gone.
#[derive(Deserialize, JsonSchema)]
pub struct Wait {
    #[serde(flatten)]
    reference: Reference,
    /// A label selector, for several objects.
    selector: Option<String>,
    /// A condition that must be true, such as `Ready`.
    condition: Option<String>,
    /// The `status.phase` to reach, such as `Bound`.
    phase: Option<String>,
    /// Wait until none is left.
    #[serde(default)]
    deleted: bool,
}

impl Wait {
    fn has_arrived(&self, object: &Value) -> bool {
        let status = &object["status"];
        let holds = |wanted: &String| {
            status["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|it| it["type"] == **wanted && it["status"] == "True")
        };
        !self.deleted
            && self.condition.as_ref().is_none_or(holds)
            && self.phase.as_ref().is_none_or(|phase| status["phase"] == **phase)
    }
}

impl Query for Wait {
    const NAME: &str = "kube.wait";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let path = self.reference.query(cx.cluster, self.selector.as_deref()).await?;
        let goal = if self.deleted {
            "gone"
        } else {
            self.condition.as_deref().or(self.phase.as_deref()).unwrap_or("present")
        };
        cx.wait(120, async || {
            let objects = fetch(cx.cluster, &path).await?;
            require(self.deleted || !objects.is_empty(), || format!("there is no {}", self.reference))?;
            let late: Vec<&str> = objects
                .iter()
                .filter(|object| !self.has_arrived(object))
                .filter_map(|object| object["metadata"]["name"].as_str())
                .collect();
            require(late.is_empty(), || format!("{} {} is not {goal}", self.reference.kind, text::list(&late)))
        })
        .await?;
        Ok(Output::new(format!("{} is {goal}", self.reference)))
    }
}
