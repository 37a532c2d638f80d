//! Whether members can be rebuilt in place from their peers.

use super::host_state::HostState;
use super::member_host::{self, LOG_BYTES};
use super::membership::{MemberState, Membership};
use super::quorum::{DataRole, Quorum, QuorumAssessment};
use super::split::Split;
use super::survey::Survey;
use crate::decide::ca;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::quorum;

/// The members as they are, if those on `hosts` can be removed and added again with quorum all the while.
pub fn check<'a>(survey: &Survey, assessment: &'a QuorumAssessment, hosts: &[HostName]) -> Result<&'a Membership> {
    let membership = assessment.membership.as_ref().filter(|_| assessment.quorum == Quorum::Held).ok_or_else(|| {
        Fault::new("etcd has no quorum, so no member can be removed or added")
            .hint("`runbook status` prints the command that restores it")
    })?;
    let others: Vec<&MemberState> = membership.members.iter().filter(|entry| !entry.is_among(hosts)).collect();
    let serving = |entry: &&MemberState| survey.state(entry.host.as_ref()?).filter(|state| state.has_quorum());
    let peers: Vec<&HostState> = others.iter().filter(|entry| !entry.member.learner).filter_map(serving).collect();
    let voters = membership.voters();
    if peers.len() < quorum(voters) {
        let counts = format!(
            "{} of {} would be left, and it needs {}",
            peers.len(),
            text::count(voters, "voter"),
            quorum(voters)
        );
        return Err(Fault::new(format!("etcd would lose its quorum without {}: {counts}", text::list(hosts)))
            .hint("bring the other members back, or add a control-plane node first"));
    }
    let mut faults = Vec::new();
    for entry in others.iter().filter(|entry| entry.member.learner || serving(entry).is_none()) {
        let problem = if entry.member.learner { "is a learner" } else { "is down" };
        faults.push(Fault::new(format!("{} {problem}, and etcd adds no member meanwhile", entry.label())).hint(
            format!(
                "bring that member back, repair it in the same run, or remove it: etcdctl member remove {}",
                entry.member.id
            ),
        ));
    }
    faults.extend(membership.alarm_faults());
    let outsiders = Split::find(survey, assessment).map(|split| split.outsiders).unwrap_or_default();
    for (host, role) in outsiders {
        // Such data may be the only copy of some writes, and its host may have served them to clients.
        if matches!(role, DataRole::Rival | DataRole::Superseded(_)) || !hosts.contains(&host) {
            faults.push(super::membership::split_brain(&format!("The etcd on {host} {}.", role.describe())));
        }
    }
    for host in hosts {
        faults.extend(host_faults(survey, membership, host, &peers).unwrap_or_else(|fault| vec![fault]));
    }
    Fault::all(faults).map(|()| membership)
}

fn host_faults(survey: &Survey, membership: &Membership, host: &HostName, peers: &[&HostState]) -> Result<Vec<Fault>> {
    let probe = survey.hosts.get(host).ok_or_else(|| Fault::unknown("host", host, survey.hosts.keys()))?;
    let replace = format!("runbook apply replace-master -i INVENTORY -e old={host} -e new=HOST");
    let state = probe.state.as_ref().map_err(|fault| match probe.is_unreachable() {
        true => fault.clone().hint(format!("bring the host back, or replace it: {replace}")),
        false => fault.clone(),
    })?;
    let etcd = state.facts.member(host).map_err(|fault| {
        fault.hint("name the host of an etcd member; if its manifest is lost or broken, `runbook diagnose` says more")
    })?;
    let mut members = peers.iter().filter_map(|peer| peer.facts.etcd.as_ref());
    if !etcd.credentials.ca.is_empty() && !members.any(|peer| ca::overlap(&peer.credentials.ca, &etcd.credentials.ca)) {
        return Err(Fault::new(format!("the etcd on {host} has the CA of another cluster"))
            .hint("check the host's address in the inventory"));
    }
    // The member is added again under this URL.
    let listed = membership.member_on(host).map(|entry| entry.member.peer_urls.join(","));
    if etcd.peer_url.contains(',') || listed.is_some_and(|listed| listed != etcd.peer_url) {
        return Err(Fault::new(format!(
            "the etcd on {host} advertises {}, which is not its member's one peer URL",
            etcd.peer_url
        ))
        .hint(format!("set the URL that `etcdctl member list` shows in {}", etcd.deployment.settings_path())));
    }
    let data_bytes = peers.iter().filter_map(|peer| peer.status()).map(|status| status.db_bytes).max().unwrap_or(0);
    Ok(member_host::faults(host, state, data_bytes.saturating_add(LOG_BYTES), "repair"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::host_state::EtcdProcessState::Stopped;
    use crate::decide::etcd::sample::*;

    fn refusal<const N: usize>(states: [Result<HostState>; N], hosts: &str) -> String {
        let seen = survey(states);
        check(&seen, &seen.assess(&[]).unwrap(), &names(hosts)).err().map(|fault| fault.to_string()).unwrap_or_default()
    }

    #[test]
    fn a_repair_never_costs_the_quorum_or_another_history() {
        let up = |n| host_state(n, &[1, 2, 3], WITH_QUORUM, 5);
        let of_five = |n| host_state(n, &[1, 2, 3, 4, 5], WITH_QUORUM, 5);
        let of_two = |n| host_state(n, &[1, 2], WITH_QUORUM, 5);
        let damaged = |n| {
            let state = host_state(n, &[], Stopped, 0)?;
            Ok(HostState { store: Some(Err(Fault::new("crc mismatch"))), ..state })
        };
        let full = damaged(3).map(|state| HostState { free_bytes: Some(1 << 20), ..state });
        let cases = [
            (refusal([up(1), up(2), damaged(3)], "cp3"), ""),
            (refusal([up(1), up(2), up(3)], "cp1"), ""),
            (refusal([wiped_first_node(), up(2), up(3)], "cp1"), ""),
            (refusal([of_five(1), of_five(2), of_five(3), damaged(4), damaged(5)], "cp4,cp5"), ""),
            (refusal([of_five(1), of_five(2), of_five(3), damaged(4), off()], "cp4"), "cp5 (member 5) is down"),
            (refusal([up(1), up(2), damaged(3)], "cp2"), "etcd would lose its quorum without cp2: 1 of 3"),
            (refusal([of_two(1), of_two(2)], "cp2"), "etcd would lose its quorum"),
            (refusal([host_state(1, &[1, 2, 3], ALONE, 5), off(), damaged(3)], "cp3"), "etcd has no quorum"),
            (refusal([host_state(1, &[1], WITH_QUORUM, 9), up(2), up(3)], "cp1"), "etcd has a split brain"),
            (refusal([up(1), up(2), off()], "cp3"), "it is off"),
            (refusal([up(1), up(2), full], "cp3"), "cp3 has 1 MiB of disk free"),
        ];
        for (at, (found, expected)) in cases.into_iter().enumerate() {
            assert!(found.starts_with(expected) && found.is_empty() == expected.is_empty(), "case {at}: {found}");
        }
    }
}
