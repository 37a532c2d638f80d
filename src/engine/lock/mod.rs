//! One run at a time. The lock lives on the hosts, so it works with etcd down and between operators' machines.

mod lease;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use indexmap::IndexMap;
pub use lease::LEASE;
use serde::{Deserialize, Serialize};

use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::span::Span;
use crate::model::{text, to_value};
use crate::transport::Permit;
use crate::transport::fleet::Fleet;
use crate::transport::host::Command;
use crate::transport::job::FIND_LOCK;

/// How many of the first-locked hosts are asked before each change. A takeover always starts with those.
const WITNESSES: usize = 5;
/// An answer this young stands for the next change too. Any answer is already half a round trip old.
const FRESH: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub run: String,
    pub runbook: String,
    pub operator: String,
    pub machine: String,
    /// Tells two processes of one run apart.
    pub session: String,
    #[serde(skip_serializing)]
    pub since: u64,
}

pub struct Locks {
    fleet: Arc<Fleet>,
    me: Holder,
    take_over: Option<String>,
    needs_root: bool,
    held: RefCell<IndexMap<String, Rc<LastAnswer>>>,
}

/// Locked while its host is being asked, so that the tasks of a batch share one question.
type LastAnswer = tokio::sync::Mutex<Option<(Instant, Result<Sighting>)>>;

/// A holder, and the age of its lock in seconds.
type Sighting = Option<(Holder, u64)>;

