//! Whether etcd is split, into which sides, and what makes it one cluster again. All of it is pure.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::host_state::HostState;
use super::quorum::{DataRole, Quorum, QuorumAssessment};
use super::survey::Survey;
use crate::model::etcd::Id;
use crate::model::name::HostName;
use crate::model::text;

pub struct Split {
    /// The hosts that run an etcd which is not the cluster's, or would on their next start.
    pub outsiders: Vec<(HostName, DataRole)>,
    /// The histories that hold Kubernetes data. The one to keep, unless the operator knows better, comes first.
    pub sides: Vec<Side>,
    pub misplaced: Vec<Misplaced>,
}

pub struct Side {
    pub hosts: Vec<HostName>,
    pub revision: i64,
    pub takes_writes: bool,
    /// Whether one of its API servers is the cluster's endpoint, and so gets the clients' writes.
    pub has_endpoint: bool,
    /// What makes this side the whole cluster.
    pub remedy: Remedy,
}

/// A member whose peer URL does not lead to its host.
pub struct Misplaced {
    pub host: HostName,
    pub member: Id,
    pub listed: String,
    /// What the host's settings advertise.
    pub advertised: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    /// `keep` is needed where another side holds Kubernetes data.
    Quarantine {
        hosts: Vec<HostName>,
        keep: Option<HostName>,
    },
    /// No member can join one that is misplaced, so it is made again from its own data.
    Restore {
        damaged: Vec<HostName>,
        fenced: Vec<HostName>,
    },
    UpdatePeerUrls,
    RegainQuorum,
}

impl Split {
    pub fn find(survey: &Survey, assessment: &QuorumAssessment) -> Option<Self> {
        let outsiders = outsiders(survey, assessment);
        let misplaced = misplaced(survey, assessment);
        if outsiders.is_empty() && misplaced.is_empty() {
            return None;
        }
        Some(Self { sides: sides(survey, assessment), outsiders, misplaced })
    }

    pub fn remedy(&self) -> &Remedy {
        self.sides.first().map_or(&Remedy::RegainQuorum, |side| &side.remedy)
    }

    /// What was seen, a fact to a line.
    pub fn evidence(&self, survey: &Survey) -> Vec<String> {
        let mut lines = Vec::new();
        let has_rivals = self.sides.len() > 1;
        if has_rivals {
            lines.push(format!("etcd runs as {} separate clusters, each with Kubernetes data:", self.sides.len()));
            for side in &self.sides {
                let writes = if side.takes_writes { "accepts writes" } else { "has no quorum" };
                let endpoint = if side.has_endpoint { ", and is the API endpoint" } else { "" };
                lines.push(format!("  {}: {writes}, at revision {}{endpoint}", text::list(&side.hosts), side.revision));
            }
            lines.extend(self.shared_ids(survey));
        }
        for (host, role) in self.outsiders.iter().filter(|(_, role)| !has_rivals || *role != DataRole::Rival) {
            let writes =
                if survey.state(host).is_some_and(HostState::has_quorum) { ", and accepts writes" } else { "" };
            lines.push(format!("The etcd on {host} {}{writes}.", role.describe()));
        }
        for Misplaced { host, listed, .. } in &self.misplaced {
            lines.push(format!("The member on {host} has the peer URL {listed}, which does not point to that host."));
        }
        lines
    }

    fn shared_ids(&self, survey: &Survey) -> Vec<String> {
        let mut hosts_by_id = BTreeMap::<Id, Vec<&HostName>>::new();
        for side in &self.sides {
            let ids: BTreeMap<Id, &HostName> =
                side.hosts.iter().filter_map(|host| Some((survey.report(host)?.status.member, host))).collect();
            for (id, host) in ids {
                hosts_by_id.entry(id).or_default().push(host);
            }
        }
        let shared = hosts_by_id.into_iter().filter(|(_, hosts)| hosts.len() > 1);
        shared.map(|(id, hosts)| format!("The member ID {id} is in use on each of {}.", text::list(&hosts))).collect()
    }
}

/// Without settings, a host's data is inert.
fn can_run(survey: &Survey, host: &HostName) -> bool {
    survey.state(host).is_some_and(|state| state.facts.etcd.is_some())
}

