//! Which data is the cluster's, and whether that cluster has quorum.

use std::collections::BTreeMap;

use super::agreement::Report;
use super::host_state::{EtcdProcessState, HostState};
use super::membership::{MemberState, Membership};
use super::survey::Survey;
use crate::decide::node::identity::{Identity, MatchesHost};
use crate::decide::node::liveness;
use crate::formats::restore_marker::RestoreMarker;
use crate::model::etcd::{Member, Status};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::work::quorum;

/// What a host's data is to the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataRole {
    Member,
    /// Of a cluster that this run has restored over.
    Superseded(String),
    /// It holds no Kubernetes data, whatever its cluster ID.
    Empty,
    /// A former member that has not heard of its removal.
    Removed,
    /// Kubernetes data of another membership or under another leader, with nothing to say which is right.
    Rival,
    /// Ruled out by the operator.
    Distrusted,
    Unreadable(Fault),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Quorum {
    Held,
    /// Enough voters run, and have no leader yet.
    Election,
    /// Enough voters have their data, and too few of them run.
    Startable,
    Lost,
    /// What hides the answer from here.
    Unknown(Fault),
}

#[derive(Clone, Debug)]
pub struct QuorumAssessment {
    /// `None` if no host in sight holds the cluster's data.
    pub membership: Option<Membership>,
    /// For each host with data.
    pub roles: BTreeMap<HostName, DataRole>,
    pub quorum: Quorum,
}

impl DataRole {
    pub fn describe(&self) -> String {
        match self {
            Self::Member => "is a member".to_owned(),
            Self::Superseded(run) => format!("belongs to the old cluster that restore {run} superseded"),
            Self::Empty => "has no Kubernetes data".to_owned(),
            Self::Removed => "was removed from the cluster".to_owned(),
            Self::Rival => "disagrees with the others about the members or the leader".to_owned(),
            Self::Distrusted => "is excluded by `damaged`".to_owned(),
            Self::Unreadable(fault) => format!("cannot be read ({})", fault.message),
        }
    }
}

impl QuorumAssessment {
    pub fn members(&self) -> impl Iterator<Item = &MemberState> {
        self.membership.iter().flat_map(|membership| &membership.members)
    }

    /// The voters that have their data, freshest first.
    pub fn intact(&self) -> Vec<(&HostName, &Status)> {
        let mut intact: Vec<_> = self.membership.iter().flat_map(Membership::healthy).collect();
        intact.sort_by_key(|(_, status)| std::cmp::Reverse((status.raft_index, status.revision)));
        intact
    }

    pub fn voters(&self) -> usize {
        self.membership.as_ref().map_or(0, Membership::voters)
    }

    /// What a restore by hand leaves when it is given no peer URL: a cluster of one that nothing can join.
    pub fn has_lone_misplaced_voter(&self) -> bool {
        self.voters() == 1 && self.members().any(|entry| entry.is_misplaced && !entry.member.learner)
    }
}