#[derive(Clone, Copy)]
enum Call<'a> {
    Show,
    Take(&'a Permit),
    Release(&'a Permit),
}

impl Locks {
    pub fn new(fleet: Arc<Fleet>, me: Holder, take_over: Option<String>, needs_root: bool) -> Self {
        Self { fleet, me, take_over, needs_root, held: RefCell::default() }
    }

    async fn call(&self, host: &str, call: Call<'_>) -> Result<Sighting> {
        if let Some(kubeconfig) = self.fleet.kubeconfig.as_ref().filter(|_| host == LEASE) {
            let seen = lease::call(&kubeconfig.api().await?, call, &self.me, self.take_over.as_deref()).await;
            return seen.map_err(|fault| fault.hint(format!("check that the kubeconfig works, and may write {LEASE}")));
        }
        let host = self.fleet.host(host)?;
        let function = match call {
            Call::Show => "show_lock",
            Call::Take(_) => "take_lock",
            Call::Release(_) => "release_lock",
        };
        let (holder, take_over) = (to_value(&self.me).to_string(), self.take_over.as_deref().unwrap_or_default());
        let variables = [
            ("run", self.me.run.as_str()),
            ("session", &self.me.session),
            ("holder", &holder),
            ("take_over", take_over),
        ];
        let script = [&host.state_dir(), FIND_LOCK, include_str!("lock.sh"), function].concat();
        let command = Command::script(&script, &variables).with_root(self.needs_root || host.sudo_by_default());
        let shown = host.probe(&command).await?.ok(&format!("{}: the lock", host.name));
        let shown = shown.map_err(|fault| {
            fault.hint("free some space there, or point `runbook_host_dir` at a folder that can be written")
        })?;
        Ok(shown.split_once('\n').map(|(now, holder)| {
            let holder: Holder = serde_json::from_str(holder).unwrap_or_default();
            let age = now.parse::<u64>().unwrap_or(0).saturating_sub(holder.since);
            (holder, age)
        }))
    }

    /// Makes the call on each host that answers, and refuses where `accepts` does not hold for the holder.
    async fn on_all(&self, hosts: &[String], call: Call<'_>, accepts: impl Fn(&Holder) -> bool) -> Result<Vec<String>> {
        let (mut passed, mut faults, mut rivals) = (Vec::new(), Vec::new(), Vec::<(Holder, u64, Vec<&String>)>::new());
        for (host, seen) in hosts.iter().zip(join_all(hosts.iter().map(|host| self.call(host, call))).await) {
            match seen {
                Ok(Some((holder, age))) if !accepts(&holder) => {
                    match rivals.iter_mut().find(|(other, ..)| other.run == holder.run) {
                        Some((.., hosts)) => hosts.push(host),
                        None => rivals.push((holder, age, vec![host])),
                    }
                }
                Ok(_) => passed.push(host.clone()),
                Err(fault) if fault.kind == FaultKind::Unreachable => {}
                Err(fault) => faults.push(fault),
            }
        }
        faults.extend(rivals.iter().map(|(holder, age, hosts)| {
            let Holder { run, runbook, operator, machine, .. } = holder;
            Fault::new(format!("run {run} ({runbook}) holds the lock on {}: taken by {operator} on {machine}, {} ago", text::list(hosts), Span::seconds(*age)))
                .hint(format!("have it finished with `runbook resume {run}` or `runbook rollback {run}`; if it is abandoned, add --take-over {run}"))
        }));
        Fault::all(faults).map(|()| passed)
    }

    /// Whether the locks could be taken. This takes none.
    pub async fn check_free(&self, hosts: &[String]) -> Result<()> {
        self.on_all(hosts, Call::Show, |holder| {
            holder.run == self.me.run || Some(&holder.run) == self.take_over.as_ref()
        })
        .await
        .map(drop)
    }

    /// Locks that are gone mean that somebody else has gone on, and that this journal is out of date.
    pub async fn check_still_ours(&self, hosts: &[String]) -> Result<()> {
        let seen = join_all(hosts.iter().map(|host| self.call(host, Call::Show))).await;
        if self.take_over.is_some() || seen.iter().flatten().flatten().any(|(holder, _)| holder.run == self.me.run) {
            return Ok(());
        }
        Err(Fault::new(format!(
            "run {} no longer holds its locks: it was taken over, or finished from a copy of its folder",
            self.me.run
        ))
        .hint(format!(
            "find out what was done since; only if this journal is still true, add --take-over {}",
            self.me.run
        )))
    }

    pub async fn take(&self, permit: &Permit, hosts: &[String]) -> Result<()> {
        let taken = self.on_all(hosts, Call::Take(permit), |holder| holder.session == self.me.session).await?;
        for host in taken.iter().filter_map(|host| self.fleet.host(host).ok()) {
            host.lock_watch.session.get_or_init(|| self.me.session.clone());
        }
        self.held.borrow_mut().extend(taken.into_iter().map(|host| (host, Rc::default())));
        Ok(())
    }

    /// Who holds a lock that we have taken, by the freshest word of its host.
    async fn recent(&self, host: &str, last: &LastAnswer) -> Result<Sighting> {
        let reported = self.fleet.host(host).ok().and_then(|host| host.lock_watch.latest());
        if reported.is_some_and(|report| report.is_ours && report.at.elapsed() < FRESH) {
            return Ok(Some((self.me.clone(), 0)));
        }
        let (asked, mut last) = (Instant::now(), last.lock().await);
        let is_refuted = |at: Instant| reported.is_some_and(|report| !report.is_ours && report.at > at);
        match last.as_ref().filter(|(at, _)| asked.saturating_duration_since(*at) < FRESH && !is_refuted(*at)) {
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
            let asked = held.iter().take(WITNESSES).chain(host.and_then(|host| held.get_key_value(host)));
            asked.map(|(host, last)| (host.clone(), last.clone())).collect()
        };
        let answers = join_all(asked.iter().map(|(host, last)| self.recent(host, last))).await;
        for (host, answer) in asked.keys().zip(&answers) {
            let how = match answer {
                Ok(Some((holder, _))) if holder.session != self.me.session => {
                    format!("taken over by run {} of {} on {}", holder.run, holder.operator, holder.machine)
                }
                Ok(None) => "removed".to_owned(),
                _ => continue,
            };
            return Err(
                Fault::new(format!("the lock on {host} was {how}")).hint("agree with the other operator who goes on")
            );
        }
        if answers.iter().any(Result::is_ok) { Ok(()) } else { Fault::all(answers.into_iter().filter_map(Result::err)) }
    }

    /// Gives the hosts that may still be locked.
    pub async fn release(&self, permit: &Permit, hosts: &[String]) -> Vec<String> {
        let answers = join_all(hosts.iter().map(|host| self.call(host, Call::Release(permit)))).await;
        hosts
            .iter()
            .zip(answers)
            .filter(|(host, answer)| answer.is_err() && self.held.borrow().contains_key(*host))
            .map(|(host, _)| host.clone())
            .collect()
    }
}
