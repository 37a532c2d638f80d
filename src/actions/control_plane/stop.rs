//! `control_plane.stop`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::kubelet;
use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::layout::etcd::EtcdDeployment;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::{ETCD, PODS};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::operations::running::{self, Running};
use crate::shell::{Script, one_liner, script};

/// Stops kubelet and the control-plane pods. It moves their manifests and an etcd service's environment file away, so
/// they stay off after a reboot. Other pods keep running. It refuses if kubelet could not start again. The undo waits
/// until what it stopped is running.
#[derive(Deserialize, JsonSchema)]
pub struct Stop {
    /// The host will be reset: continue even if kubelet could not start again.
    #[serde(default)]
    permanent: bool,
    /// Stop only an etcd service. kubelet and the pods keep running.
    #[serde(default)]
    etcd_service_only: bool,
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

impl Stop {
    fn pods(&self) -> &'static [&'static str] {
        if self.etcd_service_only { &[ETCD] } else { &PODS }
    }

    fn script(&self, facts: &HostFacts) -> Script {
        script!("scripts/stop.sh" for facts, PODS = self.pods().join(" "), KEEPS_KUBELET = self.etcd_service_only)
    }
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

    fn impact(&self) -> Impact {
        if self.etcd_service_only { Impact::PausesEtcd } else { Self::IMPACT }
    }

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Before>> {
        let host = cx.host()?;
        let facts = cx.cluster.facts(&host.name).await?;
        require(!self.etcd_service_only || facts.service().is_some(), || format!("{} has no etcd service", host.name))?;
        let look = one_liner!(
            r#"for pod in $PODS; do ! manifest_is_enabled "$pod" || echo "$pod"; done"# for facts,
            PODS = self.pods().join(" ")
        );
        let (live, running, kubelet) = futures::try_join!(
            cx.inspect(look),
            Running::among(cx, self.pods()),
            kubelet::read(cx.cluster, &host.name)
        )?;
        let service = facts.layout.etcd == Some(EtcdDeployment::Systemd) && running.has(ETCD);
        let needs_kubelet = kubelet.state == KubeletState::Up || running.pods.len() > usize::from(service);
        if needs_kubelet && !self.permanent && !self.etcd_service_only {
            running::require_kubelet(cx, Kubelet::require_can_start).await?;
        }
        let before = Before {
            kubelet: !self.etcd_service_only && matches!(kubelet.state, KubeletState::Up | KubeletState::NotUp),
            service,
            pods: live.ok("checking the manifests")?.lines().map(str::to_owned).collect(),
            running,
        };
        let change = match self.etcd_service_only {
            true => "stop etcd; it stays off after a reboot",
            false => "stop kubelet, the control plane and etcd; the control plane and etcd stay off after a reboot",
        };
        Ok(Finding::Needed(Change::new(change), before))
    }

    async fn apply(&self, cx: &Writer<'_>, _: &Before) -> Result<Output> {
        cx.change("stopping the control plane", self.script(&*cx.facts().await?)).await?;
        Ok(Output::new(if self.etcd_service_only {
            "etcd has stopped"
        } else {
            "all control-plane processes have stopped"
        }))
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

    fn stop_script(facts: &HostFacts) -> Script {
        Stop { permanent: false, etcd_service_only: false }.script(facts)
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