impl Survey {
    /// The hosts whose data is not of one cluster with `kept`'s.
    pub fn dissenting_from(&self, kept: &HostName) -> Vec<HostName> {
        let Some(own) = self.report(kept) else { return Vec::new() };
        let agreeing: Vec<Report<'_>> =
            self.hosts.keys().filter_map(|host| self.report(host)).filter(|it| own.agrees_with(*it)).collect();
        let is_listed_here = |report: Report<'_>| {
            let member = own.status.members.iter().find(|member| member.id == report.status.member);
            member.is_some_and(|member| member.addresses().iter().any(|address| report.identity.owns(address)))
        };
        // Of two copies of another member, the one at the listed address is the real one.
        let is_spare_copy = |report: Report<'_>| {
            report.identity.host != *kept && agreeing.iter().any(|it| report.is_copy_of(*it) && is_listed_here(*it))
        };
        let dissents = |host: &&HostName| {
            self.report(host).is_some_and(|report| !own.agrees_with(report) || is_spare_copy(report))
                || self.follow_two_leaders(kept, host)
        };
        self.hosts.keys().filter(dissents).cloned().collect()
    }

    /// Each has proved a quorum, so they cannot be of one cluster, whatever their member lists say.
    pub fn follow_two_leaders(&self, one: &HostName, other: &HostName) -> bool {
        let leader = |host| self.state(host).filter(|state| state.has_quorum())?.status()?.leader;
        leader(one).zip(leader(other)).is_some_and(|(one, other)| one != other)
    }

    fn ruled_out(&self, host: &HostName, state: &HostState, distrusted: &[HostName]) -> Option<DataRole> {
        let status = match state.store.as_ref()? {
            Ok(status) => status,
            Err(fault) => return Some(DataRole::Unreadable(fault.clone())),
        };
        match RestoreMarker::over(self.restore_markers(), &state.facts.ca_bundle(), status) {
            Some(marker) => Some(DataRole::Superseded(marker.run.clone())),
            // A learner starts empty.
            None if !status.holds_kubernetes && !self.is_learner(status) => Some(DataRole::Empty),
            None => distrusted.contains(host).then_some(DataRole::Distrusted),
        }
    }

    fn is_learner(&self, status: &Status) -> bool {
        self.members().any(|member| member.id == status.member && member.learner)
    }

    pub fn assess(&self, distrusted: &[HostName]) -> Result<QuorumAssessment> {
        let mut roles: BTreeMap<HostName, DataRole> = self
            .states()
            .filter_map(|(host, state)| Some((host.clone(), self.ruled_out(host, state, distrusted)?)))
            .collect();
        let report = |host: &HostName| match (&self.hosts[host].state, roles.get(host)) {
            (Err(fault), _) => Err(fault.clone()),
            (_, Some(role)) => Err(Fault::new(format!("its etcd {}", role.describe()))),
            (Ok(state), None) => state.status().cloned().ok_or_else(|| Fault::new("it has no etcd data")),
        };
        let reports: BTreeMap<_, _> = self.hosts.keys().map(|host| (host.clone(), report(host))).collect();
        let identities: Vec<Identity> = self.hosts.values().map(|probe| probe.identity.clone()).collect();
        let has_data = reports.values().flatten().any(|status| status.holds_kubernetes && !status.members.is_empty());
        let membership = has_data.then(|| Membership::judge(reports, &identities)).transpose()?;
        for (host, status) in self.stores() {
            let has_quorum = self.state(host).is_some_and(HostState::has_quorum);
            roles.entry(host.clone()).or_insert_with(|| role(membership.as_ref(), host, status, has_quorum));
        }
        let members: Vec<HostName> = membership.iter().flat_map(Membership::healthy_hosts).collect();
        let dissenters = |host: &HostName| members.iter().filter(|other| self.follow_two_leaders(host, other)).count();
        let with_quorum = members.iter().filter(|host| self.state(host).is_some_and(HostState::has_quorum));
        if let Some(believed) = with_quorum.min_by_key(|host| dissenters(host)) {
            for host in members.iter().filter(|host| self.follow_two_leaders(believed, host)) {
                roles.insert(host.clone(), DataRole::Rival);
            }
        }
        let assessment = QuorumAssessment { membership, roles, quorum: Quorum::Lost };
        Ok(QuorumAssessment { quorum: self.quorum(&assessment), ..assessment })
    }

    fn quorum(&self, assessment: &QuorumAssessment) -> Quorum {
        let intact: Vec<&HostState> = assessment.intact().iter().filter_map(|(host, _)| self.state(host)).collect();
        let needed = quorum(assessment.voters());
        let unseen =
            self.states().filter_map(|(host, state)| match (&state.etcd_process, assessment.roles.get(host)) {
                (_, Some(DataRole::Superseded(_) | DataRole::Empty | DataRole::Removed | DataRole::Distrusted)) => None,
                (EtcdProcessState::Unseen(fault), _) => Some(fault.clone()),
                _ => None,
            });
        if intact.iter().any(|state| state.has_quorum()) {
            Quorum::Held
        } else if let Err(fault) = Fault::all(unseen) {
            Quorum::Unknown(fault)
        } else if intact.iter().filter(|state| state.etcd_process != EtcdProcessState::Stopped).count() >= needed {
            Quorum::Election
        } else if intact.len() >= needed {
            Quorum::Startable
        } else {
            Fault::all(self.blind_spots(assessment)).map_or_else(Quorum::Unknown, |()| Quorum::Lost)
        }
    }

    /// Why the members that are out of sight may hold quorum all the same.
    pub fn blind_spots(&self, assessment: &QuorumAssessment) -> Vec<Fault> {
        if self.witnesses().is_empty() {
            let lead = Fault::new("cannot log in to any control-plane node")
                .hint("check your network connection, the inventory and the SSH keys");
            let control = self.hosts.values().filter(|probe| probe.is_control);
            return std::iter::once(lead).chain(control.filter_map(|probe| probe.state.clone().err())).collect();
        }
        let mut faults = Vec::new();
        // A member that has never started has no data and no vote, wherever it is.
        let may_run = |member: &Member| !member.name.is_empty() && !self.fenced_members.contains(&member.id);
        for entry in assessment.members().filter(|entry| entry.host.is_none() && may_run(&entry.member)) {
            let lead = format!("no inventory host has the address or name of {}", entry.label());
            faults.push(Fault::new(lead).hint(format!(
                "add its host to the inventory, with `ip` if that differs from `ansible_host`. If it is off and will \
                 stay off, add {} to -e fenced= of restore-etcd-quorum",
                entry.member.id
            )));
        }
        for (host, probe) in self.hosts.iter().filter(|(_, probe)| probe.is_control) {
            faults.extend(probe.state.clone().err().filter(|_| !probe.is_unreachable()));
            faults.extend(match &probe.reached_by {
                Ok(peers) => peers.first().map(|peer| liveness::still_reached(host, peer)),
                Err(fault) => Some(fault.clone()),
            });
        }
        if self.states().all(|(_, state)| state.facts.etcd.is_none() && state.store.is_none()) {
            faults.push(Fault::new("no reachable host has etcd's configuration or data").hint(
                "check that the inventory lists etcd's hosts; only kubeadm's and Kubespray's layouts are supported",
            ));
        }
        faults
    }
}

