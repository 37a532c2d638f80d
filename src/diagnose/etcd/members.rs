//! Single members that are down, and hosts that are unreachable.

use crate::cluster::collect::health::Health;
use crate::decide::etcd::host_state::{EtcdProcessState, HostState};
use crate::decide::etcd::membership::MemberState;
use crate::decide::etcd::quorum::{DataRole, Quorum};
use crate::decide::etcd::repair;
use crate::decide::etcd::survey::ProbeResult;
use crate::diagnose::{Condition, Finding, Next};
use crate::layout::etcd::EtcdDeployment;
use crate::layout::kubeadm::ETCD;
use crate::layout::paths::{disabled_manifest_path, manifest_path};
use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::text;

pub fn check(health: &Health) -> Vec<Finding> {
    let is_held = health.assessment.quorum == Quorum::Held;
    let mut findings = Vec::new();
    let mut dead = Vec::new();
    let mut damaged = Vec::new();
    for (host, probe) in &health.survey.hosts {
        let entry = health.assessment.members().find(|entry| entry.is_at(Some(host)));
        match (&probe.state, entry) {
            // Without quorum, every member is down for that one reason.
            (_, _) if !is_held && probe.is_control => {}
            (Err(_), Some(entry)) if probe.is_unreachable() && probe.reached_by.as_ref().is_ok_and(Vec::is_empty) => {
                dead.push((
                    host,
                    format!(
                        "{} is unreachable from here and from its peers. Bring it back, or replace it.",
                        entry.label()
                    ),
                ));
            }
            (Err(fault), _) => findings.push(out_of_reach(probe, entry.is_some(), fault).on(host)),
            (Ok(state), Some(entry)) => match damage(health, host, state) {
                Some(cause) => damaged.push((host, format!("{} {cause}.", entry.label()))),
                None => findings.extend(member(health, entry, host, state).map(|finding| finding.on(host))),
            },
            (Ok(_), None) => {}
        }
    }
    // Each of these runbooks refuses while a member that it was not given is down.
    findings.extend(together(dead, |hosts| {
        let new = vec!["HOST"; hosts.len()].join(",");
        Next::Apply("replace-master", vec![format!("old={}", hosts.join(",")), format!("new={new}")])
    }));
    findings.extend(together(damaged, |hosts| repair_member(health, hosts)));
    findings
}

fn together(members: Vec<(&HostName, String)>, next: impl Fn(&[HostName]) -> Next) -> Option<Finding> {
    let (hosts, lines): (Vec<HostName>, Vec<String>) = members.into_iter().map(|(it, line)| (it.clone(), line)).unzip();
    let finding = (!hosts.is_empty()).then(|| Finding::new(Condition::MemberDown, lines.join("\n"), next(&hosts)))?;
    Some(Finding { hosts, ..finding })
}

/// The command, or else what its preconditions would say.
pub fn repair_member(health: &Health, hosts: &[HostName]) -> Next {
    match repair::check(&health.survey, &health.assessment, hosts) {
        Ok(_) => Next::Apply("repair-member", vec![format!("host={}", text::join(hosts, ","))]),
        Err(fault) => Next::Person(format!("{}; {}", fault.message, fault.hint.unwrap_or_default())),
    }
}

fn out_of_reach(probe: &ProbeResult, is_member: bool, fault: &Fault) -> Finding {
    let finding = Finding::of_fault(Condition::HostOutOfReach, fault);
    if is_member || !probe.is_unreachable() {
        return finding;
    }
    // Workers get one finding between them.
    let (rebuild, host) =
        if probe.is_control { ("add-control-plane", probe.identity.host.as_str()) } else { ("add-worker", "HOST") };
    let advice = format!(
        "bring the host back. If it is gone for good, remove it from the cluster and the inventory:\n  \
         runbook apply remove-node -i INVENTORY -e node={host}\n\
         Or rebuild it, and run:\n  runbook apply {rebuild} -i INVENTORY -e new={host}"
    );
    Finding { next: Next::Person(advice), ..finding }
}

fn damage(health: &Health, host: &HostName, state: &HostState) -> Option<String> {
    match health.assessment.roles.get(host) {
        _ if state.facts.etcd.is_none() || matches!(state.etcd_process, EtcdProcessState::Unseen(_)) => None,
        Some(DataRole::Unreadable(fault)) => Some(format!("has no usable data: {}", fault.message)),
        None => Some(format!("has no usable data: {} has no write-ahead log", state.facts.etcd_dir())),
        Some(_) => None,
    }
}

fn member(health: &Health, entry: &MemberState, host: &HostName, state: &HostState) -> Option<Finding> {
    let label = entry.label();
    let id = entry.member.id;
    let last_failure = health.host(host).and_then(|seen| seen.last_failure(ETCD));
    let log = state.facts.layout.etcd.unwrap_or(EtcdDeployment::StaticPod).log();
    let down =
        |problem: &str, advice: String| Finding::advise(Condition::MemberDown, format!("{label} {problem}."), advice);
    let has_file = |path: String| state.facts.leftovers.contains(&path);
    Some(match (health.assessment.roles.get(host), &state.etcd_process) {
        (Some(DataRole::Member), _) if entry.member.learner => down(
            "is still a learner",
            format!("promote it with `etcdctl member promote {id}`, or remove it with `etcdctl member remove {id}`"),
        ),
        (Some(DataRole::Member), EtcdProcessState::Serving { has_quorum: true }) => return None,
        (None, _) if state.facts.is_blank() => Finding::new(
            Condition::MemberDown,
            format!("{label} is still in etcd's member list, but its host is blank."),
            Next::Apply("replace-master", vec![format!("old={host}"), format!("new={host}")]),
        ),
        (_, EtcdProcessState::Unseen(fault)) => {
            down(&format!("cannot be queried: {}", fault.message), format!("read {log} on {host}"))
        }
        (Some(DataRole::Member), _) if has_file(disabled_manifest_path(ETCD)) && !has_file(manifest_path(ETCD)) => {
            down(
                "was stopped by a run",
                format!("resume or roll back that run; or move {} back on {host}", disabled_manifest_path(ETCD)),
            )
        }
        (Some(DataRole::Member), _) if state.facts.etcd.is_none() => {
            down("has data, but no etcd manifest", format!("put {} back on {host}", manifest_path(ETCD)))
        }
        (Some(DataRole::Member), EtcdProcessState::Stopped) => down(
            "is not running. Only the start of its data files was checked",
            format!(
                "fix what stops it; {log} on {host} has more. If its data is at fault, rebuild it:\n  \
                 runbook apply repair-member -i INVENTORY -e host={host}"
            ),
        )
        .quoting(ETCD, last_failure),
        (Some(DataRole::Member), _) => {
            down("is running, but has no contact with the leader", format!("read {log} on {host}"))
                .quoting(ETCD, last_failure)
        }
        (None | Some(DataRole::Unreadable(_)), _) => Finding::new(
            Condition::MemberDown,
            format!("{label} has no usable data, and no etcd manifest."),
            Next::Apply("quarantine-member", vec![format!("host={host}")]),
        ),
        // The rest is told as a split brain.
        _ => return None,
    })
}
