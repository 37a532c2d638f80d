//! What the steps of a restore are told of its plan.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::endpoint::EndpointChoice;
use super::{Restore, api_hosts};
use crate::decide::etcd::host_state::EtcdProcessState;
use crate::decide::etcd::quorum::{DataRole, QuorumAssessment};
use crate::decide::etcd::survey::Survey;
use crate::formats::certificate::key_pins;
use crate::formats::snapshot::Snapshot;
use crate::model::etcd::Id;
use crate::model::name::HostName;
use crate::model::text;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Choice {
    /// False if it is enough to start the members.
    pub restores: bool,
    /// Whether etcd still has quorum, so that its live data is backed up first.
    pub has_quorum: bool,
    /// How many voters the old cluster has.
    pub voters: usize,
    /// The host on which the restored cluster starts.
    pub seed: HostName,
    /// The hosts that are added to the restored cluster as members.
    pub others: Vec<HostName>,
    /// The hosts of all members afterwards.
    pub members: Vec<HostName>,
    /// The hosts of old members that are left out of the restore.
    pub left_out: Vec<HostName>,
    /// The hosts whose API servers are started again.
    pub control_planes: Vec<HostName>,
    /// `control_planes` and `members`. The first of them starts before the other members are added.
    #[serde(rename = "team")]
    pub participants: Vec<HostName>,
    /// The other nodes that have a running kubelet.
    pub workers: Vec<HostName>,
    /// The hosts in `team` and `workers` that run a kubelet.
    pub nodes: Vec<HostName>,
    /// The snapshot's path or URL, if one is the source.
    pub snapshot: Option<String>,
    /// The snapshot's hash.
    pub sha256: Option<String>,
    /// The amount added to the source's revision; zero if this etcd version cannot bump the revision.
    pub bump: i64,
    /// The revision afterwards.
    pub revision: i64,
    /// The IDs of the old members.
    pub old_members: BTreeSet<Id>,
    /// The hash of the CA that ties the restore markers to the old members.
    #[serde(rename = "anchor")]
    pub ca_pin: String,
    /// Whether the snapshot has a CA that a rotation has replaced since.
    pub has_retired_ca: bool,
    /// The API endpoint afterwards.
    pub endpoint: String,
    /// The names and addresses that clients must no longer use.
    pub stale: BTreeSet<String>,
    /// The addresses of unreachable hosts whose API servers could reach the restored members.
    pub fence: BTreeSet<String>,
    /// The hosts in `fenced`, and the addresses of the members there that have no host in the inventory.
    pub fenced: Vec<String>,
}

pub struct ExplainedChoice {
    pub choice: Choice,
    pub lines: Vec<String>,
    pub follow_ups: Vec<String>,
}

pub fn start(survey: &Survey, assessment: &QuorumAssessment, members: Vec<HostName>) -> ExplainedChoice {
    let listed = assessment.members().filter_map(|entry| entry.host.clone());
    let left_out: Vec<HostName> = listed.filter(|host| !members.contains(host)).collect();
    let follow_ups = left_out
        .iter()
        .map(|host| {
            format!(
                "Bring {host} back, or replace it: runbook apply replace-master -i INVENTORY -e old={host} -e new=HOST"
            )
        })
        .collect();
    let mut lines = vec![format!(
        "start {}: a majority of members still have their data, so nothing is restored or lost",
        text::list(&members)
    )];
    lines.extend(describe_members(survey, assessment));
    let control_planes = api_hosts(survey, assessment, &members);
    let seed = members.first().cloned().unwrap_or_default();
    let participants = participants(&control_planes, &members);
    let nodes = with_kubelet(survey, &participants);
    let choice = Choice { seed, members, left_out, control_planes, participants, nodes, ..Choice::default() };
    ExplainedChoice { choice, lines, follow_ups }
}