fn role(membership: Option<&Membership>, host: &HostName, status: &Status, has_quorum: bool) -> DataRole {
    let Some(membership) = membership else { return DataRole::Rival };
    let own = membership.members.iter().find(|entry| entry.member.id == status.member);
    let is_behind = membership.healthy().any(|(_, other)| other.raft_index > status.raft_index);
    match own {
        Some(_) if membership.outsiders.iter().any(|outsider| outsider == host) => DataRole::Rival,
        // Two inventory names for one machine share a member.
        Some(entry) if entry.status.is_ok() || entry.is_at(Some(host)) && status.members.is_empty() => DataRole::Member,
        None if status.cluster == membership.cluster && is_behind && !has_quorum => DataRole::Removed,
        _ => DataRole::Rival,
    }
}

impl Survey {
    /// The host and the run of a restore that has passed its swap and not its end.
    /// One that was overtaken does not count.
    pub fn unfinished_restore(&self, assessment: &QuorumAssessment) -> Option<(&HostName, &String)> {
        let current = self
            .states()
            .filter(|(host, _)| matches!(assessment.roles.get(*host), Some(DataRole::Member | DataRole::Rival)));
        current
            .filter_map(|(host, state)| Some((host, state.facts.unfinished_restore.as_ref()?)))
            .max_by_key(|(_, run)| *run)
    }
}
