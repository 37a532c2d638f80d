//! A finished run, with all that it has left on this machine and on its hosts.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use futures::future::{join_all, try_join_all};

use crate::cli::connection::ConnectionArgs;
use crate::cli::exit::Outcome;
use crate::cli::history::PastRun;
use crate::cli::inventories::Inventories;
use crate::cli::ssh_prompts;
use crate::cli::stored_run::StoredRun;
use crate::cluster::Cluster;
use crate::decide::prune::{Leftover, Remains};
use crate::engine;
use crate::engine::lock::{Holder, Locks, Purpose};
use crate::journal::run_directory::RunDirectory;
use crate::model::digest::random_word;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text::{self, mebibytes};
use crate::model::to_value;
use crate::operations::leftovers;
use crate::report::progress::Progress;
use crate::report::{faults, terminal};
use crate::spec::Runbook;
use crate::transport::Permit;

pub struct Candidate {
    pub run_dir: RunDirectory,
    pub remains: Remains,
    runbook: String,
    ended: Option<jiff::Timestamp>,
    cluster: Rc<Cluster>,
}

/// Runs that had the same inventory and login share their connections.
pub struct Clusters<'a> {
    inventories: &'a Inventories,
    connection: &'a ConnectionArgs,
    open: HashMap<String, Rc<Cluster>>,
    warned: BTreeSet<String>,
}

impl<'a> Clusters<'a> {
    pub fn new(inventories: &'a Inventories, connection: &'a ConnectionArgs) -> Self {
        Self { inventories, connection, open: HashMap::new(), warned: BTreeSet::new() }
    }

    fn of(&mut self, stored: &StoredRun) -> Result<Rc<Cluster>> {
        let inputs = &stored.inputs;
        let key = to_value((&inputs.inventory, &inputs.login, &inputs.workspace)).to_string();
        if let Some(cluster) = self.open.get(&key) {
            return Ok(cluster.clone());
        }
        let fleet = self.connection.after(&inputs.login).fleet(&stored.inventory, inputs.workspace.as_ref())?;
        Ok(self.open.entry(key).or_insert(Rc::new(Cluster::new(fleet, BTreeSet::new()))).clone())
    }

    pub async fn inspect(&mut self, run_dir: RunDirectory, has_latest_snapshot: bool) -> Outcome<Candidate> {
        let past = PastRun::read(run_dir)?;
        let (mut stored, current) = StoredRun::load(&past, self.inventories)?;
        if let Some(given) = current.filter(|_| self.inventories.is_given()) {
            stored.inventory = given;
        }
        let cluster = self.of(&stored)?;
        let hosts = hosts_of(&past);
        let progress = Progress::new(false);
        progress.spin("prune", &format!("checking the hosts of {}", past.run_dir.id));
        let find = |host| find_on(&cluster, host, &past.run_dir.id, &stored.runbook);
        let found =
            ssh_prompts::retry_with_answers(&cluster, &progress, async || join_all(hosts.iter().map(find)).await).await;

        let mut remains = Remains { has_latest_snapshot, ..Remains::default() };
        for (host, found) in hosts.iter().zip(found) {
            match found {
                Ok(leftovers) => remains.leftovers.extend(leftovers),
                Err(fault) => {
                    if self.warned.insert(fault.message.clone()) {
                        terminal::err(&faults("warning", &fault));
                    }
                    remains.unreachable.push(host.clone());
                }
            }
        }
        remains.locked = still_locked(&cluster, &past, &stored.runbook, &remains.unreachable).await;
        let runbook = past.state.start.plan.runbook.clone();
        Ok(Candidate { ended: past.ended(), run_dir: past.run_dir, remains, runbook, cluster })
    }
}

/// The hosts on which it may have written.
fn hosts_of(past: &PastRun) -> BTreeSet<HostName> {
    let of_changes = past.state.attempts.keys().filter_map(|task| task.host.as_ref());
    let hosts = past.state.locked_hosts.iter().chain(of_changes);
    hosts.filter(|host| *host != engine::lock::LEASE).map(HostName::new).collect()
}

async fn still_locked(cluster: &Cluster, past: &PastRun, runbook: &Runbook, unreachable: &[HostName]) -> Vec<String> {
    let me = Holder { run: past.run_dir.id.clone(), session: random_word(16), ..Holder::default() };
    let locks = Locks::new(cluster.fleet.clone(), me, None, engine::needs_root(runbook), Purpose::Abandon);
    let reachable = past.state.locked_hosts.iter().filter(|host| !unreachable.contains(&HostName::new(*host)));
    locks.still_locked(&Vec::from_iter(reachable.cloned())).await
}

async fn find_on(cluster: &Cluster, host: &HostName, run: &str, runbook: &Runbook) -> Result<Vec<Leftover>> {
    let may_have_etcd = engine::needs_cluster(runbook) && !cluster.fleet.inventory.is_local(host);
    let facts = if may_have_etcd { Some(cluster.facts(host).await?) } else { None };
    let etcd_dir = facts.as_ref().and_then(|facts| facts.etcd.as_ref()).map(|etcd| etcd.data_dir.as_str());
    leftovers::find(&*cluster.fleet.step_host(host)?, run, engine::needs_root(runbook), etcd_dir).await
}

impl Candidate {
    pub fn description(&self) -> String {
        let ended = self.ended.unwrap_or_default().strftime("%F %T UTC");
        let mut lines = vec![format!("Delete {} ({}, ended {ended})", self.run_dir.id, self.runbook)];
        lines.extend(self.run_dir.has_snapshot().then(|| format!("  {}", self.run_dir.snapshots().display())));
        for leftover in &self.remains.leftovers {
            let content = if leftover.has_etcd_data { ", with etcd data" } else { "" };
            lines.push(format!("  {} ({}{content})", leftover.location(), mebibytes(leftover.bytes)));
        }
        if !self.remains.unreachable.is_empty() {
            lines.push(format!("  Its files stay on {}.", text::list(&self.remains.unreachable)));
        }
        lines.join("\n") + "\n"
    }

    /// The journal goes last, so that a prune that is cut short can be repeated.
    pub async fn delete(&self, permit: &Permit) -> Result<()> {
        // The question may have stood for hours, and a finished run can still be rolled back.
        if PastRun::read(self.run_dir.clone())?.ended() != self.ended {
            return Err(Fault::new(format!("run {} has been taken up again", self.run_dir.id)));
        }
        let delete = async |leftover: &Leftover| {
            leftovers::delete(permit, &*self.cluster.fleet.step_host(&leftover.host)?, leftover).await
        };
        try_join_all(self.remains.leftovers.iter().map(delete)).await?;
        self.run_dir.delete()
    }
}
