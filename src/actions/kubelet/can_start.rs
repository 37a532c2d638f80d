//! `kubelet.can_start`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::node::kubelet::Kubelet;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::operations::running;

/// Requires that kubelet could start or restart: it has its unit, files, a valid client certificate and a container
/// runtime, and is not crash-looping. Check all hosts before you stop a static pod on any.
#[derive(Deserialize, JsonSchema)]
pub struct CanStart {}

impl Query for CanStart {
    const NAME: &str = "kubelet.can_start";
    const SCOPE: Scope = Scope::Node;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        running::require_kubelet(cx, Kubelet::require_can_start).await?;
        Ok(Output::new("kubelet can start"))
    }
}
