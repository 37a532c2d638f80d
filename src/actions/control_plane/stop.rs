//! `control_plane.stop`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible};
use crate::cluster::collect::kubelet;
use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::layout::kubeadm::PODS;
use crate::model::fault::Result;
use crate::model::shell::flag;
use crate::model::work::{Change, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::operations::control_plane;
use crate::operations::running::{self, ETCD, Running};

const FUNCTIONS: &str = include_str!("scripts/stop.sh");
const LIVE_PODS: &str = r#"for pod in $pods; do ! is_live "$pod" || echo "$pod"; done"#;

/// Stops kubelet and the control plane's pods, and moves their manifests out so that they stay off across a reboot.
/// An etcd service loses its environment file in the same way. Other pods go on running.
/// It refuses if kubelet could not start again. The undo waits until all that ran before runs again.
#[derive(Deserialize, JsonSchema)]
pub struct Stop {
    /// The host is about to be reset, so go ahead even if kubelet could not start again.
    #[serde(default)]
    permanent: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Before {
    kubelet: bool,
    /// Whether an etcd service ran.
    service: bool,
    /// Those whose manifests were in place.
    pods: Vec<String>,
    #[serde(default)]
    running: Running,
}

impl Action for Stop {
    type Memo = Before;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Before>> {
        let host = cx.host()?;
        let facts = cx.cluster.facts(&host.name).await?;
        let look = control_plane::script(cx, LIVE_PODS, &[("pods", &PODS.join(" "))]).await?;
        let (live, running, kubelet) =
            futures::try_join!(host.probe(&look), Running::among(cx, &PODS), kubelet::read(cx.cluster, &host.name))?;
        let service = facts.service().is_some() && running.has(ETCD);
        let needs_kubelet = kubelet.state == KubeletState::Up || running.pods.len() > usize::from(service);
        if needs_kubelet && !self.permanent {
            running::require_kubelet(cx, Kubelet::require_can_start).await?;
        }
        let before = Before {
            kubelet: matches!(kubelet.state, KubeletState::Up | KubeletState::NotUp),
            service,
            pods: live.ok("looking at the manifests")?.lines().map(str::to_owned).collect(),
            running,
        };
        let change = Change::new("stop kubelet and the control plane with its etcd, which stays off across a reboot");
        Ok(Finding::Needed(change, before))
    }

    async fn apply(&self, cx: &Writer<'_>, _: &Before) -> Result<Output> {
        let script = [FUNCTIONS, "stop_control_plane"].concat();
        cx.change(
            "stopping the control plane",
            control_plane::script(cx, &script, &[("pods", &PODS.join(" "))]).await?,
        )
        .await?;
        Ok(Output::new("no process of the control plane is left"))
    }
}

impl Reversible for Stop {
    async fn undo(&self, cx: &Writer<'_>, before: &Before) -> Result<Output> {
        let variables = [
            ("pods", &*before.pods.join(" ")),
            ("running_pods", &before.running.pods.join(" ")),
            ("kubelet_ran", flag(before.kubelet)),
            ("service_ran", flag(before.service)),
        ];
        let command = control_plane::script(cx, &[FUNCTIONS, "undo_stop"].concat(), &variables).await?;
        cx.change("starting the control plane", command).await?;
        // etcd gets its quorum back only once the other members are started too.
        Ok(Output::new("the manifests are back, and what ran is starting").awaiting_check())
    }

    async fn verify_undo(&self, cx: &Writer<'_>, before: &Before, _: bool) -> Result<Output> {
        before.running.await_again(cx).await
    }
}
