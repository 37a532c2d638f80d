//! `kube.get`

use schemars::JsonSchema;
use serde::Deserialize;

use super::resource::{Reference, fetch};
use crate::actions::Query;
use crate::model::fault::Result;
use crate::model::work::Output;
use crate::operations::context::Reader;

/// Reads one object, or lists some. Gives `found`, `object` (the first) and `objects`.
#[derive(Deserialize, JsonSchema)]
pub struct Get {
    #[serde(flatten)]
    reference: Reference,
    /// A label selector, for a list.
    selector: Option<String>,
}

impl Query for Get {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let objects = fetch(cx.cluster, &self.reference.query(cx.cluster, self.selector.as_deref()).await?).await?;
        let summary = format!("{}: found {}", self.reference, objects.len());
        Ok(Output::new(summary)
            .with("found", !objects.is_empty())
            .with("object", objects.first())
            .with("objects", objects))
    }
}