pub fn restore(
    survey: &Survey,
    assessment: &QuorumAssessment,
    options: super::RestoreOptions<'_>,
    restore: Restore,
    endpoint: EndpointChoice,
) -> ExplainedChoice {
    let mut lines = describe_source(assessment, &restore, options.snapshot).to_vec();
    let mut follow_ups = Vec::new();
    lines.extend(options.redo.map(|run| format!("this redoes the unfinished restore {run}")));
    if restore.bump == 0 {
        lines.push(
            "this etcd version cannot bump the revision or mark it compacted, so watchers keep stale caches".into(),
        );
        follow_ups.push("Restart every pod that watches the API, such as the CNI, DNS and operators".to_owned());
    } else {
        lines.push(format!("the revision jumps to {} and is marked compacted", restore.revision));
    }
    let seed = survey.state(&restore.seed).map(|state| &state.facts);
    let v2_flag = seed.and_then(|facts| facts.etcd.as_ref()?.flags.get("enable-v2"));
    if v2_flag.is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        lines.push("etcd's v2 store is enabled, and a restore does not keep v2 data".to_owned());
        follow_ups.push(
            "If Canal or flannel uses etcd's v2 store, set it up again with Kubespray: ansible-playbook -i INVENTORY \
             --become cluster.yml --tags network"
                .to_owned(),
        );
    }
    lines.extend(describe_members(survey, assessment));
    follow_ups.extend(endpoint.follow_up);
    follow_ups.extend(left_out_follow_ups(survey, &restore));

    let mut workers = Vec::new();
    for (host, probe) in survey.hosts.iter().filter(|(_, probe)| !probe.is_control) {
        match &probe.state {
            Ok(state) if state.facts.kubelet_is_active && key_pins(&state.facts.ca).contains(&restore.ca) => {
                workers.push(host.clone());
            }
            Ok(_) => {}
            Err(_) => {
                let address = &endpoint.address;
                follow_ups.push(format!(
                    "{host} was unreachable. Check that its kubelet uses {address}, then run there: systemctl restart \
                     kubelet"
                ));
            }
        }
    }
    let members: Vec<HostName> = std::iter::once(&restore.seed).chain(&restore.others).cloned().collect();
    let participants = participants(&restore.control_planes, &members);
    let retired: Vec<String> = survey.states().flat_map(|(_, state)| key_pins(&state.facts.retired_cas)).collect();
    let choice = Choice {
        has_retired_ca: options.snapshot.is_some_and(|it| it.ca_pins.iter().any(|pin| retired.contains(pin))),
        fence: fence(survey, &restore.left_out),
        fenced: Vec::new(),
        nodes: [with_kubelet(survey, &participants), workers.clone()].concat(),
        // An etcd-only host may lack Kubernetes' CA, so the bundle starts with etcd's there.
        ca_pin: seed.and_then(|facts| key_pins(&facts.ca_bundle()).into_iter().next()).unwrap_or_default(),
        control_planes: restore.control_planes,
        participants,
        restores: true,
        has_quorum: restore.has_quorum,
        voters: assessment.voters(),
        snapshot: options.snapshot.map(|snapshot| snapshot.location.clone()),
        sha256: options.snapshot.map(|snapshot| snapshot.sha256.clone()),
        endpoint: endpoint.address.to_string(),
        stale: endpoint.stale,
        seed: restore.seed,
        others: restore.others,
        left_out: restore.left_out,
        bump: restore.bump,
        revision: restore.revision,
        old_members: restore.old_members,
        members,
        workers,
    };
    ExplainedChoice { choice, lines, follow_ups }
}

fn left_out_follow_ups(survey: &Survey, restore: &Restore) -> Vec<String> {
    let of_host = |host: &HostName| match survey.state(host) {
        None => format!(
            "Keep {host} off until it is rebuilt. If it comes back, run: runbook apply quarantine-member -i INVENTORY \
             -e host={host}"
        ),
        Some(_) => format!("{host} has no etcd manifest, and is no longer an etcd member"),
    };
    let mut follow_ups: Vec<String> = restore.left_out.iter().map(of_host).collect();
    if !restore.left_out.is_empty() {
        let wanted = 1 + restore.others.len() + restore.left_out.len();
        let is_member = |host: &HostName| *host == restore.seed || restore.others.contains(host);
        // Where etcd has hosts of its own, a host outside that group would get only an API server.
        let how = if restore.control_planes.iter().all(is_member) {
            "or with"
        } else {
            "or put a blank HOST in the inventory's group `etcd` and run"
        };
        follow_ups.push(format!(
            "Bring etcd back to {wanted} members with replace-master, {how}: runbook apply add-control-plane -i \
             INVENTORY -e new=HOST"
        ));
    }
    follow_ups
}

fn participants(control_planes: &[HostName], members: &[HostName]) -> Vec<HostName> {
    IndexSet::<&HostName>::from_iter(control_planes.iter().chain(members)).into_iter().cloned().collect()
}

fn with_kubelet(survey: &Survey, hosts: &[HostName]) -> Vec<HostName> {
    hosts.iter().filter(|host| survey.state(host).is_some_and(|state| state.facts.has_joined())).cloned().collect()
}

/// An API server that uses only its own member cannot reach the restored one, and needs no fence.
fn fence(survey: &Survey, left_out: &[HostName]) -> BTreeSet<String> {
    if !survey.states().any(|(_, state)| state.facts.lists_etcd_members()) {
        return BTreeSet::new();
    }
    let absent = left_out.iter().filter(|host| survey.state(host).is_none()).flat_map(|host| survey.addresses(host));
    let is_in_use = |address: &String| survey.states().any(|(_, state)| state.facts.addresses.contains(address));
    absent.filter(|address| address.parse::<std::net::IpAddr>().is_ok() && !is_in_use(address)).collect()
}

