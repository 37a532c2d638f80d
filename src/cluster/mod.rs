//! Reads the live cluster: connections, caches and collectors. It decides nothing and writes nothing.

pub mod api;
pub mod backups;
pub mod clock;
pub mod collect;
pub mod donor;
pub mod etcd;
pub mod identity;
pub mod lists;
pub mod objects;
pub mod peers;
pub mod silence;
pub mod store;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use futures::future::join_all;
use tokio::sync::OnceCell;

use crate::decide::node::identity::Identity;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::{FaultKind, Result};
use crate::model::locked;
use crate::model::name::HostName;
use crate::transport::etcd::Etcd;
use crate::transport::fleet::Fleet;
use crate::transport::kube::ApiServer;

type Cached<T> = Mutex<HashMap<HostName, Arc<OnceCell<T>>>>;

/// A view of the live cluster through its hosts.
pub struct Cluster {
    pub fleet: Arc<Fleet>,
    /// The hosts that the runbook's parameters name. They are the last choice as a way in.
    targets: BTreeSet<HostName>,
    /// Hosts outside the cluster's groups that turned out to be nodes.
    discovered: Mutex<BTreeSet<HostName>>,
    facts: Cached<Result<Arc<HostFacts>>>,
    identities: Cached<Identity>,
    etcd_clients: Mutex<HashMap<HostName, Etcd>>,
    api_server: tokio::sync::Mutex<Option<ApiServer>>,
    backups: backups::Opened,
    lists: lists::Lists,
    unanswered: peers::Unanswered,
    /// Held by whoever restarts an API server where nothing else keeps such restarts apart.
    pub api_restart: tokio::sync::Mutex<()>,
    /// Unset during a plan. Checks look more closely at what has changed since.
    pub run_started: OnceLock<jiff::Timestamp>,
    /// The hosts that the operator declares off.
    pub fenced: BTreeSet<HostName>,
}

impl Cluster {
    pub fn new(fleet: Arc<Fleet>, mut targets: BTreeSet<HostName>) -> Self {
        targets.retain(|host| !fleet.inventory.is_local(host));
        Self {
            fleet,
            targets,
            discovered: Mutex::default(),
            facts: Mutex::default(),
            identities: Mutex::default(),
            etcd_clients: Mutex::default(),
            api_server: tokio::sync::Mutex::default(),
            backups: backups::Opened::default(),
            lists: lists::Lists::default(),
            unanswered: peers::Unanswered::default(),
            api_restart: tokio::sync::Mutex::default(),
            run_started: OnceLock::new(),
            fenced: BTreeSet::new(),
        }
    }

    /// Every host that may be a node, by name, so that the inventory's order decides nothing.
    pub fn hosts(&self) -> BTreeSet<HostName> {
        self.fleet.inventory.cluster_hosts().into_iter().chain(self.control_hosts()).collect()
    }

    /// Every host that may run etcd or an API server.
    pub fn control_hosts(&self) -> BTreeSet<HostName> {
        let inventory = &self.fleet.inventory;
        let listed = Some(inventory.control_hosts())
            .filter(|hosts| !hosts.is_empty())
            .unwrap_or_else(|| inventory.cluster_hosts());
        listed.into_iter().chain(self.targets.clone()).chain(locked(&self.discovered).clone()).collect()
    }

    /// Counts these hosts among the control planes, whatever their groups.
    pub fn include(&self, hosts: impl IntoIterator<Item = HostName>) {
        locked(&self.discovered).extend(hosts);
    }

    /// A host's facts, read once.
    pub async fn facts(&self, host: &HostName) -> Result<Arc<HostFacts>> {
        let cell = locked(&self.facts).entry(host.to_owned()).or_default().clone();
        let read = cell.get_or_try_init(|| async {
            let machine = self.fleet.host(host)?;
            let read = tokio::select! {
                read = machine.sections(HostFacts::script()) => read,
                never = self.give_up_if_gone(&machine) => match never {},
            };
            match read {
                Err(fault) if fault.kind == FaultKind::LinkLost => Err(fault),
                read => Ok(read.map(|sections| Arc::new(HostFacts::parse(&sections, clock::local_clock())))),
            }
        });
        read.await?.clone()
    }

    /// Those of these hosts whose facts can be read, with those facts.
    pub async fn reachable(&self, hosts: BTreeSet<HostName>) -> Vec<(HostName, Arc<HostFacts>)> {
        let all = join_all(hosts.iter().map(|host| self.facts(host))).await;
        hosts.into_iter().zip(all).filter_map(|(host, facts)| Some((host, facts.ok()?))).collect()
    }

    /// Drops what is known of a host that has just been changed.
    pub async fn forget(&self, host: &HostName) {
        locked(&self.facts).remove(host);
        locked(&self.etcd_clients).remove(host);
        self.api_server.lock().await.take_if(|server| server.host == *host);
    }

    /// Drops what is known of every host.
    pub async fn forget_all(&self) {
        for host in self.hosts() {
            self.forget(&host).await;
        }
    }

    async fn declared_identity(&self, host: &HostName) -> Result<Identity> {
        let cell = locked(&self.identities).entry(host.to_owned()).or_default().clone();
        cell.get_or_try_init(|| Identity::resolved(&self.fleet, host)).await.cloned()
    }

    pub async fn identity(&self, host: &HostName) -> Result<Identity> {
        let declared = self.declared_identity(host).await?;
        Ok(match self.facts(host).await {
            Ok(facts) => declared.with_facts(&facts),
            Err(_) => declared,
        })
    }

    pub async fn identities(&self, hosts: &BTreeSet<HostName>) -> Result<Vec<Identity>> {
        join_all(hosts.iter().map(|host| self.identity(host))).await.into_iter().collect()
    }

    /// These hosts by preference, and without some, unless that leaves none.
    pub fn staying(&self, hosts: Vec<HostName>, without: &[HostName]) -> Vec<HostName> {
        let (leaving, staying): (Vec<_>, Vec<_>) = hosts.into_iter().partition(|host| without.contains(host));
        self.by_preference(if staying.is_empty() { leaving } else { staying })
    }

    fn by_preference(&self, hosts: impl IntoIterator<Item = HostName>) -> Vec<HostName> {
        let mut hosts: Vec<HostName> = hosts.into_iter().collect();
        hosts.sort_by_key(|host| (self.targets.contains(host), host.clone()));
        hosts
    }
}
