//! An API server that does not run, or is not ready.

use super::Subject;
use super::components::not_running;
use crate::decide::health::host::ComponentState;
use crate::diagnose::{Condition, Finding};
use crate::layout::kubeadm::API_SERVER;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let health = host.health;
    // Without quorum, every API server is down for that one reason.
    let is_explained = !host.has_quorum() && health.component(API_SERVER) != ComponentState::NoManifest;
    if !health.facts.is_control_plane() || is_explained {
        return Vec::new();
    }
    let not_ready = || {
        let fault = host.state.api.as_ref()?.as_ref().err()?;
        let advice = "fix that error; kube-apiserver's log under /var/log/pods has more";
        Some(
            Finding::advise(Condition::ApiDown, &fault.message, advice)
                .quoting(API_SERVER, health.last_failure(API_SERVER)),
        )
    };
    Vec::from_iter(not_running(health, API_SERVER, Condition::ApiDown).or_else(not_ready))
}
