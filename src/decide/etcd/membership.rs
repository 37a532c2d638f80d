//! One account of etcd's members from many hosts' reports, and the quorum arithmetic on it.

use std::collections::{BTreeMap, BTreeSet};

use super::agreement::{Report, is_misplaced};
use crate::decide::node::identity::{Identity, MatchesHost};
use crate::formats::address::Address;
use crate::formats::certificate::key_pins;
use crate::layout::etcd::{EtcdDeployment, EtcdTopology};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::member_names::is_positional;
use crate::model::etcd::{Alarm, Id, Member, Status};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::quorum;

pub const CORRUPT_ADVICE: &str = "stop etcd on the member that `etcdctl alarm list` names, run `etcdctl alarm disarm`, \
                                  and rebuild that member with repair-member";

pub fn member_at<'a>(membership: &'a Membership, peer_url: &str) -> Option<&'a MemberState> {
    membership.members.iter().find(|entry| entry.member.peer_urls.iter().any(|url| url == peer_url))
}

/// The `--initial-cluster` for a member that has not started yet, and so has no name in the list.
pub fn initial_cluster(membership: &Membership, id: Id, name: &str) -> String {
    let urls = membership.members.iter().map(|entry| &entry.member).flat_map(|member| {
        member.peer_urls.iter().map(move |url| format!("{}={url}", if member.id == id { name } else { &member.name }))
    });
    urls.collect::<Vec<_>>().join(",")
}

#[derive(Clone, Debug)]
pub struct Membership {
    pub cluster: Id,
    pub members: Vec<MemberState>,
    /// The hosts on which an etcd answers that is not part of this cluster.
    pub outsiders: Vec<HostName>,
    /// Those of them that hold Kubernetes data and have a leader, and so take writes of their own.
    pub rivals: Vec<HostName>,
    /// The reachable hosts whose API server, ready or not, uses a healthy member.
    pub api_hosts: Vec<HostName>,
    /// How the healthy members run.
    pub deployment: EtcdDeployment,
    pub topology: EtcdTopology,
}

#[derive(Clone, Debug)]
pub struct MemberState {
    pub member: Member,
    /// `None` for a stray: a member that no inventory host accounts for.
    pub host: Option<HostName>,
    pub status: Result<Status>,
    /// Whether its host runs it under a peer URL that does not lead there.
    pub is_misplaced: bool,
}

impl MatchesHost for Member {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_named_for_its_host(&self) -> bool {
        !is_positional(&self.name)
    }

    fn addresses(&self) -> Vec<String> {
        self.peer_urls.iter().filter_map(|url| Some(Address::parse(url).ok()?.host)).collect()
    }
}

impl MemberState {
    pub fn label(&self) -> String {
        format!("{} (member {})", self.host.as_deref().unwrap_or(&self.member.peer_urls.join(",")), self.member.id)
    }

    pub fn is_among(&self, hosts: &[HostName]) -> bool {
        self.host.as_ref().is_some_and(|host| hosts.contains(host))
    }

    pub fn is_at(&self, host: Option<&HostName>) -> bool {
        host.is_some() && self.host.as_ref() == host
    }
}

pub fn split_brain(evidence: &str) -> Fault {
    Fault::new(format!("etcd has a split brain. {evidence}"))
        .hint("`runbook status` prints the quarantine-member or restore-etcd-quorum command that fixes it")
}

fn report_of<'a>(identity: &'a Identity, reports: &'a BTreeMap<HostName, Result<Status>>) -> Option<Report<'a>> {
    Some(Report { identity, status: reports.get(&identity.host)?.as_ref().ok()? })
}

/// The inventory host of a member in `reference`'s list.
fn host_of<'a>(member: &Member, reference: Report<'a>, identities: &'a [Identity]) -> Option<&'a Identity> {
    // A running member's own word counts for more than a peer URL, which a restore by hand may have left wrong.
    let is_running_here = member.id == reference.status.member && !reference.status.is_from_files();
    let is_candidate = |identity: &&Identity| {
        if is_running_here { identity.etcd_instance == reference.identity.etcd_instance } else { identity.is(member) }
    };
    let has_address = |identity: &Identity| member.addresses().iter().any(|address| identity.owns(address));
    // Of two inventory names for one machine, the member's own name wins.
    let rank = |identity: &&Identity| (!has_address(identity), identity.host != member.name.as_str());
    let holder = Some(reference.identity).filter(|_| member.id == reference.status.member);
    identities.iter().filter(is_candidate).min_by_key(rank).or(holder)
}

