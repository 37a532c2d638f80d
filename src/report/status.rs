//! A survey and its findings, as a table and as JSON.

use k8s_openapi::api::core::v1::Node;
use serde::Serialize;

use super::advice::{Advice, Flags};
use super::terminal::safe;
use super::width::Width;
use crate::cluster::collect::health::Health;
use crate::decide::etcd::host_state::{EtcdProcessState, Expiry, HostState};
use crate::decide::etcd::quorum::{DataRole, QuorumAssessment};
use crate::decide::etcd::split::{Side, Split};
use crate::decide::etcd::survey::ProbeResult;
use crate::decide::health::heartbeats::{Leader, NodeState};
use crate::decide::health::host::ComponentState;
use crate::decide::node::kubelet::KubeletState;
use crate::diagnose::{self, Condition, Finding};
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER, SCHEDULER};
use crate::model::etcd::Id;
use crate::model::name::HostName;
use crate::model::text::table;

#[derive(Serialize)]
pub struct Status {
    state: Condition,
    voters: usize,
    hosts: Vec<Row>,
    findings: Vec<Advice>,
    /// Why a host or the Nodes could not be checked.
    not_checked: Vec<String>,
}

#[derive(Default, Serialize)]
struct Row {
    host: HostName,
    ssh: &'static str,
    etcd: Option<&'static str>,
    /// What its data is to the cluster, unless it is simply a member's.
    data: Option<&'static str>,
    cluster: Option<Id>,
    member: Option<Id>,
    index: Option<u64>,
    revision: Option<i64>,
    api: Option<&'static str>,
    /// The one that expires first.
    certificate: Option<Expiry>,
    kubelet: Option<&'static str>,
    /// `None` while the API is down, too.
    node: Option<&'static str>,
    controller_manager: Option<&'static str>,
    scheduler: Option<&'static str>,
}

fn etcd_state(state: &HostState) -> Option<&'static str> {
    let status = state.status();
    Some(match state.etcd_process {
        EtcdProcessState::Stopped if state.facts.etcd.is_none() && state.store.is_none() => return None,
        EtcdProcessState::Stopped => "stopped",
        EtcdProcessState::Mute => "silent",
        EtcdProcessState::Unseen(_) => "unseen",
        EtcdProcessState::Serving { .. } if status.is_some_and(|status| status.members.is_empty()) => "learner",
        EtcdProcessState::Serving { has_quorum: false } => "no leader",
        EtcdProcessState::Serving { .. } if status.is_some_and(|status| status.leader == Some(status.member)) => {
            "leader"
        }
        EtcdProcessState::Serving { .. } => "follower",
    })
}

/// Between rivals, the table takes the side that the printed command keeps.
fn role<'a>(host: &HostName, assessment: &'a QuorumAssessment, sides: &[Side]) -> Option<&'a DataRole> {
    match sides.iter().position(|side| side.hosts.iter().any(|other| other == host)) {
        Some(0) => Some(&DataRole::Member),
        Some(_) => Some(&DataRole::Rival),
        None => assessment.roles.get(host),
    }
}

fn row(host: &HostName, probe: &ProbeResult, assessment: &QuorumAssessment, sides: &[Side]) -> Row {
    let member = assessment.members().find(|entry| entry.is_at(Some(host))).map(|entry| entry.member.id);
    let Ok(state) = &probe.state else {
        let ssh = if probe.is_unreachable() { "unreachable" } else { "refused" };
        return Row { host: host.to_owned(), ssh, member, ..Row::default() };
    };
    let status = state.status();
    Row {
        host: host.to_owned(),
        ssh: "ok",
        etcd: etcd_state(state),
        data: match role(host, assessment, sides) {
            Some(DataRole::Member | DataRole::Distrusted) => None,
            Some(DataRole::Superseded(_)) => Some("superseded"),
            Some(DataRole::Empty) => Some("empty"),
            Some(DataRole::Removed) => Some("removed"),
            Some(DataRole::Rival) => Some("rival"),
            Some(DataRole::Unreadable(_)) => Some("unreadable"),
            None => state.facts.etcd.as_ref().map(|_| "no data"),
        },
        cluster: status.map(|status| status.cluster),
        member: status.map(|status| status.member).or(member),
        index: status.map(|status| status.raft_index),
        revision: status.map(|status| status.revision),
        api: state.api.as_ref().map(|ready| if ready.is_ok() { "ready" } else { "down" }),
        certificate: state.certificates.first().cloned(),
        ..Row::default()
    }
}

