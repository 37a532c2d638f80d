use super::Condition::*;
use super::Condition::{self};
use super::{Next, findings, state};
use crate::cluster::collect::health::Health;
use crate::decide::etcd::host_state::EtcdProcessState::{Mute, Stopped, Unseen};
use crate::decide::etcd::host_state::{Expiry, HostState};
use crate::decide::etcd::inconsistency::tests::inconsistency;
use crate::decide::etcd::sample::*;
use crate::decide::etcd::survey::Survey;
use crate::decide::health::host::HostHealth;
use crate::decide::health::sample::control_plane;
use crate::formats::address::Address;
use crate::model::etcd::{Alarm, Id};
use crate::model::fault::Fault;
use crate::model::name::HostName;

const THREE: &[u64] = &[1, 2, 3];

/// With hosts on which all but etcd is well.
pub fn health_of(survey: Survey) -> Health {
    let host = |(n, (host, _)): (u64, (&HostName, _))| {
        let facts = survey.state(host)?.facts.clone();
        Some((host.clone(), Ok(HostHealth { facts, ..control_plane(n) })))
    };
    Health {
        hosts: (1..).zip(&survey.hosts).filter_map(host).collect(),
        assessment: survey.assess(&[]).unwrap(),
        expected_members: survey.hosts.keys().cloned().collect(),
        inconsistency: None,
        heartbeats: None,
        survey,
    }
}

/// The state, and the first finding's next step.
fn verdict(survey: &Survey) -> (Condition, String) {
    let findings = findings(&health_of(survey.clone()));
    let next = match findings.first().map(|finding| &finding.next) {
        Some(Next::Apply(runbook, params) | Next::ApplyToApi(runbook, params)) => {
            format!("{runbook} {}", params.join(" "))
        }
        Some(Next::ApplyToHosts(runbook, param)) => format!("{runbook} {param}={}", findings[0].hosts.join(",")),
        Some(Next::Resume(run)) => format!("resume {run}"),
        Some(Next::Status) => "status".to_owned(),
        Some(Next::Person(words)) => words.split(' ').take(3).collect::<Vec<_>>().join(" "),
        None => String::new(),
    };
    (state(&findings), next.trim().to_owned())
}

#[test]
fn each_state_is_told_apart_and_has_its_next_step() {
    let up = |n| host_state(n, THREE, WITH_QUORUM, 5);
    let alone = || host_state(2, THREE, ALONE, 5);
    let no_data = |n| host_state(n, THREE, Stopped, 0).map(|state| HostState { store: None, ..state });
    let expired = Expiry { expires: jiff::Timestamp::UNIX_EPOCH, path: "/etc/kubernetes/pki/etcd/server.crt".into() };
    let hidden = |n| host_state(n, THREE, Unseen(Fault::new("no tunnel").hint("allow it")), 5);
    let lapsed = |n| hidden(n).map(|state| HostState { certificates: vec![expired.clone()], ..state });
    let of_kubelet = Expiry { path: "/etc/kubernetes/kubelet.conf".into(), ..expired.clone() };
    let old_kubelet = |n| {
        let mut state = up(n)?;
        std::sync::Arc::make_mut(&mut state.facts).leftovers.push("/etc/kubernetes/pki/ca.key".into());
        Ok(HostState { certificates: vec![of_kubelet.clone()], ..state })
    };
    let full = |n| with_status(up(n), |status| status.alarms = vec![Alarm::NoSpace]);
    let cases = [
        ([up(1), up(2), up(3)], QuorumHeld, ""),
        ([off(), up(2), up(3)], QuorumHeld, "replace-master old=cp1 new=HOST"),
        ([no_data(1), up(2), up(3)], QuorumHeld, "repair-member host=cp1"),
        ([up(1), up(2), old_kubelet(3)], CertificatesExpired, "repair-node node=cp3"),
        ([old_kubelet(1), up(2), old_kubelet(3)], CertificatesExpired, "repair-node node=cp1,cp3"),
        ([off(), full(2), full(3)], NoSpace, "bring cp1 (member"),
        ([host_state(1, THREE, Mute, 5), alone(), off()], Election, "status"),
        ([host_state(1, THREE, Stopped, 5), alone(), off()], StoppedIntact, "restore-etcd-quorum"),
        ([off(), alone(), off()], QuorumLost, "restore-etcd-quorum fenced=cp1,cp3"),
        ([wiped_first_node(), no_data(2), no_data(3)], QuorumLost, "restore-etcd-quorum snapshot=FILE"),
        ([wiped_first_node(), alone(), off()], QuorumLost, "restore-etcd-quorum fenced=cp3"),
        ([wiped_first_node(), up(2), up(3)], SplitBrain, "quarantine-member host=cp1"),
        ([up(1), restored(2, WITH_QUORUM), up(3)], SplitBrain, "quarantine-member host=cp1,cp3"),
        ([host_state(1, &[1], WITH_QUORUM, 9), up(2), up(3)], SplitBrain, "quarantine-member host=cp1 keep=cp2"),
        (
            [host_state(1, &[1], WITH_QUORUM, 9), host_state(2, THREE, Stopped, 5), host_state(3, THREE, Stopped, 5)],
            SplitBrain,
            "quarantine-member host=cp2,cp3 keep=cp1",
        ),
        (
            [host_state(1, &[1], Stopped, 9), host_state(2, THREE, Stopped, 5), host_state(3, THREE, Stopped, 5)],
            StoppedIntact,
            "restore-etcd-quorum damaged=cp1",
        ),
        ([off(), abandoned(2, Stopped), off()], RestoreUnfinished, "resume r"),
        ([full(1), full(2), full(3)], NoSpace, "etcd-defrag"),
        ([1, 2, 3].map(|n| with_status(up(n), |status| status.alarms = vec![Alarm::Corrupt])), Corrupt, "stop etcd on"),
        ([lapsed(1), lapsed(2), lapsed(3)], CertificatesExpired, "renew-certificates"),
        ([hidden(1), hidden(2), hidden(3)], CannotSee, "allow it"),
        ([Err(Fault::new("the key is refused")), alone(), off()], CannotSee, "fix that, then"),
        ([off(), off(), off()], CannotSee, "check your network"),
    ];
    for (index, (states, state, next)) in cases.into_iter().enumerate() {
        assert_eq!(verdict(&survey(states)), (state, next.to_owned()), "case {index}");
    }
}

