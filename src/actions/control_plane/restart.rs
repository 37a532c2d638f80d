//! `control_plane.restart`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::decide::node::kubelet::Kubelet;
use crate::layout::kubeadm::PODS;
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::operations::{control_plane, running};

/// The clients end first, so that none is left waiting on an etcd that is gone.
const RESTART: &str = r#"set --
for pod in $pods; do [ ! -e "$live_dir/$pod.yaml" ] || set -- "$pod" "$@"; done
start_pods; await_kubelet
for pod; do mark_restarted "$pod"; end_pod "$pod" 30; done
start_pods "$@"
for pod; do await_pod "$pod"; done"#;

/// Ends the processes of a control plane's static pods, and waits for new ones, also where they were crashing.
/// An etcd service is left alone. It refuses if kubelet could not start them again.
#[derive(Deserialize, JsonSchema)]
pub struct Restart {}

impl Action for Restart {
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        running::require_kubelet(cx, Kubelet::require_can_start).await?;
        Ok(Finding::Needed(Change::new("restart the control plane's static pods"), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        cx.change("restarting the pods", control_plane::script(cx, RESTART, &[("pods", &PODS.join(" "))]).await?)
            .await?;
        Ok(Output::new("all run in new containers"))
    }
}
