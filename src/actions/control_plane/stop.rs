//! `control_plane.stop`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PODS;
use crate::actions::context::{Reader, Writer};
use crate::actions::{Action, Reversible};
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};

const LOOK: &str = r#"! systemctl -q is-active kubelet || echo kubelet
! is_service etcd || [ -z "$(service_processes)" ] || echo service
for pod in $pods; do ! is_live "$pod" || echo "$pod"; done"#;

/// kubelet would take half a minute over this. etcd goes last, with time to write out what it has applied.
const STOP: &str = r#"systemctl stop kubelet || [ ! -e /etc/kubernetes/kubelet.conf ]
for pod in $pods; do park "$pod"; done
sync /etc "$live_dir" "$parked_dir" 2>/dev/null || :
for pod in $pods; do [ "$pod" = etcd ] || end_pod "$pod" 0; done
end_pod etcd 20"#;

const UNDO: &str = r#"set --
for pod in $pods; do
  if [ -z "$kubelet" ] || is_service "$pod"; then unpark "$pod"; else set -- "$@" "$pod"; fi
done
[ -z "$kubelet" ] || start_pods "$@"
[ -z "$service" ] || start_pods etcd"#;

/// Stops kubelet and the control plane's pods, and moves their manifests out so that they stay off across a reboot.
/// An etcd service loses its environment file in the same way. Other pods go on running.
#[derive(Deserialize, JsonSchema)]
pub struct Stop {}

#[derive(Serialize, Deserialize)]
pub struct Running {
    kubelet: bool,
    service: bool,
    pods: Vec<String>,
}

impl Action for Stop {
    type Memo = Running;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Running>> {
        let seen = cx.host()?.probe(&super::script(cx, LOOK, &[("pods", &PODS.join(" "))])).await?;
        let (pods, units): (Vec<_>, Vec<_>) =
            seen.ok("looking at the manifests")?.lines().map(str::to_owned).partition(|name| PODS.contains(&&**name));
        let [kubelet, service] = ["kubelet", "service"].map(|unit| units.iter().any(|active| active == unit));
        let change = Change::new("stop kubelet and the control plane with its etcd, which stays off across a reboot");
        Ok(Finding::Needed(change, Running { kubelet, service, pods }))
    }

    async fn apply(&self, cx: &Writer<'_>, _: &Running) -> Result<Output> {
        super::change(cx, "stopping the control plane", super::script(cx, STOP, &[("pods", &PODS.join(" "))])).await?;
        Ok(Output::new("no process of the control plane is left"))
    }
}

impl Reversible for Stop {
    async fn undo(&self, cx: &Writer<'_>, before: &Running) -> Result<Output> {
        let [kubelet, service] = [before.kubelet, before.service].map(|was_active| if was_active { "yes" } else { "" });
        let variables = [("pods", &*before.pods.join(" ")), ("kubelet", kubelet), ("service", service)];
        super::change(cx, "starting the control plane", super::script(cx, UNDO, &variables)).await?;
        Ok(Output::new("the manifests and kubelet are as they were"))
    }
}
