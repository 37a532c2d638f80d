//! Hosts that the inventory lists for etcd, and that are no members.

use super::members::repair_member;
use crate::cluster::collect::health::Health;
use crate::decide::etcd::quorum::{DataRole, Quorum};
use crate::diagnose::{Condition, Finding, Next};
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::quorum;

pub fn check(health: &Health) -> Vec<Finding> {
    let Health { survey, assessment, .. } = health;
    let voters = assessment.voters();
    let margin = match voters.saturating_sub(quorum(voters)) {
        0 => "cannot lose any".to_owned(),
        spare => format!("can lose {spare}"),
    };
    let evidence = format!(
        "The inventory lists the host for etcd, but it is not a member. etcd has {}, and {margin}.",
        text::count(voters, "voter")
    );
    let finding = |host: &HostName| {
        let probe = survey.hosts.get(host)?;
        let next = match (&probe.state, assessment.roles.get(host)) {
            _ if assessment.members().any(|entry| probe.identity.is(&entry.member) || entry.is_at(Some(host))) => {
                return None;
            }
            (Ok(state), _) if state.facts.is_blank() => Next::Apply("add-control-plane", vec![format!("new={host}")]),
            (Ok(state), None | Some(DataRole::Unreadable(_))) if state.facts.etcd.is_some() => {
                repair_member(health, std::slice::from_ref(host))
            }
            // It is told as a split brain.
            (Ok(state), _) if state.facts.etcd.is_some() => return None,
            _ => Next::Person(
                "take it out of the inventory's control-plane and etcd groups, or rebuild it and use add-control-plane"
                    .to_owned(),
            ),
        };
        Some(Finding::new(Condition::TooFewVoters, &evidence, next).on(host))
    };
    health.expected_members.iter().filter(|_| assessment.quorum == Quorum::Held).filter_map(finding).collect()
}
