//! `kube.get`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::resource::{Reference, fetch};
use crate::actions::{Query, Scope};
use crate::model::Value;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Reads one object, or lists some.
#[derive(Deserialize, JsonSchema)]
pub struct Get {
    #[serde(flatten)]
    reference: Reference,
    /// A label selector, for a list.
    selector: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Whether there is any such object.
    found: bool,
    /// The first of them.
    object: Option<Value>,
    /// All of them.
    objects: Vec<Value>,
}

impl Query for Get {
    const NAME: &str = "kube.get";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let objects = fetch(cx.cluster, &self.reference.query(cx.cluster, self.selector.as_deref()).await?).await?;
        let summary = format!("{}: found {}", self.reference, objects.len());
        Ok(Output::new(summary).with(Outputs { found: !objects.is_empty(), object: objects.first().cloned(), objects }))
    }
}