#[test]
fn one_member_id_on_two_hosts_two_leaders_and_a_wrong_peer_url_are_split_brains() {
    let by_hand = |n, index| restored_by_hand(n, WITH_QUORUM, index);
    let led_by =
        |n, leader| with_status(host_state(n, THREE, WITH_QUORUM, 5), |status| status.leader = Some(Id(leader)));
    let moved = |n| with_status(led_by(n, 1), |status| status.members[2].peer_urls = vec!["https://10.9.9.9".into()]);
    let copy_of_cp1 = with_status(led_by(3, 1), |status| status.member = Id(1));
    let cases = [
        ([by_hand(1, 5), by_hand(2, 9), by_hand(3, 5)], "restore-etcd-quorum damaged=cp1,cp3"),
        ([by_hand(1, 9), by_hand(2, 5), off()], "restore-etcd-quorum damaged=cp2 fenced=cp3"),
        ([1, 2, 3].map(|n| restored_by_hand(n, Stopped, n)), "restore-etcd-quorum damaged=cp1,cp2"),
        ([by_hand(1, 9), led_by(2, 2), led_by(3, 2)], "quarantine-member host=cp1 keep=cp2"),
        ([led_by(1, 1), led_by(2, 2), led_by(3, 2)], "quarantine-member host=cp1 keep=cp2"),
        ([led_by(1, 1), led_by(2, 1), copy_of_cp1], "quarantine-member host=cp3 keep=cp1"),
        ([moved(1), moved(2), moved(3)], "if that address"),
    ];
    for (index, (states, next)) in cases.into_iter().enumerate() {
        assert_eq!(verdict(&survey(states)), (SplitBrain, next.to_owned()), "case {index}");
    }
    let mut endpoint = by_hand(1, 5).unwrap();
    std::sync::Arc::make_mut(&mut endpoint.facts).endpoint = Address::parse("10.0.0.1").ok();
    assert_eq!(verdict(&survey([Ok(endpoint), by_hand(2, 9)])).1, "restore-etcd-quorum damaged=cp2");
    assert_eq!(verdict(&survey([by_hand(1, 5)])), (SplitBrain, "restore-etcd-quorum".to_owned()));
}

#[test]
fn two_inventory_names_for_one_machine_are_no_split_brain() {
    let up = |n| host_state(n, THREE, WITH_QUORUM, 5);
    let mut seen = survey([up(1), up(2), up(3)]);
    let mut alias = seen.hosts["cp1"].clone();
    alias.identity.host = "first".into();
    seen.hosts.insert("first".into(), alias);
    assert_eq!(verdict(&seen), (QuorumHeld, String::new()));
}

#[test]
fn a_member_that_its_peers_reach_is_not_counted_as_lost() {
    let mut seen = survey([off(), host_state(2, THREE, ALONE, 5), off()]);
    seen.hosts.get_mut("cp1").unwrap().reached_by = Ok(vec![("cp2".into(), "10.0.0.1:2380".into())]);
    assert_eq!(verdict(&seen).0, CannotSee);
}

#[test]
fn a_member_whose_data_differs_is_repaired_only_if_a_majority_agrees() {
    let finding = |rounds| {
        let healthy = health_of(survey([1, 2, 3].map(|n| host_state(n, THREE, WITH_QUORUM, 5))));
        let findings = findings(&Health { inconsistency: inconsistency(rounds), ..healthy });
        assert_eq!(state(&findings), DataDiffers);
        findings[0].clone()
    };
    let of_one = finding(&[(3, 3), (7, 7), (7, 7)]);
    assert!(of_one.evidence.contains("3 on cp1, 7 on cp2, 7 on cp3"), "{}", of_one.evidence);
    assert!(matches!(of_one.next, Next::Apply("repair-member", params) if params == ["host=cp1"]));
    assert!(matches!(finding(&[(3, 3), (5, 5), (7, 7)]).next, Next::Person(advice) if advice.contains("no majority")));
}
