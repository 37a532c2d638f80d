//! A controller-manager or a scheduler that has no leader.

use crate::cluster::collect::health::Health;
use crate::decide::health::heartbeats::{Heartbeats, Leader};
use crate::diagnose::{Condition, Finding};
use crate::layout::kubeadm::SCHEDULER;

pub fn check(heartbeats: &Heartbeats, health: Option<&Health>) -> Vec<Finding> {
    let hosts = || health.into_iter().flat_map(Health::seen_hosts).map(|(_, host)| host);
    let finding = |leader: &Leader| {
        let component = leader.component;
        let since = leader.stale_since.as_ref()?;
        if hosts().filter_map(|host| host.flags(component)).any(|flags| flags.get("leader-elect") == Some("false")) {
            return None;
        }
        let harm = if component == SCHEDULER {
            "No pod is scheduled"
        } else {
            "No pod is replaced, and no Node is marked NotReady"
        };
        let evidence = format!("No {component} has renewed the leader Lease since {since}. {harm}.");
        let advice = format!("read the log of {component} on the control-plane nodes");
        let mut running = hosts().filter(|host| host.running.contains(component));
        let error = running.find_map(|host| host.logs.get(component)?.last_error());
        Some(Finding::advise(Condition::LeaseStale, evidence, advice).quoting(component, error))
    };
    heartbeats.leaders.iter().filter_map(finding).collect()
}
