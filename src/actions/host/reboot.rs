//! `host.reboot`

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::{Script, one_liner};

const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// Reboots a host and waits, 15 minutes by default, until it has a new boot ID.
#[derive(Deserialize, JsonSchema)]
pub struct Reboot {}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The ID of the new boot.
    boot_id: String,
}

/// It reboots a moment later, so that the command can answer.
fn reboot_script() -> Script {
    one_liner!("systemd-run -q --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot")
}

async fn boot_id(cx: &Reader<'_>) -> Result<String> {
    let look = one_liner!("cat /proc/sys/kernel/random/boot_id").timeout(HumanDuration::seconds(20));
    Ok(cx.inspect(look).await?.ok("reading the boot ID")?.trim().to_owned())
}

/// Said of a control plane that is itself the address at which the nodes look for the API.
async fn endpoint_warning(cx: &Reader<'_>, host: &HostName) -> Option<String> {
    let own = cx.cluster.facts(host).await.ok()?.api.as_ref()?.address.clone();
    let config = cx.cluster.configuration().await.ok()?;
    let endpoint = configured_endpoint(&config);
    let names = cx.cluster.identity(host).await.ok()?.names;
    endpoint
        .is_none_or(|endpoint| endpoint.host == own.host || names.contains(&endpoint.host))
        .then(|| format!("{host} is the API endpoint: nodes that use it turn NotReady if it is down for about 40 s"))
}

impl Action for Reboot {
    const NAME: &str = "host.reboot";
    const SCOPE: Scope = Scope::HostAsRoot;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::RestartsControlPlane;
    type Outputs = Outputs;
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String, Outputs>> {
        let host = &cx.host()?.name;
        let mut change = Change::new(format!("reboot {host}"));
        change.notes.extend(endpoint_warning(cx, host).await);
        Ok(Finding::Needed(change, boot_id(cx).await?))
    }

    async fn apply(&self, cx: &Writer<'_>, before: &String) -> Result<Output<Outputs>> {
        let host = &cx.host()?.name;
        let limit = cx.timeout(900);
        let started = Instant::now();
        // Here a lost link is the plan, and for longer than the engine would wait.
        let mut was_asked = false;
        loop {
            let state = match boot_id(cx).await {
                Ok(now) if now != *before => {
                    cx.cluster.forget(host).await;
                    let summary = format!("{host} is back after {} s, with a new boot ID", started.elapsed().as_secs());
                    return Ok(Output::new(summary).with(Outputs { boot_id: now }));
                }
                Ok(_) if !was_asked => match cx.change("asking for the reboot", reboot_script()).await {
                    Err(fault) if fault.kind == FaultKind::Failed => return Err(fault),
                    asked => {
                        was_asked = asked.is_ok();
                        continue;
                    }
                },
                Ok(_) => "has not gone down",
                Err(_) => "is not back",
            };
            if started.elapsed() >= limit.0 {
                return Err(Fault::new(format!("{host} {state} after {limit}")).hint("check its console; then resume"));
            }
            cx.say(&format!("waiting up to {limit}: {host} {state}"));
            tokio::time::sleep(PAUSE_BETWEEN_LOOKS).await;
        }
    }
}