/// The candidates side by side.
fn describe_members(survey: &Survey, assessment: &QuorumAssessment) -> Vec<String> {
    let line = |(host, role): (&HostName, &DataRole)| {
        let state = survey.state(host)?;
        let process = if state.etcd_process == EtcdProcessState::Stopped { "stopped" } else { "running" };
        let numbers =
            state.status().map(|status| format!(", index {}, revision {}", status.raft_index, status.revision));
        Some(format!("  {host}: {}, {process}{}", role.describe(), numbers.unwrap_or_default()))
    };
    assessment.roles.iter().filter_map(line).collect()
}

fn describe_source(assessment: &QuorumAssessment, restore: &Restore, snapshot: Option<&Snapshot>) -> [String; 2] {
    let seed = &restore.seed;
    let freshest = assessment.intact().first().map(|(_, status)| status.revision);
    let Some(snapshot) = snapshot else {
        if assessment.has_lone_misplaced_voter() {
            return [
                format!("restore from {seed}, at revision {}, to correct its peer URL", freshest.unwrap_or(0)),
                "will be lost: whatever was written only to another host's etcd".to_owned(),
            ];
        }
        let absent = Some(text::list(&restore.left_out)).filter(|hosts| !hosts.is_empty());
        return [
            format!("restore from {seed}, the most up-to-date surviving member, at revision {}", freshest.unwrap_or(0)),
            format!("may be lost: the last writes, if only {} had them", absent.unwrap_or("the others".to_owned())),
        ];
    };
    let revision = snapshot.status.revision;
    let taken = snapshot.taken.map(|time| time.to_string());
    let known = freshest.filter(|freshest| *freshest > revision);
    [
        format!("restore {} on {seed}: revision {revision}, {} keys, checksum OK", snapshot.location, snapshot.keys),
        format!(
            "will be lost: every write after {}{}",
            taken.map_or("it was taken".to_owned(), |time| format!("about {time}")),
            known.map(|freshest| format!("; the members have reached revision {freshest}")).unwrap_or_default()
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::restore_plan::{RecoveryPlan, RestoreOptions, decide};
    use crate::decide::etcd::sample::{ALONE, host_state, names, off, survey};
    use crate::formats::address::Address;

    fn choose(survey: &Survey, fenced: &str) -> ExplainedChoice {
        let assessment = survey.assess(&[]).unwrap();
        let options = RestoreOptions { fenced: &names(fenced), ..RestoreOptions::default() };
        let address = Address::parse("10.0.0.2").unwrap();
        let endpoint = EndpointChoice { address, stale: BTreeSet::new(), follow_up: None };
        match decide(survey, &assessment, options).unwrap() {
            RecoveryPlan::Start(members) => start(survey, &assessment, members),
            RecoveryPlan::Restore(plan) => restore(survey, &assessment, options, plan, endpoint),
        }
    }

    #[test]
    fn an_intact_majority_is_only_started() {
        let stopped = |n| host_state(n, &[1, 2, 3], EtcdProcessState::Stopped, 50);
        let chosen = choose(&survey([off(), stopped(2), stopped(3)]), "");
        assert!(!chosen.choice.restores);
        assert_eq!((chosen.choice.participants, chosen.choice.left_out), (names("cp2,cp3"), names("cp1")));
        assert_eq!(
            chosen.follow_ups,
            ["Bring cp1 back, or replace it: runbook apply replace-master -i INVENTORY -e old=cp1 -e new=HOST"]
        );
    }

    #[test]
    fn a_restore_from_the_survivor_says_what_may_be_lost_and_what_is_left_to_do() {
        let chosen = choose(&survey([off(), host_state(2, &[1, 2, 3], ALONE, 50), off()]), "cp1,cp3");
        assert!(chosen.choice.restores && chosen.choice.fence.is_empty());
        assert_eq!((chosen.choice.members, chosen.choice.nodes), (names("cp2"), names("cp2")));
        assert_eq!(chosen.lines[0], "restore from cp2, the most up-to-date surviving member, at revision 50");
        assert_eq!(chosen.lines[1], "may be lost: the last writes, if only cp1, cp3 had them");
        assert_eq!(
            chosen.follow_ups.last().unwrap(),
            "Bring etcd back to 3 members with replace-master, or with: \
             runbook apply add-control-plane -i INVENTORY -e new=HOST"
        );
    }
}
