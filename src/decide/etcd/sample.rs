//! Surveys for tests, of hosts named cp1, cp2 and so on.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use serde_json::json;

use super::host_state::{EtcdProcessState, HostState};
use super::membership::tests::member;
use super::membership::{MemberState, Membership};
use super::survey::{ProbeResult, Survey};
use crate::decide::node::identity::tests::identity;
use crate::formats::address::Address;
use crate::formats::restore_marker::RestoreMarker;
use crate::inventory::Inventory;
use crate::layout::etcd::{EtcdDeployment, EtcdTopology};
use crate::layout::facts::api::ApiFacts;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::facts::host::HostFacts;
use crate::model::etcd::{Id, Status};
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;

pub const CA: &str = include_str!("../../../tests/fixtures/v1/ca.crt");
pub const FOREIGN_CA: &str = include_str!("../../../tests/fixtures/foreign-ca.crt");
pub const WITH_QUORUM: EtcdProcessState = EtcdProcessState::Serving { has_quorum: true };
pub const ALONE: EtcdProcessState = EtcdProcessState::Serving { has_quorum: false };

pub fn facts(n: u64, version: &str) -> HostFacts {
    let manifest = format!(
        "spec:\n  containers:\n  - image: r:5000/etcd:{version}\n    command:\n    - --advertise-client-urls=https://10.0.0.{n}:2379\n    \
         - --initial-advertise-peer-urls=https://10.0.0.{n}:2380\n"
    );
    let api = ApiFacts {
        image: "kube-apiserver:v1.34.3".to_owned(),
        address: Address::parse(&format!("10.0.0.{n}")).unwrap(),
        flags: Default::default(),
        manifest: String::new(),
        credentials: Default::default(),
    };
    HostFacts {
        hostname: format!("cp{n}"),
        ca: CA.to_owned(),
        kubelet_ca: CA.to_owned(),
        etcd: EtcdFacts::of_pod(&manifest, Default::default()),
        api: Some(api),
        leftovers: vec!["/etc/kubernetes/kubelet.conf".to_owned()],
        ..HostFacts::default()
    }
}

/// Member `n` of a cluster with these members. Its revision is its index.
pub fn host_state(n: u64, members: &[u64], etcd_process: EtcdProcessState, index: u64) -> Result<HostState> {
    let status = Status {
        cluster: Id(9),
        member: Id(n),
        members: members.iter().copied().map(member).collect(),
        raft_index: index,
        revision: index as i64,
        holds_kubernetes: true,
        ..Status::default()
    };
    Ok(HostState {
        facts: Arc::new(facts(n, "3.5.16-0")),
        etcd_process,
        store: Some(Ok(status)),
        ..HostState::default()
    })
}

pub fn off() -> Result<HostState> {
    Err(Fault::new("it is off").kind(FaultKind::Unreachable))
}

pub fn with_status(state: Result<HostState>, edit: impl FnOnce(&mut Status)) -> Result<HostState> {
    let mut state = state?;
    edit(state.store.as_mut().unwrap().as_mut().unwrap());
    Ok(state)
}

/// A first node that has lost its data: it leads an empty cluster under the old ID.
pub fn wiped_first_node() -> Result<HostState> {
    with_status(host_state(1, &[1], WITH_QUORUM, 5000), |status| status.holds_kubernetes = false)
}

/// A host on which a snapshot was restored with no membership flags. Every such host gets the same IDs.
pub fn restored_by_hand(n: u64, etcd_process: EtcdProcessState, index: u64) -> Result<HostState> {
    let is_running = etcd_process != EtcdProcessState::Stopped;
    with_status(host_state(n, &[n], etcd_process, index), |status| {
        status.cluster = Id(0xcdf8);
        status.member = Id(0x8e9e);
        status.members[0].id = status.member;
        status.members[0].peer_urls = vec!["http://localhost:2380".to_owned()];
        if is_running {
            status.leader = Some(status.member);
            status.version = "3.5.16".to_owned();
        }
    })
}

