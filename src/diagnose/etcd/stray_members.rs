//! etcd members that no host of the inventory accounts for. Each voter among them counts against the quorum.

use crate::decide::etcd::membership::MemberState;
use crate::decide::etcd::quorum::{Quorum, QuorumAssessment};
use crate::decide::etcd::survey::Survey;
use crate::diagnose::{Condition, Finding, Next};

pub fn check(_: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let finding = |entry: &MemberState| {
        let harm = if entry.member.learner {
            "is a learner, so no other member can be added"
        } else {
            "still counts towards the quorum size even if its host is gone"
        };
        let history = if entry.member.name.is_empty() { "has never started, and " } else { "" };
        Finding::new(
            Condition::StrayMember,
            format!("No inventory host matches {}. It {history}{harm}.", entry.label()),
            Next::Person(format!(
                "add its host to the inventory, or remove the member: etcdctl member remove {}",
                entry.member.id
            )),
        )
    };
    assessment
        .members()
        .filter(|entry| entry.host.is_none() && assessment.quorum == Quorum::Held)
        .map(finding)
        .collect()
}
