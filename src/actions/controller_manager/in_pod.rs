//! `controller_manager.in_pod`

use schemars::JsonSchema;
use serde::Deserialize;

use super::move_to_pod;
use crate::actions::{Action, Scope};
use crate::cluster::collect::controller_manager;
use crate::decide::controller_manager::{Instance, UNIT};
use crate::model::fault::Result;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};

/// Restores the controller-manager's static pod, and removes its systemd unit. If the pod does not start, the step
/// fails and restarts the unit if it was running.
#[derive(Deserialize, JsonSchema)]
pub struct InPod {}

impl Action for InPod {
    const NAME: &str = "controller_manager.in_pod";
    const SCOPE: Scope = Scope::HostAsRoot;
    const EFFECT: Effect = Effect::Residue;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    /// Its port.
    type Memo = u16;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<u16>> {
        let instance = controller_manager::read(cx.cluster, &cx.host()?.name).await?;
        let summary = match instance {
            Instance { has_unit: true, .. } => format!("remove {UNIT}, and start the static pod"),
            Instance { is_with_kubelet: false, .. } => "start the static pod".to_owned(),
            _ => return Ok(Finding::settled("the controller-manager is already a static pod")),
        };
        Ok(Finding::Needed(Change::new(summary), instance.port()))
    }

    async fn apply(&self, cx: &Writer<'_>, port: &u16) -> Result<Output> {
        move_to_pod(cx, *port).await
    }
}
