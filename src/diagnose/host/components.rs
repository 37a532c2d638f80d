//! A controller-manager or a scheduler that does not run.

use super::Subject;
use crate::decide::health::host::{ComponentState, HostHealth};
use crate::diagnose::{Condition, Finding};
use crate::formats::leases::ELECTED;
use crate::layout::kubeadm::CONTROLLER_MANAGER;
use crate::layout::paths::{KUBELET_UNIT, MANIFESTS_DIR, disabled_manifest_path, manifest_path};

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let finding = |pod: &str| match host.health.component(pod) {
        _ if !host.health.facts.is_control_plane() => None,
        // controller-manager-on-host stops the pods so that the service leads.
        ComponentState::Disabled if pod == CONTROLLER_MANAGER && is_on_a_host(host) => None,
        // Without quorum it exits, for that one reason.
        ComponentState::NotRunning | ComponentState::Starting | ComponentState::Disabled if !host.has_quorum() => None,
        ComponentState::NotRunning | ComponentState::Starting if host.health.is_restarting(pod) => None,
        _ => not_running(host.health, pod, Condition::ComponentDown),
    };
    ELECTED.into_iter().filter_map(finding).collect()
}

fn is_on_a_host(host: &Subject<'_>) -> bool {
    host.cluster.seen_hosts().any(|(_, health)| health.has_controller_manager_service)
}

/// `None` if it runs.
pub fn not_running(health: &HostHealth, pod: &str, condition: Condition) -> Option<Finding> {
    Some(match health.component(pod) {
        ComponentState::Running => return None,
        ComponentState::NoManifest => Finding::advise(
            condition,
            format!("{pod} is missing: there is no {}.", manifest_path(pod)),
            "put the manifest back, or make it with `kubeadm init phase control-plane` and the cluster's configuration",
        ),
        ComponentState::Disabled => Finding::advise(
            condition,
            format!("{pod} was stopped by a run: its manifest is at {}.", disabled_manifest_path(pod)),
            format!("resume or roll back that run, or move the manifest back to {MANIFESTS_DIR}"),
        ),
        // Its log is that of an earlier manifest.
        ComponentState::NotRunning if health.flags(pod).is_none() => {
            Finding::advise(condition, format!("{pod} is not running."), format!("correct {}", manifest_path(pod)))
        }
        ComponentState::NotRunning | ComponentState::Starting => Finding::advise(
            condition,
            format!("{pod} does not stay running."),
            format!(
                "fix that error; its log under /var/log/pods has more. To end kubelet's back-off, then run there:\n  \
                 sudo systemctl restart {KUBELET_UNIT}"
            ),
        )
        .quoting(pod, health.last_failure(pod)),
    })
}
