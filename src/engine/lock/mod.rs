//! One run at a time. The lock lives on the hosts, so it works with etcd down and between operators' machines.

mod beside_hosts;
mod lease;
pub mod traces;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use beside_hosts::Api;
use futures::future::join_all;
use indexmap::IndexMap;
pub use lease::LEASE;
use serde::{Deserialize, Serialize};
use traces::HostRecords;

use super::world::Closing;
use crate::cluster::Cluster;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::model::{text, to_value};
use crate::transport::Permit;
use crate::transport::fleet::Fleet;
use crate::transport::host::{Command, Host};
use crate::transport::job::{self, JobId};

/// How many of the first-locked hosts are asked before each change. A takeover always starts with those.
const SAMPLED_HOSTS: usize = 5;
/// An answer this young stands for the next change too. Any answer is already half a round trip old.
const CACHED_FOR: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub run: String,
    pub runbook: String,
    pub operator: String,
    pub machine: String,
    /// Tells two processes of one run apart.
    pub session: String,
    /// Tells two copies of its directory apart.
    pub folder: String,
    #[serde(skip_serializing)]
    pub since: u64,
    /// In the Lease: set if the run's real locks are on hosts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_over_ssh: bool,
    /// In the Lease: the run's latest change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
}

pub struct Locks {
    fleet: Arc<Fleet>,
    me: Holder,
    take_over: Option<String>,
    needs_root: bool,
    held: RefCell<IndexMap<String, Rc<LastAnswer>>>,
    has_taken_all: Cell<bool>,
    pub api: Cell<Api>,
    purpose: Purpose,
}

/// What this process does with its run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Plans it, or starts it.
    Start,
    /// Resumes or rolls back what an earlier process has started.
    Continue,
    /// Releases the locks that an earlier process has taken.
    Abandon,
}

/// Locked while its host is being asked, so that the tasks of a batch share one question.
type LastAnswer = tokio::sync::Mutex<Option<(Instant, Result<Option<LockStatus>>)>>;

#[derive(Clone)]
struct LockStatus {
    holder: Holder,
    /// In seconds.
    age: u64,
    /// Whether the process that took the lock still has its connection to the host.
    is_connected: bool,
}