/// The one member of a cluster that a restore has made of cluster 9.
pub fn restored(n: u64, etcd_process: EtcdProcessState) -> Result<HostState> {
    let marker = RestoreMarker::parse_all(include_str!("../../../tests/fixtures/v1/restore.json"));
    let state = with_status(host_state(n, &[n], etcd_process, 3), |status| {
        (status.cluster, status.revision) = (marker[0].new_cluster, marker[0].revision)
    })?;
    Ok(HostState { facts: Arc::new(HostFacts { restore_markers: marker, ..facts(n, "3.5.16-0") }), ..state })
}

/// The same, where the restore has not come to its end.
pub fn abandoned(n: u64, etcd_process: EtcdProcessState) -> Result<HostState> {
    let state = restored(n, etcd_process)?;
    Ok(HostState {
        facts: Arc::new(HostFacts { unfinished_restore: Some("r".into()), ..(*state.facts).clone() }),
        ..state
    })
}

pub fn survey<const N: usize>(states: [Result<HostState>; N]) -> Survey {
    let probe = |(state, n): (Result<HostState>, u64)| {
        let mut identity = identity(&format!("cp{n}"), &format!("10.0.0.{n}"));
        if let Ok(state) = &state {
            identity = identity.with_facts(&state.facts);
        }
        (identity.host.clone(), ProbeResult { identity, is_control: true, state, reached_by: Ok(Vec::new()) })
    };
    let mut survey = Survey { hosts: states.into_iter().zip(1..).map(probe).collect(), ..Survey::default() };
    survey.drop_ghosts();
    survey
}

pub fn names(list: &str) -> Vec<HostName> {
    list.split_terminator(',').map(HostName::new).collect()
}

/// A stacked cluster with a member on cp1, cp2 and so on, each of which is up or not. The last that is up leads.
pub fn membership(is_up: &[bool]) -> Membership {
    let leader = is_up.iter().rposition(|is_up| *is_up).map(|at| Id(at as u64 + 1));
    let state = |(is_up, n): (&bool, u64)| {
        let status = Status { cluster: Id(9), member: Id(n), leader, holds_kubernetes: true, ..Status::default() };
        let status = if *is_up { Ok(status) } else { Err(Fault::new("it is off")) };
        MemberState { member: member(n), host: Some(HostName::new(format!("cp{n}"))), status, is_misplaced: false }
    };
    let mut membership = Membership {
        cluster: Id(9),
        members: is_up.iter().zip(1..).map(state).collect(),
        outsiders: Vec::new(),
        rivals: Vec::new(),
        api_hosts: Vec::new(),
        deployment: EtcdDeployment::StaticPod,
        topology: EtcdTopology::Stacked,
    };
    membership.api_hosts = membership.healthy_hosts();
    membership
}

/// The same with etcd as a service, and API servers on these hosts.
pub fn external_membership(is_up: &[bool], api_hosts: &str) -> Membership {
    Membership {
        api_hosts: names(api_hosts),
        deployment: EtcdDeployment::Systemd,
        topology: EtcdTopology::External,
        ..membership(is_up)
    }
}

pub fn inventory(ini: &str) -> Arc<Inventory> {
    Inventory::parse("/site/hosts.ini".as_ref(), ini).unwrap()
}

/// A Ready control-plane node, with kubeadm's taint or without.
pub fn node(n: u64, is_tainted: bool) -> Node {
    let role = "node-role.kubernetes.io/control-plane";
    let taints = Vec::from_iter(is_tainted.then(|| json!({"key": role, "effect": "NoSchedule"})));
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": format!("10.0.0.{n}")}],
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    let metadata = json!({"name": format!("cp{n}"), "labels": {role: ""}});
    serde_json::from_value(json!({"metadata": metadata, "spec": {"taints": taints}, "status": status})).unwrap()
}