impl Row {
    fn with_components(mut self, health: &Health, node: Option<&Node>) -> Self {
        let heartbeats = health.heartbeats.as_ref().and_then(|read| read.as_ref().ok());
        self.node = heartbeats.zip(node).map(|(heartbeats, node)| match heartbeats.state(node) {
            NodeState::Ready => "Ready",
            NodeState::NotReady | NodeState::Silent => "NotReady",
        });
        let Some(seen) = health.host(&self.host) else { return self };
        self.kubelet = seen.kubelet.as_ref().map(|kubelet| match kubelet.state {
            KubeletState::Up => "running",
            KubeletState::Stopped | KubeletState::NoUnit => "stopped",
            KubeletState::NotUp | KubeletState::Failed => "failing",
        });
        if !seen.facts.is_control_plane() {
            return self;
        }
        let component = |pod: &str| {
            let leader = heartbeats.and_then(|it| it.leaders.iter().find(|leader| leader.component == pod));
            let leads = |it: &Leader| it.stale_since.is_none() && it.holder.eq_ignore_ascii_case(&seen.facts.hostname);
            Some(match seen.component(pod) {
                ComponentState::Running if leader.is_some_and(leads) => "leader",
                ComponentState::Running => "running",
                ComponentState::Starting | ComponentState::NotRunning if seen.is_restarting(pod) => "starting",
                ComponentState::Starting | ComponentState::NotRunning => "down",
                ComponentState::Disabled => "stopped",
                ComponentState::NoManifest => "missing",
            })
        };
        let has_api_process = seen.component(API_SERVER) == ComponentState::Running;
        Self {
            api: self.api.or(Some(if has_api_process { "unseen" } else { "down" })),
            controller_manager: component(CONTROLLER_MANAGER),
            scheduler: component(SCHEDULER),
            ..self
        }
    }
}

impl Status {
    pub fn new(health: &Health, findings: &[Finding], flags: &Flags) -> Self {
        let Health { survey, assessment, .. } = health;
        let nodes = health.nodes();
        let of_api = health.heartbeats.iter().filter_map(|read| read.as_ref().err());
        let unseen = health.hosts.values().filter_map(|read| read.as_ref().err()).chain(of_api);
        let mut hosts: Vec<_> = survey.hosts.iter().collect();
        hosts.sort_by_key(|(_, probe)| !probe.is_control);
        let sides = Split::find(survey, assessment).map(|split| split.sides).unwrap_or_default();
        Self {
            state: diagnose::state(findings),
            voters: assessment.voters(),
            hosts: hosts
                .into_iter()
                .map(|(host, probe)| {
                    row(host, probe, assessment, &sides).with_components(health, nodes.get(host).copied())
                })
                .collect(),
            not_checked: unseen.map(|fault| safe(&fault.message)).collect(),
            findings: findings.iter().map(|finding| Advice::new(finding, flags)).collect(),
        }
    }

    pub fn text(&self, width: Width) -> String {
        fn cell(value: Option<impl ToString>) -> String {
            value.map_or("-".to_owned(), |value| value.to_string())
        }
        let line = |row: &Row| {
            let etcd =
                row.etcd.map(|state| state.to_owned() + &row.data.map(|data| format!(", {data}")).unwrap_or_default());
            let expires = row.certificate.as_ref().map(|certificate| certificate.expires.strftime("%F"));
            let numbers = [cell(row.member), cell(row.index), cell(row.revision)];
            let host = row.host.to_string();
            [host, row.ssh.to_owned(), cell(etcd)]
                .into_iter()
                .chain(numbers)
                .chain([cell(row.api), cell(expires)])
                .collect()
        };
        let heading =
            ["HOST", "SSH", "ETCD", "MEMBER", "INDEX", "REVISION", "API", "EXPIRES"].map(str::to_owned).to_vec();
        let mut out = table(&std::iter::once(heading).chain(self.hosts.iter().map(line)).collect::<Vec<_>>());
        let components = |row: &Row| {
            let cells = [row.kubelet, row.node, row.controller_manager, row.scheduler].map(cell);
            std::iter::once(row.host.to_string()).chain(cells).collect()
        };
        let heading = ["HOST", "KUBELET", "NODE", "CONTROLLER-MANAGER", "SCHEDULER"].map(str::to_owned).to_vec();
        let nodes = self.hosts.iter().filter(|row| row.kubelet.is_some() || row.node.is_some());
        let rows: Vec<_> = std::iter::once(heading).chain(nodes.map(components)).collect();
        if rows.len() > 1 {
            out += &format!("\n{}", table(&rows));
        }
        out += &width.bullets("\nNot checked:", &self.not_checked);
        out += &format!("\nState: {}\n", self.state.words());
        out.extend(self.findings.iter().map(|finding| format!("\n{}", finding.text(width))));
        out
    }
}
