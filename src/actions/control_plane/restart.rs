//! `control_plane.restart`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::decide::node::kubelet::Kubelet;
use crate::layout::kubeadm::PODS;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::running;
use crate::shell::script;

/// Restarts a node's control-plane static pods, even crashing ones, and waits for them. An etcd service is left alone.
/// It refuses if kubelet could not start them again.
#[derive(Deserialize, JsonSchema)]
pub struct Restart {}

impl Action for Restart {
    const NAME: &str = "control_plane.restart";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::RestartsControlPlane;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        running::require_kubelet(cx, Kubelet::require_can_start).await?;
        Ok(Finding::Needed(Change::new("restart the control plane's static pods"), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let facts = cx.facts().await?;
        cx.change("restarting the pods", script!("scripts/restart.sh" for facts, PODS = PODS.join(" "))).await?;
        Ok(Output::new("the static pods run in new containers"))
    }
}