#[derive(Clone, Copy)]
enum Call<'a> {
    Show,
    Take(&'a Permit),
    NoteChange(&'a Permit, &'a JobId),
    Release(&'a Permit, Closing),
}

impl Locks {
    pub fn new(fleet: Arc<Fleet>, me: Holder, take_over: Option<String>, needs_root: bool, purpose: Purpose) -> Self {
        Self {
            fleet,
            me,
            take_over,
            needs_root,
            held: RefCell::default(),
            has_taken_all: Cell::default(),
            api: Cell::default(),
            purpose,
        }
    }

    fn is_taking_over(&self, run: &str) -> bool {
        self.take_over.as_deref() == Some(run)
    }

    /// This machine's lock is in the operator's own directory, so it never needs sudo.
    fn locks_as_root(&self, host: &Host) -> bool {
        !host.is_local() && (self.needs_root || host.sudo_by_default())
    }

    /// Whether this host's answer says anything of other operators' runs. This machine's does only if it is alone.
    fn is_witness<'a>(&self, host: &str, mut among: impl Iterator<Item = &'a String>) -> bool {
        let inventory = &self.fleet.inventory;
        !inventory.is_local(host) || among.all(|other| inventory.is_local(other))
    }

    fn may_replace(&self, holder: &Holder) -> bool {
        holder.run == self.me.run || self.is_taking_over(&holder.run)
    }

    /// A process of the same run that works from another copy of its directory.
    fn is_running_from_a_copy(&self, seen: &LockStatus) -> bool {
        let Holder { run, folder, .. } = &seen.holder;
        *run == self.me.run && seen.is_connected && *folder != self.me.folder && !self.is_taking_over(run)
    }

    async fn call(&self, host: &str, call: Call<'_>) -> Result<Option<LockStatus>> {
        match self.fleet.kubeconfig.as_ref().filter(|_| host == LEASE) {
            Some(kubeconfig) => {
                let seen = async { self.call_lease(&kubeconfig.api().await?, call).await }.await;
                seen.map_err(|fault| fault.hint(format!("check that the kubeconfig works, and can write {LEASE}")))
            }
            None => self.call_host(host, call).await,
        }
    }

    async fn call_lease(&self, api: &crate::transport::kube::ApiServer, call: Call<'_>) -> Result<Option<LockStatus>> {
        let is_own = |holder: &Holder| holder.session == self.me.session;
        match call {
            Call::Show => lease::call(api, lease::Call::Show).await,
            Call::Take(permit) => {
                lease::call(api, lease::Call::Take(permit, &self.me, &|it| self.may_replace(it))).await
            }
            Call::NoteChange(permit, job) => {
                let me = Holder { job: Some(job.name.clone()), ..self.me.clone() };
                lease::call(api, lease::Call::Take(permit, &me, &is_own)).await
            }
            Call::Release(permit, _) => {
                let may_delete = |it: &Holder| is_own(it) || self.purpose == Purpose::Abandon && it.run == self.me.run;
                lease::call(api, lease::Call::Release(permit, &may_delete)).await
            }
        }
    }

    async fn call_host(&self, host: &str, call: Call<'_>) -> Result<Option<LockStatus>> {
        let host = self.fleet.step_host(&HostName::new(host))?;
        let (function, job, closing) = match call {
            Call::Show => ("show_lock", "", String::new()),
            Call::Take(_) => ("take_lock", "", String::new()),
            Call::NoteChange(_, job) => ("note_change", job.name.as_str(), String::new()),
            Call::Release(_, closing) => ("release_lock", "", traces::history_line(closing)),
        };
        let holder = to_value(&self.me).to_string();
        let process = if host.is_local() { std::process::id().to_string() } else { String::new() };
        let variables = [
            ("local_process", process.as_str()),
            ("run", self.me.run.as_str()),
            ("session", &self.me.session),
            ("folder", &self.me.folder),
            ("holder", &holder),
            ("take_over", self.take_over.as_deref().unwrap_or_default()),
            ("job", job),
            ("releases", if self.purpose == Purpose::Abandon { &self.me.run } else { &self.me.session }),
            ("closing", &closing),
        ];
        let script = [&host.state_dir(), job::FIND_LOCK, job::FUNCTIONS, include_str!("lock.sh"), function].concat();
        let command = Command::script(&script, &variables).with_root(self.locks_as_root(&host));
        let shown = host.probe(&command).await?.ok(&format!("{}: accessing the lock", host.name));
        let shown = shown.map_err(|fault| {
            fault.hint("free some space there, or point `runbook_host_dir` at a writable directory")
        })?;
        Ok(shown.split_once('\n').map(|(status, holder)| {
            let holder: Holder = serde_json::from_str(holder).unwrap_or_default();
            let (now, connected) = status.split_once(' ').unwrap_or((status, ""));
            let age = now.parse::<u64>().unwrap_or(0).saturating_sub(holder.since);
            LockStatus { holder, age, is_connected: !connected.is_empty() }
        }))
    }

    /// Each host's answer, in the order of `hosts`.
    async fn call_each(&self, hosts: &[String], call: Call<'_>) -> Vec<Result<Option<LockStatus>>> {
        join_all(hosts.iter().map(|host| self.call(host, call))).await
    }

    fn refusal(&self, seen: &LockStatus, hosts: &[&str]) -> Fault {
        let Holder { run, runbook, operator, machine, .. } = &seen.holder;
        let hosts = text::list(hosts);
        let age = HumanDuration::seconds(seen.age);
        let held =
            format!("run {run} ({runbook}) holds the lock on {hosts}: taken by {operator} on {machine}, {age} ago");
        if seen.is_connected {
            return Fault::new(format!("{held}, and still running"))
                .hint(format!("wait for that run, or stop it; only if that machine is gone, add --take-over {run}"));
        }
        Fault::new(held).hint(format!(
            "end that run with `runbook resume {run}`, `runbook rollback {run}` or `runbook abandon {run}`; \
             if its directory is lost or empty, add --take-over {run}"
        ))
    }

    /// Makes the call on each host that answers, and refuses where `accepts` does not hold for the holder.
    async fn on_all(
        &self,
        hosts: &[String],
        call: Call<'_>,
        accepts: impl Fn(&LockStatus) -> bool,
    ) -> Result<Vec<String>> {
        let mut passed = Vec::new();
        let mut faults = Vec::new();
        let mut other_holders = IndexMap::<_, (LockStatus, Vec<&str>)>::new();
        for (host, seen) in hosts.iter().zip(self.call_each(hosts, call).await) {
            match seen {
                Ok(Some(seen)) if !accepts(&seen) => {
                    other_holders.entry(seen.holder.run.clone()).or_insert((seen, Vec::new())).1.push(host);
                }
                Ok(_) => passed.push(host.clone()),
                Err(fault) if fault.kind == FaultKind::Unreachable => {}
                Err(fault) => faults.push(fault),
            }
        }
        faults.extend(other_holders.values().map(|(seen, hosts)| self.refusal(seen, hosts)));
        Fault::all(faults).map(|()| passed)
    }

    /// Whether the locks could be taken. This takes none.
    pub async fn check_free(&self, hosts: &[String], cluster: &Cluster) -> Result<()> {
        self.on_all(hosts, Call::Show, |seen| self.may_replace(&seen.holder) && !self.is_running_from_a_copy(seen))
            .await?;
        self.check_lease_free(hosts, cluster).await
    }

    /// Fails if another process is working on the run. Gives the hosts that could not be asked.
    pub async fn check_not_running(&self, hosts: &[String]) -> Result<Vec<Fault>> {
        let seen = self.call_each(hosts, Call::Show).await;
        let mut unasked = Vec::new();
        for (host, answer) in hosts.iter().zip(seen) {
            match answer {
                Ok(Some(status)) if self.is_running_from_a_copy(&status) => return Err(self.refusal(&status, &[host])),
                Ok(_) => {}
                Err(fault) => unasked.push(fault),
            }
        }
        Ok(unasked)
    }

    /// Those of the hosts that answer and are still locked by this run.
    pub async fn still_locked(&self, hosts: &[String]) -> Vec<String> {
        let seen = hosts.iter().zip(self.call_each(hosts, Call::Show).await);
        let is_ours =
            |seen: &Result<Option<LockStatus>>| matches!(seen, Ok(Some(seen)) if seen.holder.run == self.me.run);
        seen.filter(|(_, seen)| is_ours(seen)).map(|(host, _)| host.clone()).collect()
    }

    /// Locks that are gone mean that somebody else has gone on, and that this journal is out of date.
    pub async fn check_still_ours(&self, hosts: &[String]) -> Result<()> {
        let run = &self.me.run;
        let witnesses: Vec<String> = hosts.iter().filter(|host| self.is_witness(host, hosts.iter())).cloned().collect();
        let seen = self.call_each(&witnesses, Call::Show).await;
        if self.take_over.is_some() || seen.iter().flatten().flatten().any(|seen| seen.holder.run == *run) {
            return Ok(());
        }
        Err(Fault::new(format!(
            "run {run} no longer holds its locks: it was taken \
             over, or finished from a copy of its directory"
        ))
        .hint(format!(
            "end it with `runbook abandon {run}`; only if nothing was done \
             since and this journal is still accurate, add --take-over {run}"
        )))
    }

    /// What the run has left on each of these hosts that answers.
    pub async fn traces<'a>(&self, hosts: &'a [String]) -> Vec<(&'a String, HostRecords)> {
        let of_host = async |name: &'a String| {
            if name == LEASE {
                let holder = self.call(name, Call::Show).await.ok().flatten().map(|seen| seen.holder);
                let job = holder.filter(|holder| holder.run == self.me.run).and_then(|holder| holder.job);
                return vec![(name, HostRecords { jobs: job.map(|job| [job].into()), ..HostRecords::default() })];
            }
            let Ok(host) = self.fleet.step_host(&HostName::new(name)) else { return Vec::new() };
            // Root and the user each keep their own.
            let rights = if self.locks_as_root(&host) { &[true, false][..] } else { &[false] };
            let traces = join_all(rights.iter().map(|as_root| HostRecords::read(&host, &self.me.run, *as_root))).await;
            traces.into_iter().flatten().map(|traces| (name, traces)).collect()
        };
        join_all(hosts.iter().map(of_host)).await.into_iter().flatten().collect()
    }

    pub async fn take(&self, permit: &Permit, hosts: &[String], cluster: &Cluster) -> Result<()> {
        let taken = self.on_all(hosts, Call::Take(permit), |seen| seen.holder.session == self.me.session).await?;
        for host in taken.iter().filter_map(|host| self.fleet.step_host(&HostName::new(host)).ok()) {
            host.lock_watch.session.get_or_init(|| self.me.session.clone());
        }
        self.held.borrow_mut().extend(taken.into_iter().map(|host| (host, Rc::default())));
        if !self.has_taken_all.get() {
            self.take_lease(permit, hosts, cluster).await?;
        }
        self.has_taken_all.set(true);
        Ok(())
    }

    /// Leaves the name of a change that runs on no host, by which a copy of the run's directory is known to be out of
    /// date.
    pub async fn note_change(&self, permit: &Permit, job: &JobId) {
        let sampled: Vec<String> = self.held.borrow().keys().take(SAMPLED_HOSTS).cloned().collect();
        let is_linked = |host: &&String| {
            *host == LEASE || self.fleet.step_host(&HostName::new(*host)).is_ok_and(|host| host.is_linked())
        };
        join_all(sampled.iter().filter(is_linked).map(|host| self.call(host, Call::NoteChange(permit, job)))).await;
    }

    /// Who holds a lock that we have taken, by the freshest word of its host.
    async fn recent(&self, host: &str, last: &LastAnswer) -> Result<Option<LockStatus>> {
        let reported = self.fleet.step_host(&HostName::new(host)).ok().and_then(|host| host.lock_watch.latest());
        if reported.is_some_and(|report| report.is_ours && report.at.elapsed() < CACHED_FOR) {
            return Ok(Some(LockStatus { holder: self.me.clone(), age: 0, is_connected: true }));
        }
        let asked = Instant::now();
        let mut last = last.lock().await;
        let is_refuted = |at: Instant| reported.is_some_and(|report| !report.is_ours && report.at > at);
        match last.as_ref().filter(|(at, _)| asked.saturating_duration_since(*at) < CACHED_FOR && !is_refuted(*at)) {
            Some((_, answer)) => answer.clone(),
            None => {
                let answer = self.call(host, Call::Show).await;
                last.insert((Instant::now(), answer)).1.clone()
            }
        }
    }

    /// A lock that is gone counts as lost too: whoever took it over may have finished since.
    pub async fn confirm(&self, host: Option<&str>) -> Result<()> {
        let asked: IndexMap<String, Rc<LastAnswer>> = {
            let held = self.held.borrow();
            let asked = held.iter().take(SAMPLED_HOSTS).chain(host.and_then(|host| held.get_key_value(host)));
            asked.map(|(host, last)| (host.clone(), last.clone())).collect()
        };
        let answers = join_all(asked.iter().map(|(host, last)| self.recent(host, last))).await;
        for (host, answer) in asked.keys().zip(&answers) {
            let how = match answer {
                Ok(Some(LockStatus { holder, .. })) if holder.session != self.me.session => {
                    format!("taken over by run {} of {} on {}", holder.run, holder.operator, holder.machine)
                }
                Ok(None) => "removed".to_owned(),
                _ => continue,
            };
            return Err(
                Fault::new(format!("the lock on {host} was {how}")).hint("ask the other operator which run continues")
            );
        }
        let is_confirmed =
            asked.keys().zip(&answers).any(|(host, answer)| answer.is_ok() && self.is_witness(host, asked.keys()));
        if is_confirmed { Ok(()) } else { Fault::all(answers.into_iter().filter_map(Result::err)) }
    }

    /// Gives the hosts that may still be locked.
    pub async fn release(&self, permit: &Permit, hosts: &[String], closing: Closing) -> Vec<String> {
        let answers = self.call_each(hosts, Call::Release(permit, closing)).await;
        hosts
            .iter()
            .zip(answers)
            .filter(|(host, answer)| answer.is_err() && self.held.borrow().contains_key(*host))
            .map(|(host, _)| host.clone())
            .collect()
    }
}
