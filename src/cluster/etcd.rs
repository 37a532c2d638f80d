//! etcd's members, and a client for each.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;

use super::Cluster;
use crate::decide::etcd::inconsistency::{self, Inconsistency, Revisions};
use crate::decide::etcd::membership::Membership;
use crate::decide::etcd::quorum;
use crate::decide::node::identity::Identity;
use crate::formats::restore_marker::RestoreMarker;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm;
use crate::model::etcd::{Member, Status};
use crate::model::fault::{Fault, Result};
use crate::model::locked;
use crate::model::name::HostName;
use crate::transport::etcd::Etcd;
use crate::transport::tls::Dialer;

impl Cluster {
    pub async fn etcd(&self, host: &HostName) -> Result<Etcd> {
        if let Some(client) = locked(&self.etcd_clients).get(host) {
            return Ok(client.clone());
        }
        let facts = self.facts(host).await?;
        let etcd = facts.member(host)?;
        let machine = self.fleet.host(host)?;
        let local = etcd.local();
        let dialer = Dialer::new(machine, (&local.host, local.port), &etcd.client.host, &etcd.credentials, "h2")?;
        let client = Etcd::connect(dialer, facts.etcd_key(kubeadm::KUBEADM_KEY)).await?;
        locked(&self.etcd_clients).insert(host.to_owned(), client.clone());
        Ok(client)
    }

    /// etcd's members, as the hosts report them now. Those of a cluster that a restore has superseded have no say.
    pub async fn membership(&self) -> Result<Membership> {
        let hosts = self.control_hosts();
        let all = self.hosts();
        let report = async |host: &HostName| (host.clone(), async { self.etcd(host).await?.status().await }.await);
        let (reports, facts) =
            futures::join!(join_all(hosts.iter().map(report)), join_all(all.iter().map(|host| self.facts(host))));
        let mut reports = BTreeMap::from_iter(reports);
        let mut superseded = Vec::new();
        for (host, report) in &mut reports {
            let (Ok(status), Ok(own)) = (&report, self.facts(host).await) else { continue };
            let markers = facts.iter().flatten().flat_map(|facts| &facts.restore_markers);
            if let Some(marker) = RestoreMarker::over(markers, &own.ca_bundle(), status) {
                let role = quorum::DataRole::Superseded(marker.run.clone());
                *report = Err(Fault::new(format!("the etcd on {host} {}", role.describe())));
                superseded.push(host.clone());
            }
        }
        let identities = self.identities(&hosts).await?;
        let mut membership = Membership::judge(reports, &identities)?;
        let members: Vec<Member> = membership.members.iter().map(|entry| entry.member.clone()).collect();
        if self.discover_members(&members, &identities) {
            return Box::pin(self.membership()).await;
        }
        membership.outsiders.extend(superseded);
        let known = all.iter().zip(&facts).filter_map(|(host, facts)| Some((host, &**facts.as_ref().ok()?))).collect();
        membership.drop_foreign_rivals(&known);
        membership.find_api_hosts(&known);
        Ok(membership)
    }

    /// Takes in the hosts of members that none of `known` is. Says whether there were any.
    pub fn discover_members(&self, members: &[Member], known: &[Identity]) -> bool {
        let inventory = &self.fleet.inventory;
        let control = self.control_hosts();
        let strays = members.iter().filter(|member| !known.iter().any(|identity| identity.is(*member)));
        let owner = |member: &Member| {
            let mut others = inventory.hosts.keys().map(HostName::new).filter(|host| !control.contains(host));
            others.find(|host| Identity::declared(inventory, host).is_ok_and(|identity| identity.is(member)))
        };
        let found: Vec<HostName> = strays.filter_map(owner).collect();
        self.include(found.clone());
        !found.is_empty()
    }

    /// Reads each member's revision again, given what it has just reported. One that cannot prove quorum is left out.
    async fn revisions(&self, members: impl Iterator<Item = (&HostName, &Status)>) -> BTreeMap<HostName, Revisions> {
        let members: Vec<_> = members.collect();
        let are_equal = members.windows(2).all(|pair| pair[0].1.revision == pair[1].1.revision);
        let ask_again = async |(host, status): (&HostName, &Status)| {
            let first = status.revision;
            let second = if are_equal { first } else { self.etcd(host).await.ok()?.prove_quorum().await.ok()? };
            Some((host.clone(), Revisions { first, second }))
        };
        join_all(members.into_iter().map(ask_again)).await.into_iter().flatten().collect()
    }

    /// Compares these members of one cluster.
    pub async fn inconsistency(&self, members: impl Iterator<Item = (&HostName, &Status)>) -> Option<Inconsistency> {
        Inconsistency::find(&self.revisions(members).await)
    }

    /// The hosts whose members may be read for etcd's data, best first. There is at least one.
    pub async fn sources(&self, membership: &Membership, without: &[HostName]) -> Result<Vec<HostName>> {
        let (donor, _) = self.donor_among(membership, without).await?;
        let revisions = self.revisions(membership.healthy()).await;
        let mut hosts = self.staying(inconsistency::outside_minority(&revisions), without);
        if hosts.is_empty() {
            return Err(Fault::new("no etcd member is healthy and has quorum").hint("`runbook status` says what to do"));
        }
        hosts.sort_by_key(|host| *host != donor);
        Ok(hosts)
    }

    /// A healthy member's host to read etcd's data from: the donor, if it has one.
    pub async fn source(&self, without: &[HostName]) -> Result<(HostName, Arc<HostFacts>)> {
        let host = self.sources(&self.membership().await?, without).await?.remove(0);
        let facts = self.facts(&host).await?;
        Ok((host, facts))
    }
}
