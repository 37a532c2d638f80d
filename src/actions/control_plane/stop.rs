//! `control_plane.stop`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::kubelet;
use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::layout::etcd::EtcdDeployment;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::PODS;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::running::{self, ETCD, Running};
use crate::shell::{Script, one_liner, script};

/// Stops kubelet and the control-plane pods. It moves their manifests and an etcd service's environment file away, so
/// they stay off after a reboot. Other pods keep running. It refuses if kubelet could not start again. The undo waits
/// until what it stopped is running.
#[derive(Deserialize, JsonSchema)]
pub struct Stop {
    /// The host will be reset: continue even if kubelet could not start again.
    #[serde(default)]
    permanent: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Before {
    kubelet: bool,
    /// Whether an etcd service ran.
    service: bool,
    /// Those whose manifests were in place.
    pods: Vec<String>,
    #[serde(default)]
    running: Running,
}

fn stop_script(facts: &HostFacts) -> Script {
    script!("scripts/stop.sh" for facts, PODS = PODS.join(" "))
}

fn undo_script(facts: &HostFacts, before: &Before) -> Script {
    script!(
        "scripts/undo-stop.sh" for facts,
        ENABLED_PODS = before.pods.join(" "),
        RUNNING_PODS = before.running.pods.join(" "),
        KUBELET_RAN = before.kubelet,
        SERVICE_RAN = before.service
    )
}

impl Action for Stop {
    const NAME: &str = "control_plane.stop";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::StopsControlPlane;
    type Outputs = ();
    type Memo = Before;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Before>> {
        let host = cx.host()?;
        let facts = cx.cluster.facts(&host.name).await?;
        let look = one_liner!(
            r#"for pod in $PODS; do ! manifest_is_enabled "$pod" || echo "$pod"; done"# for facts,
            PODS = PODS.join(" ")
        );
        let (live, running, kubelet) =
            futures::try_join!(cx.inspect(look), Running::among(cx, &PODS), kubelet::read(cx.cluster, &host.name))?;
        let service = facts.layout.etcd == Some(EtcdDeployment::Systemd) && running.has(ETCD);
        let needs_kubelet = kubelet.state == KubeletState::Up || running.pods.len() > usize::from(service);
        if needs_kubelet && !self.permanent {
            running::require_kubelet(cx, Kubelet::require_can_start).await?;
        }
        let before = Before {
            kubelet: matches!(kubelet.state, KubeletState::Up | KubeletState::NotUp),
            service,
            pods: live.ok("checking the manifests")?.lines().map(str::to_owned).collect(),
            running,
        };
        let change =
            Change::new("stop kubelet, the control plane and etcd; the control plane and etcd stay off after a reboot");
        Ok(Finding::Needed(change, before))
    }

    async fn apply(&self, cx: &Writer<'_>, _: &Before) -> Result<Output> {
        cx.change("stopping the control plane", stop_script(&*cx.facts().await?)).await?;
        Ok(Output::new("all control-plane processes have stopped"))
    }
}

impl Reversible for Stop {
    async fn undo(&self, cx: &Writer<'_>, before: &Before) -> Result<Output> {
        cx.change("starting the control plane", undo_script(&*cx.facts().await?, before)).await?;
        // etcd gets its quorum back only once the other members are started too.
        Ok(Output::new("restored the manifests; the components that were running are starting").awaiting_check())
    }

    async fn verify_undo(&self, cx: &Writer<'_>, before: &Before, _: bool) -> Result<Output> {
        before.running.await_again(cx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{HostKind, Rig};

    fn before(rig: &Rig, kubelet: bool) -> Before {
        let mut running = Running::default();
        running.pods = rig.processes();
        let service = rig.facts().layout.etcd == Some(EtcdDeployment::Systemd);
        Before { kubelet, service, pods: running.pods.clone(), running }
    }

    fn assert_stopped(rig: &Rig) {
        // Nothing may come back with a reboot.
        rig.sh("systemctl start kubelet; systemctl start etcd; :");
        assert_eq!(rig.processes(), [""; 0]);
        rig.sh("systemctl stop kubelet; :");
    }

    #[test]
    fn all_that_ran_runs_again_after_the_undo_in_each_layout() {
        for kind in HostKind::ALL {
            let rig = Rig::new(kind);
            let before = before(&rig, kind != HostKind::KubesprayEtcdOnly);
            rig.assert_reversible(stop_script, assert_stopped, |facts| undo_script(facts, &before));
        }
    }

    #[test]
    fn pods_that_ran_without_kubelet_come_back_and_kubelet_stays_stopped() {
        for kind in HostKind::WITH_API {
            let rig = Rig::new(kind);
            rig.sh("systemctl stop kubelet");
            let before = before(&rig, false);
            rig.assert_reversible(stop_script, assert_stopped, |facts| undo_script(facts, &before));
        }
    }
}
