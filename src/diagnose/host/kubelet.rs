//! A kubelet that does not run.

use super::Subject;
use crate::decide::etcd::quorum::DataRole;
use crate::decide::node::kubelet::KubeletState;
use crate::diagnose::{Condition, Finding};
use crate::layout::paths::{KUBELET_LOG, KUBELET_UNIT};

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let Some(kubelet) = &host.health.kubelet else { return Vec::new() };
    let facts = &host.health.facts;
    // Its etcd might found a cluster of its own, or join one that a restore has superseded.
    let would_start_etcd = facts.etcd.is_some() && facts.service().is_none();
    let is_safe = host.has_quorum() && host.cluster.assessment.roles.get(host.name) == Some(&DataRole::Member);
    let stopped = |evidence: &str, command: String| {
        let advice = match would_start_etcd && !is_safe {
            true => "leave it stopped, and fix etcd as the other findings say; that starts kubelet too".to_owned(),
            false => format!("unless it was stopped on purpose, run there:\n  sudo systemctl {command}"),
        };
        Finding::advise(Condition::KubeletStopped, evidence, advice)
    };
    vec![match kubelet.state {
        KubeletState::Up => return Vec::new(),
        KubeletState::Stopped => stopped("kubelet is not running.", format!("enable --now {KUBELET_UNIT}")),
        KubeletState::NoUnit => stopped("kubelet's unit is missing or masked.", format!("unmask {KUBELET_UNIT}")),
        KubeletState::NotUp | KubeletState::Failed => {
            let advice = format!(
                "fix that error; {KUBELET_LOG} has more. Then run there:\n  sudo systemctl restart {KUBELET_UNIT}"
            );
            Finding::advise(Condition::KubeletFailing, "kubelet does not stay running.", advice)
                .quoting("kubelet", kubelet.log.last_failure())
        }
    }]
}
