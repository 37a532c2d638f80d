//! `controller_manager.on_host`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::move_to_pod;
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::controller_manager;
use crate::decide::controller_manager::{POD, PROGRAM, UNIT};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// Replaces the controller-manager's static pod with a systemd unit that has the same binary and arguments. If the unit
/// does not start, the step restores the pod and fails.
#[derive(Deserialize, JsonSchema)]
pub struct OnHost {
    /// It stays on the host: add a manual follow-up.
    #[serde(default)]
    to_stay: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Unit {
    text: String,
    port: u16,
}

impl OnHost {
    fn output(&self, host: &HostName) -> Output {
        let follow_up = format!(
            "The only controller-manager is {UNIT} on {host}. Restore the static pods before you upgrade, renew \
             certificates or replace a control-plane node, or if {host} fails. To do that, roll this run back, or \
             apply the runbook again without `keep`:\n  runbook apply controller-manager-on-host -i INVENTORY"
        );
        Output::new(format!("the controller-manager runs as {UNIT}")).leaving(self.to_stay.then_some(follow_up))
    }
}

impl Action for OnHost {
    const NAME: &str = "controller_manager.on_host";
    const SCOPE: Scope = Scope::HostAsRoot;
    const EFFECT: Effect = Effect::Reversible;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = Unit;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Unit>> {
        let host = &cx.host()?.name;
        let instance = controller_manager::read(cx.cluster, &cx.host()?.name).await?;
        if instance.unit_runs && !instance.is_with_kubelet {
            return Ok(Finding::Settled(self.output(host)));
        }
        if !instance.pod_runs && !instance.has_unit {
            return Err(Fault::new(format!("cannot copy the binary: no controller-manager is running on {host}"))
                .hint("get its static pod to run, or choose another host"));
        }
        let text = instance.unit()?;
        let change = Change::new(format!("copy the binary to {PROGRAM}, stop the static pod and start {UNIT}"));
        Ok(Finding::Needed(
            change.diff(Diff::new(format!("/etc/systemd/system/{UNIT}"), "", &text)),
            Unit { text, port: instance.port() },
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, unit: &Unit) -> Result<Output> {
        let facts = cx.facts().await?;
        let script =
            script!("scripts/to-host.sh" for facts, POD = POD, UNIT = UNIT, BINARY = PROGRAM, PORT = unit.port);
        cx.change("moving the controller-manager to the host", script.stdin(&unit.text)).await?;
        Ok(self.output(&cx.host()?.name))
    }
}

impl Reversible for OnHost {
    async fn undo(&self, cx: &Writer<'_>, unit: &Unit) -> Result<Output> {
        move_to_pod(cx, unit.port).await
    }
}
