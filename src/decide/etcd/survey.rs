//! What a survey has found on all hosts.

use std::collections::{BTreeMap, BTreeSet};

use super::agreement::Report;
use super::host_state::HostState;
use crate::decide::node::identity::{Identity, MatchesHost};
use crate::formats::restore_marker::RestoreMarker;
use crate::model::etcd::{Id, Member, Status};
use crate::model::fault::{FaultKind, Result};
use crate::model::name::HostName;

/// More witnesses than this add only time.
const WITNESSES: usize = 3;

#[derive(Clone, Default)]
pub struct Survey {
    pub hosts: BTreeMap<HostName, ProbeResult>,
    /// The members without a host in the inventory that the operator declares off.
    pub fenced_members: BTreeSet<Id>,
}

#[derive(Clone)]
pub struct ProbeResult {
    pub identity: Identity,
    /// Whether it may run etcd or an API server.
    pub is_control: bool,
    pub state: Result<HostState>,
    /// For an unreachable host: the peers that still reach it, and where.
    pub reached_by: Result<Vec<(HostName, String)>>,
}

impl ProbeResult {
    pub fn is_unreachable(&self) -> bool {
        self.state.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unreachable)
    }
}

impl Survey {
    pub fn states(&self) -> impl Iterator<Item = (&HostName, &HostState)> {
        self.hosts.iter().filter_map(|(host, probe)| Some((host, probe.state.as_ref().ok()?)))
    }

    pub fn state(&self, host: &HostName) -> Option<&HostState> {
        self.hosts.get(host)?.state.as_ref().ok()
    }

    pub fn stores(&self) -> impl Iterator<Item = (&HostName, &Status)> {
        self.states().filter_map(|(host, state)| Some((host, state.status()?)))
    }

    pub fn report(&self, host: &HostName) -> Option<Report<'_>> {
        Some(Report { identity: &self.hosts.get(host)?.identity, status: self.state(host)?.status()? })
    }

    pub fn restore_markers(&self) -> impl Iterator<Item = &RestoreMarker> {
        self.states().flat_map(|(_, state)| &state.facts.restore_markers)
    }

    /// etcd 3.4's restore leaves the old members in the database, and lists the new one only once it has started.
    pub fn drop_ghosts(&mut self) {
        let markers: Vec<RestoreMarker> = self.restore_markers().cloned().collect();
        let owners: Vec<(Id, Id)> = self.stores().map(|(_, status)| (status.cluster, status.member)).collect();
        for state in self.hosts.values_mut().filter_map(|probe| probe.state.as_mut().ok()) {
            let (Some(Ok(status)), Some(etcd)) = (&mut state.store, &state.facts.etcd) else { continue };
            if !status.is_from_files() {
                continue;
            }
            let mut listed = status.members.clone();
            if listed.iter().all(|member| member.id != status.member) {
                let peer_urls = etcd.peer_url.split(',').map(str::to_owned).collect();
                listed.push(Member { id: status.member, name: etcd.name.clone(), peer_urls, learner: false });
            }
            let is_real = |member: &Member| owners.contains(&(status.cluster, member.id));
            let is_ghost = |member: &Member| {
                markers
                    .iter()
                    .any(|marker| marker.new_cluster == status.cluster && marker.old_members.contains(&member.id))
                    || listed.iter().any(|other| other.peer_urls == member.peer_urls && is_real(other))
            };
            status.members = listed.iter().filter(|member| is_real(member) || !is_ghost(member)).cloned().collect();
        }
    }

    /// Whether etcd is external. Every API server then lists all members, and would serve the old ones if it came back.
    pub fn has_external_etcd(&self) -> bool {
        self.states().any(|(_, state)| state.facts.external_member().is_some())
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.stores().flat_map(|(_, status)| &status.members)
    }

    /// The host's addresses, by the inventory and by any member list.
    pub fn addresses(&self, host: &HostName) -> BTreeSet<String> {
        let Some(ProbeResult { identity, .. }) = self.hosts.get(host) else { return BTreeSet::new() };
        let listed = self.stores().filter_map(|(_, status)| identity.find(&status.members).ok()?);
        listed.flat_map(MatchesHost::addresses).chain(identity.addresses.clone()).collect()
    }

    /// The reachable control planes that are asked about the others.
    pub fn witnesses(&self) -> Vec<HostName> {
        let reachable = self.hosts.iter().filter(|(_, probe)| probe.is_control && probe.state.is_ok());
        reachable.map(|(host, _)| host.clone()).take(WITNESSES).collect()
    }

    /// Any reachable hosts, for when no control-plane node is.
    pub fn other_witnesses(&self) -> Vec<HostName> {
        self.states().map(|(host, _)| host.clone()).take(WITNESSES).collect()
    }
}
