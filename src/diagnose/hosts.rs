//! Single hosts that are down or out of reach.

use super::{Condition, Finding, Next};
use crate::decide::etcd::host_state::EtcdProcessState;
use crate::decide::etcd::membership::MemberState;
use crate::decide::etcd::quorum::{DataRole, Quorum, QuorumAssessment};
use crate::decide::etcd::survey::Survey;
use crate::layout::etcd::EtcdDeployment;
use crate::model::fault::Result;

pub fn check(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_held = assessment.quorum == Quorum::Held;
    // Without quorum, every member and API server is down for that one reason.
    findings.extend(assessment.members().filter(|_| is_held).filter_map(|entry| member(survey, assessment, entry)));
    for (host, probe) in &survey.hosts {
        let is_member = assessment.members().any(|entry| entry.is_at(Some(host)));
        match &probe.state {
            Err(fault) if !probe.is_control || is_held && !is_member => findings.push(Finding {
                condition: Condition::HostOutOfReach,
                evidence: fault.message.clone(),
                next: Next::Person(if probe.is_control && probe.is_unreachable() {
                    format!(
                        "the host is not an etcd member. If it is gone for good, remove it from the cluster and the inventory:\n  \
                         runbook apply remove-node -i INVENTORY -e node={host}\n\
                         Or rebuild it, and run:\n  runbook apply add-control-plane -i INVENTORY -e new={host}"
                    )
                } else {
                    fault.hint.clone().unwrap_or("check that host".to_owned())
                }),
            }),
            Ok(state) if is_held && (state.has_quorum() && is_member || state.facts.etcd.is_none()) => {
                findings.extend(state.api.clone().and_then(Result::err).map(|fault| Finding {
                    condition: Condition::ApiDown,
                    evidence: fault.message,
                    next: Next::Person(format!("read kube-apiserver's log under /var/log/pods on {host}")),
                }));
            }
            _ => {}
        }
    }
    findings
}

fn member(survey: &Survey, assessment: &QuorumAssessment, entry: &MemberState) -> Option<Finding> {
    let down = |evidence: String, next| Some(Finding { condition: Condition::MemberDown, evidence, next });
    let label = entry.label();
    let id = entry.member.id;
    let person = |words: String| Next::Person(words);
    let (host, probe) = survey.hosts.get_key_value(entry.host.as_ref()?)?;
    let is_dead = probe.is_unreachable() && probe.reached_by.as_ref().is_ok_and(Vec::is_empty);
    let state = match &probe.state {
        Err(_) if is_dead => {
            let next = Next::Apply("replace-master", vec![format!("old={host}"), "new=HOST".to_owned()]);
            return down(
                format!("{label} is unreachable from here and from its peers. Bring it back, or replace it."),
                next,
            );
        }
        Err(fault) => {
            let next = person(fault.hint.clone().unwrap_or("fix SSH access to it".to_owned()));
            return Some(Finding { condition: Condition::HostOutOfReach, evidence: fault.message.clone(), next });
        }
        Ok(state) => state,
    };
    let log = person(match state.facts.layout.etcd {
        Some(EtcdDeployment::Systemd) => format!("read {} on {host}", EtcdDeployment::Systemd.log()),
        Some(EtcdDeployment::StaticPod | EtcdDeployment::StandalonePod) | None => {
            format!("check that kubelet is running on {host}, and read etcd's log under /var/log/pods there")
        }
    });
    match (assessment.roles.get(host), &state.etcd_process) {
        (Some(DataRole::Member), _) if entry.member.learner => down(
            format!("{label} is still a learner."),
            person(format!(
                "promote it with `etcdctl member promote {id}`, or remove it with `etcdctl member remove {id}`"
            )),
        ),
        (Some(DataRole::Member), EtcdProcessState::Serving { has_quorum: true }) => None,
        (_, EtcdProcessState::Unseen(fault)) => down(format!("{label} cannot be queried: {}", fault.message), log),
        (Some(DataRole::Member), EtcdProcessState::Stopped) => {
            down(format!("{label} is stopped, with its data intact."), log)
        }
        (Some(DataRole::Member), _) => down(format!("{label} is running, but has no contact with the leader."), log),
        (None, _) if state.facts.is_blank() => {
            let next = Next::Apply("replace-master", vec![format!("old={host}"), format!("new={host}")]);
            down(format!("{label} is still in etcd's member list, but its host is blank."), next)
        }
        (None | Some(DataRole::Unreadable(_)), _) => {
            let next = Next::Apply("quarantine-member", vec![format!("host={host}")]);
            down(format!("{label} has no usable data."), next)
        }
        // The rest is told as a split brain.
        _ => None,
    }
}
