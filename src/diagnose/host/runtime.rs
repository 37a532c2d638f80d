//! A container runtime that does not run, or does not serve kubelet.

use super::Subject;
use crate::decide::health::host::Cri;
use crate::diagnose::{Condition, Finding};
use crate::layout::paths::KUBELET_UNIT;
use crate::layout::runtime::CONTAINERD_CONFIG;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let Some(kubelet) = &host.health.kubelet else { return Vec::new() };
    let runtime = &host.health.facts.layout.runtime;
    let unit = runtime.client();
    let log = &host.health.runtime_log;
    let restart = format!("run there:\n  sudo systemctl restart {unit} {KUBELET_UNIT}");
    let down = |evidence: String, advice: String| Finding::advise(Condition::RuntimeDown, evidence, advice);
    vec![match host.health.cri {
        _ if kubelet.runtime_is_down => {
            let socket = runtime.socket().unwrap_or_default();
            down(
                format!("{unit} does not answer on {socket}."),
                format!("check `journalctl -u {unit}`, then {restart}"),
            )
            .quoting(unit, log.last_fatal())
        }
        Cri::Served => return Vec::new(),
        Cri::Disabled => down(
            "containerd runs without its CRI plugin, which kubelet needs.".to_owned(),
            format!("remove the CRI plugin from `disabled_plugins` in {CONTAINERD_CONFIG}, then {restart}"),
        ),
        Cri::Failed => down(
            "containerd cannot load its CRI plugin.".to_owned(),
            format!("fix {CONTAINERD_CONFIG}, then {restart}"),
        )
        .quoting(unit, log.about("failed to load plugin").last_failure()),
        Cri::NoAnswer => down("containerd accepts connections, but does not answer.".to_owned(), restart),
    }]
}
