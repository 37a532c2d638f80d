//! `kubelet.can_start`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::node::kubelet::Kubelet;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::operations::running;

/// Requires that kubelet would run after a start or a restart: it has its unit, its files, a valid client certificate
/// and a container runtime, and it does not keep failing. Ask this of all hosts before you stop a static pod on any.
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