impl Membership {
    /// Believes the largest group of hosts that agree, preferring one that holds Kubernetes data, and its live members'
    /// list.
    pub fn judge(reports: BTreeMap<HostName, Result<Status>>, identities: &[Identity]) -> Result<Self> {
        let report_of = |identity| report_of(identity, &reports);
        let answers: Vec<Report<'_>> = identities.iter().filter_map(report_of).collect();
        let weight = |report: &Report<'_>| {
            let allies = answers.iter().filter(|other| report.agrees_with(**other)).count();
            let status = report.status;
            let own = status.members.iter().find(|member| member.id == status.member);
            let is_in_place = own.is_none_or(|member| !is_misplaced(member, report.identity, identities));
            (status.holds_kubernetes, allies, !status.is_from_files(), is_in_place, status.raft_index)
        };
        let listing = answers.iter().copied().filter(|report| !report.status.members.is_empty());
        let Some(reference) = listing.max_by_key(weight) else {
            let lead =
                Fault::new("no etcd member answers").hint("check that the inventory lists the control-plane nodes");
            let causes = reports.values().filter_map(|report| report.clone().err());
            return Err(Fault::all(std::iter::once(lead.clone()).chain(causes)).err().unwrap_or(lead));
        };
        // This refuses a host that could be either of two members.
        for identity in identities {
            identity.find(&reference.status.members)?;
        }
        let entry = |member: &Member| {
            let owner = host_of(member, reference, identities);
            let runs_it = |report: &Report<'_>| report.status.member == member.id && reference.agrees_with(*report);
            let running = owner.and_then(report_of).filter(runs_it);
            let status = match (running, owner.and_then(|owner| reports.get(&owner.host))) {
                (Some(report), _) => Ok(report.status.clone()),
                (None, Some(Ok(_))) => Err(Fault::new("its host runs an etcd that is not part of this cluster")),
                (None, Some(Err(fault))) => Err(fault.clone()),
                (None, None) => Err(Fault::new("no host in the inventory has its address or name")),
            };
            MemberState {
                member: member.clone(),
                host: owner.map(|owner| owner.host.clone()),
                status,
                is_misplaced: running.is_some_and(|report| is_misplaced(member, report.identity, identities)),
            }
        };
        let mut members: Vec<MemberState> = reference.status.members.iter().map(entry).collect();
        members.sort_by_key(|entry| (entry.host.clone(), entry.member.id));
        let is_member = |report: &&Report<'_>| {
            members.iter().any(|entry| entry.status.is_ok() && entry.is_at(Some(&report.identity.host)))
        };
        let dissents = |report: &&Report<'_>| {
            !reference.agrees_with(**report) || answers.iter().filter(is_member).any(|it| report.is_copy_of(*it))
        };
        let takes_writes = |report: &&Report<'_>| report.status.holds_kubernetes && report.status.leader.is_some();
        let host = |report: &Report<'_>| report.identity.host.clone();
        Ok(Self {
            cluster: reference.status.cluster,
            outsiders: answers.iter().filter(dissents).map(host).collect(),
            rivals: answers.iter().filter(dissents).filter(takes_writes).map(host).collect(),
            members,
            api_hosts: Vec::new(),
            deployment: EtcdDeployment::StaticPod,
            topology: EtcdTopology::Stacked,
        })
    }

    /// A host that shares no CA with the members is of another cluster, and takes none of this one's writes.
    pub fn drop_foreign_rivals(&mut self, reachable: &BTreeMap<&HostName, &HostFacts>) {
        if self.rivals.is_empty() {
            return;
        }
        let pins = |host: &HostName| {
            reachable.get(host).map(|facts| key_pins(&(facts.ca_bundle() + &facts.kubelet_ca))).unwrap_or_default()
        };
        let ours: Vec<String> = self.healthy_hosts().iter().flat_map(pins).collect();
        self.rivals.retain(|host| pins(host).iter().any(|pin| ours.contains(pin)));
    }

    pub fn find_api_hosts(&mut self, reachable: &BTreeMap<&HostName, &HostFacts>) {
        let healthy = self.healthy_hosts();
        let members: Vec<_> = healthy.iter().filter_map(|host| reachable.get(host)?.etcd.as_ref()).collect();
        let has = |deployment| members.iter().any(|member| member.deployment == deployment);
        if has(EtcdDeployment::Systemd) {
            self.deployment = EtcdDeployment::Systemd;
        } else if has(EtcdDeployment::StandalonePod) && !has(EtcdDeployment::StaticPod) {
            self.deployment = EtcdDeployment::StandalonePod;
        }
        self.topology = self.deployment.topology();
        let serves = |(host, facts): &(&&HostName, &&HostFacts)| {
            let Some(api) = facts.api.as_ref().filter(|_| !self.outsiders.contains(host)) else { return false };
            healthy.contains(host)
                || !self.topology.is_stacked()
                    && members.iter().any(|member| api.etcd_servers().contains(&member.client))
        };
        self.api_hosts = reachable.iter().filter(serves).map(|(host, _)| (*host).clone()).collect();
    }

    pub fn member_on(&self, host: &HostName) -> Option<&MemberState> {
        self.members.iter().find(|entry| entry.is_at(Some(host)))
    }

    /// The hosts of all members, healthy or not.
    pub fn hosts(&self) -> impl Iterator<Item = &HostName> {
        self.members.iter().filter_map(|entry| entry.host.as_ref())
    }

    pub fn voters(&self) -> usize {
        self.members.iter().filter(|entry| !entry.member.learner).count()
    }

    /// The voters that answer, with their hosts.
    pub fn healthy(&self) -> impl Iterator<Item = (&HostName, &Status)> {
        self.members
            .iter()
            .filter(|entry| !entry.member.learner)
            .filter_map(|entry| Some((entry.host.as_ref()?, entry.status.as_ref().ok()?)))
    }

    pub fn healthy_hosts(&self) -> Vec<HostName> {
        self.healthy().map(|(host, _)| host.to_owned()).collect()
    }

    /// Whether no API server can be working: the store is empty, or too few voters answer and none knows a leader.
    pub fn cannot_serve(&self) -> bool {
        let is_leaderless = self.healthy().all(|(_, status)| status.leader.is_none());
        is_leaderless && self.healthy().count() < quorum(self.voters())
            || self.healthy().all(|(_, status)| !status.holds_kubernetes)
    }

    /// The leader and its term, if all that answer name the same.
    pub fn leader(&self) -> Option<(&MemberState, u64)> {
        let mut opinions = self.healthy().map(|(_, status)| (status.leader, status.term));
        let (leader, term) = opinions.next().filter(|first| opinions.all(|other| other == *first))?;
        Some((self.members.iter().find(|entry| Some(entry.member.id) == leader)?, term))
    }

    /// etcd adds no member while one is down. Else successors come first where removing would leave too little.
    pub fn grows_first(&self, leaving: &[HostName]) -> bool {
        let healthy = self.healthy_hosts();
        let takes_a_needed_voter = healthy.len() <= 2 && leaving.iter().any(|host| healthy.contains(host));
        let takes_the_last_api = !self.api_hosts.is_empty() && self.api_hosts.iter().all(|host| leaving.contains(host));
        healthy.len() == self.members.len()
            && leaving.iter().all(|host| healthy.contains(host) || self.api_hosts.contains(host))
            && (takes_a_needed_voter || takes_the_last_api || leaving.len() > 1)
    }

    /// Whether each of these hosts runs a healthy voter at its own address, and all follow one leader.
    pub fn is_one_cluster_on(&self, hosts: &[&HostName]) -> bool {
        let healthy = self.healthy_hosts();
        hosts.iter().all(|host| healthy.contains(host))
            && self.members.iter().all(|entry| !entry.is_misplaced)
            && self.leader().is_some()
    }

    pub fn require_no_rival(&self) -> Result<()> {
        if self.rivals.is_empty() {
            return Ok(());
        }
        Err(split_brain(&format!(
            "The etcd on {} accepts writes independently of the etcd on {}.",
            text::list(&self.rivals),
            text::list(&self.healthy_hosts())
        )))
    }

    /// Every member reports every alarm, so each is told once.
    pub fn alarms(&self) -> BTreeSet<Alarm> {
        self.healthy().flat_map(|(_, status)| status.alarms.iter().copied()).collect()
    }

    pub fn alarm_faults(&self) -> Vec<Fault> {
        let alarms = self.alarms().into_iter().map(|alarm| {
            Fault::new(format!("etcd has the alarm {alarm}")).hint(match alarm {
                Alarm::NoSpace => "clear it with `runbook apply etcd-defrag -i INVENTORY`",
                Alarm::Corrupt => CORRUPT_ADVICE,
            })
        });
        alarms.collect()
    }

    /// All that is wrong, apart from the members on `without`, which must not be needed for quorum.
    pub fn faults(&self, without: &[HostName]) -> Vec<Fault> {
        [self.faults_of_members(without), self.alarm_faults()].concat()
    }

    /// The same without the alarms.
    pub fn faults_of_members(&self, without: &[HostName]) -> Vec<Fault> {
        let mut faults = Vec::from_iter(self.require_no_rival().err());
        for entry in self.members.iter().filter(|entry| !entry.is_among(without)) {
            let label = entry.label();
            let id = entry.member.id;
            faults.extend(match &entry.status {
                Err(_) if entry.host.is_none() => Some(
                    Fault::new(format!("etcd has a stray member, {label}: no inventory host has its address or name"))
                        .hint(format!(
                            "add its host to the inventory (set `ip` if it differs from `ansible_host`), or remove the \
                             member: etcdctl member remove {id}"
                        )),
                ),
                Err(cause) => Some(
                    Fault::new(format!("etcd on {label} is down: {}", cause.message))
                        .hint(cause.hint.clone().unwrap_or("bring it back first".to_owned()))
                        .kind(cause.kind),
                ),
                Ok(_) if entry.member.learner => Some(Fault::new(format!("{label} is still a learner")).hint(format!(
                    "promote it with `etcdctl member promote {id}`, or remove it with `etcdctl member remove {id}`"
                ))),
                Ok(_) if entry.is_misplaced => Some(split_brain(&format!(
                    "{label} has the peer URL {}, which does not point to that host.",
                    entry.member.peer_urls.join(",")
                ))),
                Ok(_) => None,
            });
        }
        let voters = self.voters();
        let left = self.healthy().filter(|(host, _)| !without.contains(host)).count();
        if left < quorum(voters) {
            let besides = if without.is_empty() { String::new() } else { format!(" without {}", without.join(", ")) };
            faults.push(
                Fault::new(format!(
                    "etcd has no quorum{besides}: {left} of {voters} voters are healthy, and it needs {}",
                    quorum(voters)
                ))
                .hint("bring the other members back, which loses no data; for other options, run `runbook status`"),
            );
        } else if self.leader().is_none() {
            faults.push(
                Fault::new("etcd's members do not agree on a leader")
                    .hint("wait for the election to end, then try again"),
            );
        }
        faults
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::decide::node::identity::tests::identity;

    pub fn member(n: u64) -> Member {
        Member {
            id: Id(n),
            name: format!("cp{n}"),
            peer_urls: vec![format!("https://10.0.0.{n}:2380")],
            learner: false,
        }
    }

    fn status(n: u64, members: &[u64]) -> Result<Status> {
        let members = members.iter().copied().map(member).collect();
        Ok(Status {
            cluster: Id(9),
            member: Id(n),
            leader: Some(Id(2)),
            members,
            holds_kubernetes: true,
            ..Status::default()
        })
    }

    fn judge(reports: Vec<Result<Status>>) -> Membership {
        let identities: Vec<_> =
            (1..=reports.len()).map(|n| identity(&format!("cp{n}"), &format!("10.0.0.{n}"))).collect();
        Membership::judge(identities.iter().map(|identity| identity.host.clone()).zip(reports).collect(), &identities)
            .unwrap()
    }

    fn messages(membership: &Membership, without: &str) -> String {
        membership.faults(&[without.into()]).iter().map(|fault| fault.message.clone() + "\n").collect()
    }

    #[test]
    fn a_dead_member_may_go_but_not_a_healthy_one_beside_it() {
        let membership = judge(vec![Err(Fault::new("off")), status(2, &[1, 2, 3]), status(3, &[1, 2, 3])]);
        assert_eq!(messages(&membership, "cp1"), "");
        assert_eq!(
            messages(&membership, "cp3"),
            "etcd on cp1 (member 1) is down: off\netcd has no quorum \
             without cp3: 1 of 3 voters are healthy, and it needs 2\n"
        );
    }

    #[test]
    fn successors_come_first_only_for_live_members_that_cannot_be_spared() {
        let grows = |up: &[bool], leaving: &[&str]| {
            let all: Vec<u64> = (1..=up.len() as u64).collect();
            let report = |(up, n): (&bool, &u64)| if *up { status(*n, &all) } else { Err(Fault::new("off")) };
            let leaving: Vec<HostName> = leaving.iter().map(|host| (*host).into()).collect();
            judge(up.iter().zip(&all).map(report).collect()).grows_first(&leaving)
        };
        assert!(grows(&[true], &["cp1"]) && grows(&[true; 2], &["cp2"]) && grows(&[true; 3], &["cp1", "cp2"]));
        assert!(!grows(&[true; 3], &["cp1"]) && !grows(&[false, true, true], &["cp1"]));
        assert!(!grows(&[false, true, true], &["cp2"]));
        assert!(!grows(&[false, true, true, true, true], &["cp1", "cp2"]));
    }

    #[test]
    fn a_wiped_first_node_under_the_same_cluster_id_is_never_believed() {
        let wiped = status(1, &[1]).map(|status| Status { holds_kubernetes: false, raft_index: 99, ..status });
        let membership = judge(vec![wiped, status(2, &[1, 2, 3]), Err(Fault::new("off"))]);
        assert_eq!((membership.voters(), membership.healthy_hosts()), (3, vec!["cp2".into()]));
    }

    #[test]
    fn a_member_without_a_host_is_a_stray_and_not_taken_for_removed() {
        let membership = judge(vec![Err(Fault::new("off")), status(2, &[7, 2, 3]), status(3, &[7, 2, 3])]);
        assert!(membership.member_on(&"cp1".into()).is_none());
        assert!(messages(&membership, "cp1").contains("stray member, https://10.0.0.7:2380 (member 7)"));
    }
}
