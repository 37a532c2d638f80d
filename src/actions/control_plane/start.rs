//! `control_plane.start`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::layout::kubeadm::PODS;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// Starts the runtime, kubelet, control-plane pods and an etcd service, whether stopped or crashing. It does not wait.
#[derive(Deserialize, JsonSchema)]
pub struct Start {
    /// Some of etcd, kube-apiserver, kube-controller-manager and kube-scheduler; all by default.
    pods: Option<Vec<String>>,
}

impl Action for Start {
    const NAME: &str = "control_plane.start";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Residue;
    type Outputs = ();
    type Memo = Vec<String>;

    fn impact(&self) -> Impact {
        let starts_it = self.pods.as_ref().is_none_or(|pods| pods.iter().any(|pod| pod == "kube-apiserver"));
        if starts_it { Impact::StartsControlPlane } else { Impact::None }
    }

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<Vec<String>>> {
        let pods = self.pods.clone().unwrap_or(PODS.map(str::to_owned).to_vec());
        Fault::all(
            pods.iter().filter(|pod| !PODS.contains(&pod.as_str())).map(|pod| Fault::unknown("pod", pod, PODS)),
        )?;
        Ok(Finding::Needed(Change::new(format!("start these, where installed: {}", pods.join(", "))), pods))
    }

    async fn apply(&self, cx: &Writer<'_>, pods: &Vec<String>) -> Result<Output> {
        let facts = cx.facts().await?;
        cx.change("starting kubelet", script!("scripts/start.sh" for facts, PODS = pods.join(" "))).await?;
        Ok(Output::new("started"))
    }
}