fn outsiders(survey: &Survey, assessment: &QuorumAssessment) -> Vec<(HostName, DataRole)> {
    let is_outside = |role: &DataRole| match role {
        DataRole::Superseded(_) | DataRole::Removed | DataRole::Rival => true,
        // An empty store beside no data at all is a loss, not a split.
        DataRole::Empty => assessment.membership.is_some(),
        DataRole::Member | DataRole::Distrusted | DataRole::Unreadable(_) => false,
    };
    let outside = assessment.roles.iter().filter(|(host, role)| can_run(survey, host) && is_outside(role));
    outside.map(|(host, role)| (host.clone(), role.clone())).collect()
}

fn misplaced(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Misplaced> {
    let members = assessment.members().filter(|entry| entry.is_misplaced);
    members
        .filter_map(|entry| {
            let host = entry.host.clone()?;
            let advertised = survey.state(&host)?.facts.etcd.as_ref()?.peer_url.clone();
            Some(Misplaced { host, member: entry.member.id, listed: entry.member.peer_urls.join(","), advertised })
        })
        .collect()
}

fn sides(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Side> {
    let with_role = |wanted: DataRole| assessment.roles.iter().filter(move |(_, role)| **role == wanted);
    let members = with_role(DataRole::Member).map(|(host, _)| host);
    let rivals = with_role(DataRole::Rival).map(|(host, _)| host).filter(|host| can_run(survey, host));
    let holders: Vec<&HostName> = members.chain(rivals).collect();
    let outsiders = outsiders(survey, assessment);
    let mut sides: Vec<Side> = Vec::new();
    for &host in &holders {
        // A learner lists no members, so no side can be told from its report.
        let lists_members = survey.report(host).is_some_and(|report| !report.status.members.is_empty());
        if !lists_members || sides.iter().any(|side| side.hosts.contains(host)) {
            continue;
        }
        let dissenting = survey.dissenting_from(host);
        let (own, others): (Vec<HostName>, Vec<HostName>) =
            holders.iter().map(|host| (*host).clone()).partition(|host| !dissenting.contains(host));
        let keep = if others.is_empty() { None } else { Some(host.clone()) };
        let mut leaving: Vec<HostName> = outsiders.iter().map(|(host, _)| host.clone()).chain(others).collect();
        leaving.retain(|host| !own.contains(host) && can_run(survey, host));
        leaving.sort();
        leaving.dedup();
        let states = || own.iter().filter_map(|host| survey.state(host));
        sides.push(Side {
            revision: states().filter_map(HostState::status).map(|status| status.revision).max().unwrap_or(0),
            takes_writes: states().any(HostState::has_quorum),
            has_endpoint: states().any(|state| state.facts.is_endpoint()),
            remedy: remedy(survey, dissenting, leaving, keep),
            hosts: own,
        });
    }
    // On Kubespray, each control plane is its own endpoint, which tells nothing.
    if sides.iter().filter(|side| side.has_endpoint).count() > 1 {
        sides.iter_mut().for_each(|side| side.has_endpoint = false);
    }
    sides.sort_by_key(|side| (side.remedy == Remedy::RegainQuorum, Reverse(side.hosts.len()), !side.has_endpoint));
    sides
}

/// Goes by the standing that the runbook will find once the dissenting hosts are ruled out.
fn remedy(survey: &Survey, dissenting: Vec<HostName>, leaving: Vec<HostName>, keep: Option<HostName>) -> Remedy {
    match survey.assess(&dissenting) {
        Ok(assessment) if assessment.has_lone_misplaced_voter() => {
            let absent = survey.hosts.iter().filter(|(_, probe)| probe.is_control && probe.is_unreachable());
            Remedy::Restore { damaged: dissenting, fenced: absent.map(|(host, _)| host.clone()).collect() }
        }
        Ok(assessment) if assessment.quorum == Quorum::Held && leaving.is_empty() => Remedy::UpdatePeerUrls,
        Ok(assessment) if assessment.quorum == Quorum::Held => Remedy::Quarantine { hosts: leaving, keep },
        _ => Remedy::RegainQuorum,
    }
}
