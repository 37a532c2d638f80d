//! The real world: requests carried out by actions, over links that may break.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures::future::LocalBoxFuture;

use super::interrupt::Interrupt;
use super::localhost;
use super::lock::Locks;
use super::world::{Closing, Execute, Inspect, Settlement};
use crate::actions::host::{command, user};
use crate::actions::{Scope, catalogue};
use crate::cluster::Cluster;
use crate::journal::event::Intent;
use crate::journal::state::Unverified;
use crate::model::activity::Activity;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::model::request::{Request, TaskId};
use crate::model::work::{Change, Finding, Output};
use crate::model::{Value, text};
use crate::operations::context::{Reader, Writer};
use crate::spec::RUN;
use crate::transport::Permit;
use crate::transport::host::Command;
use crate::transport::job::{self, JobId};

const PAUSE_BEFORE_RECONNECTING: Duration = Duration::from_millis(500);
const LONGER_THAN_A_FAILED_CONNECT: Duration = Duration::from_secs(300);

pub type Report = Box<dyn Fn(&TaskId, Activity<'_>)>;

pub struct LiveReader {
    pub cluster: Cluster,
    /// How long a broken link is tried again before the run halts.
    pub reconnect_for: Duration,
    pub forks: usize,
    pub interrupt: Interrupt,
    pub report: Report,
    pub shows_output: bool,
}

pub struct LiveExecutor<'a> {
    pub reader: &'a LiveReader,
    pub permit: Permit,
    pub locks: &'a Locks,
    pub run: String,
    pub private_dir: PathBuf,
    pub snapshot_dir: PathBuf,
    pub ask: &'a dyn Fn(String) -> LocalBoxFuture<'static, bool>,
}

fn scope_of(request: &Request) -> Scope {
    catalogue::find(&request.action).map_or(Scope::Host, |entry| entry.scope)
}

fn entry_of(request: &Request) -> Result<&'static catalogue::Entry> {
    catalogue::find(&request.action).ok_or_else(|| Fault::unknown("action", &request.action, catalogue::names()))
}

fn no_undo(request: &Request) -> Fault {
    Fault::new(format!("`{}` has no undo", request.action))
}

fn require_complete<'w, 'a>(cx: &'w Writer<'a>) -> Result<&'w Writer<'a>> {
    if cx.request.is_incomplete {
        return Err(Fault::new("this step needs a secret that has changed since the run used it")
            .hint("do the step by hand, then continue with --skip"));
    }
    Ok(cx)
}

impl LiveReader {
    fn context<'a>(
        &'a self,
        task: &TaskId,
        request: &'a Request,
        report: &'a dyn Fn(Activity<'_>),
    ) -> Result<Reader<'a>> {
        let scope = scope_of(request);
        let host = task
            .host
            .as_ref()
            .filter(|_| scope.needs_hosts())
            .map(|host| {
                localhost::require_allowed(&self.cluster.fleet.inventory, &request.action, host)?;
                self.cluster.fleet.step_host(&HostName::new(host))
            })
            .transpose()?;
        let root =
            request.sudo.unwrap_or(scope != Scope::Host || host.as_ref().is_some_and(|host| host.sudo_by_default()));
        Ok(Reader {
            cluster: &self.cluster,
            host,
            step_host: task.host.as_deref().map(HostName::new),
            request,
            root,
            report,
            shows_output: self.shows_output,
        })
    }

    fn report(&self, task: &TaskId, request: &Request, activity: Activity<'_>) {
        match activity {
            Activity::Status(text) => self.say(task, &request.mask(text.to_owned())),
            Activity::Output(_) | Activity::Transfer { .. } => (self.report)(task, activity),
        }
    }

    /// Repeats a call while its link is broken. Every call is safe to repeat.
    async fn with_reconnect<T>(
        &self,
        task: &TaskId,
        through_cluster: bool,
        call: impl AsyncFn() -> Result<T>,
    ) -> Result<T> {
        let fleet = &self.cluster.fleet;
        let mut lost_since = None;
        loop {
            let breaks = if through_cluster { fleet.breaks() } else { 0 };
            let started = Instant::now();
            let fault = match call().await {
                Err(fault) if fault.kind == FaultKind::LinkLost => fault,
                // A tunnel that breaks looks like a server that fails.
                Err(fault) if through_cluster && fleet.is_shaky(breaks).await => fault.kind(FaultKind::LinkLost),
                settled => return settled,
            };
            // A call that ran long had its link back, so this is a new break.
            let since = lost_since.filter(|_| started.elapsed() < LONGER_THAN_A_FAILED_CONNECT);
            let since = since.unwrap_or_else(Instant::now);
            lost_since = Some(since);
            if since.elapsed() >= self.reconnect_for || self.interrupt.is_raised() {
                return Err(fault);
            }
            self.say(
                task,
                &format!("the connection is lost; reconnecting for up to {} s", self.reconnect_for.as_secs()),
            );
            tokio::time::sleep(PAUSE_BEFORE_RECONNECTING).await;
        }
    }

    async fn with_reader<T>(
        &self,
        task: &TaskId,
        request: &Request,
        call: impl AsyncFn(&Reader<'_>) -> Result<T>,
    ) -> Result<T> {
        let report = |activity: Activity<'_>| self.report(task, request, activity);
        let reader = self.context(task, request, &report)?;
        let seen = self.with_reconnect(task, scope_of(request).needs_cluster(), async || call(&reader).await).await;
        seen.map_err(|fault| request.mask(fault))
    }
}

impl Inspect for LiveReader {
    async fn reach(&self, task: &TaskId, request: &Request) -> Result<()> {
        self.with_reader(task, request, async |cx| match &cx.host {
            Some(host) => {
                host.reach_shell(cx.root).await?;
                command::require_shell_options(cx).await
            }
            None => Ok(()),
        })
        .await
    }

    async fn read(&self, task: &TaskId, request: &Request) -> Result<Output> {
        if request.action == RUN {
            return self.with_reader(task, request, command::read).await;
        }
        match self.inspect(task, request).await? {
            Finding::Settled(output) => Ok(output),
            Finding::Needed(..) => Err(Fault::new(format!("`{}` is not read-only", request.action))),
        }
    }

    async fn inspect(&self, task: &TaskId, request: &Request) -> Result<Finding> {
        if request.action == RUN {
            if request.become_user.is_some() {
                self.with_reader(task, request, user::require_known).await?;
            }
            let command = request.args.as_str().unwrap_or_default().trim_end();
            return Ok(Finding::Needed(Change::new(format!("run: {}{command}", request.user_label())), Value::Null));
        }
        Ok(match self.with_reader(task, request, async |cx| (entry_of(request)?.inspect)(cx).await).await? {
            Finding::Needed(change, memo) => Finding::Needed(request.mask_change(change), memo),
            Finding::Settled(mut output) => {
                request.guard(&mut output);
                Finding::Settled(output)
            }
        })
    }

    fn say(&self, task: &TaskId, text: &str) {
        (self.report)(task, Activity::Status(text));
    }

    fn forks(&self) -> usize {
        self.forks
    }
}

impl LiveExecutor<'_> {
    async fn with_writer<T>(
        &self,
        task: &TaskId,
        attempt: u32,
        request: &Request,
        call: impl AsyncFn(&Writer<'_>) -> Result<T>,
    ) -> Result<T> {
        let report = |activity: Activity<'_>| self.reader.report(task, request, activity);
        let writer = Writer {
            reader: self.reader.context(task, request, &report)?,
            permit: &self.permit,
            job: JobId::new(&self.run, task, attempt),
            task: job::task_name(task),
            private_dir: &self.private_dir,
            snapshot_dir: &self.snapshot_dir,
        };
        if writer.host.is_none() {
            self.locks.note_change(&self.permit, &writer.job).await;
        }
        let is_repeat = Cell::new(false);
        let attempt = async || {
            // Somebody may have taken over while the link was down. That ends the tries, with the outcome unknown.
            if is_repeat.replace(true)
                && let Err(fault) = self.locks.confirm(task.host.as_deref()).await
            {
                let is_lost = fault.kind == FaultKind::Failed;
                let halt = fault.kind(FaultKind::LinkLost);
                return if is_lost { Ok(Err(halt)) } else { Err(halt) };
            }
            call(&writer).await.map(Ok)
        };
        self.reader
            .with_reconnect(task, scope_of(request).needs_cluster(), attempt)
            .await?
            .map_err(|fault| request.mask(fault))
    }

    fn lock_task() -> TaskId {
        TaskId { step: "lock".to_owned(), ..TaskId::default() }
    }
}

impl Inspect for LiveExecutor<'_> {
    async fn reach(&self, task: &TaskId, request: &Request) -> Result<()> {
        self.reader.reach(task, request).await
    }

    async fn read(&self, task: &TaskId, request: &Request) -> Result<Output> {
        self.reader.read(task, request).await
    }

    async fn inspect(&self, task: &TaskId, request: &Request) -> Result<Finding> {
        self.reader.inspect(task, request).await
    }

    fn say(&self, task: &TaskId, text: &str) {
        self.reader.say(task, text);
    }

    fn forks(&self) -> usize {
        self.reader.forks
    }
}

impl Execute for LiveExecutor<'_> {
    async fn lock(&self, hosts: &[String]) -> Result<()> {
        self.reader
            .with_reconnect(&Self::lock_task(), false, async || {
                self.locks.take(&self.permit, hosts, &self.reader.cluster).await
            })
            .await
    }

    async fn confirm_locks(&self, host: Option<&str>) -> Result<()> {
        self.reader.with_reconnect(&Self::lock_task(), false, async || self.locks.confirm(host).await).await
    }

    async fn unlock(&self, hosts: &[String], closing: Closing) {
        self.locks.release_lease(&self.permit, &self.reader.cluster).await;
        let release = async || match self.locks.release(&self.permit, hosts, closing).await {
            left if left.is_empty() => Ok(()),
            left => Err(Fault::new(format!("{} could not be unlocked", text::list(&left))).kind(FaultKind::LinkLost)),
        };
        if let Err(fault) = self.reader.with_reconnect(&Self::lock_task(), false, release).await {
            self.say(
                &Self::lock_task(),
                &format!("{fault}; when the connection is back, run `runbook abandon {}`", self.run),
            );
        }
    }

    async fn apply(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output> {
        let applied = self.with_writer(task, attempt, &intent.request, async |cx| {
            match catalogue::find(&intent.request.action).and_then(|entry| entry.apply) {
                Some(apply) => apply(require_complete(cx)?, &intent.memo).await,
                None if intent.request.action == RUN => command::change(cx).await,
                None => Err(Fault::unknown("action", &intent.request.action, catalogue::names())),
            }
        });
        // An action that changes nothing has no job, and its run may hold no lock whose release would clean up.
        let may_have_job = catalogue::find(&intent.request.action).is_some_and(|entry| entry.effect.changes());
        match applied.await {
            // An action that is repeated may fail on the way to its command, which is still running from before.
            Err(fault) if fault.kind == FaultKind::Failed && may_have_job => {
                match self.settle(task, attempt, intent).await {
                    Err(unknown) if unknown.kind == FaultKind::LinkLost => Err(fault.kind(FaultKind::LinkLost)),
                    _ => Err(fault),
                }
            }
            applied => applied,
        }
    }

    async fn settle(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Settlement> {
        self.with_writer(task, attempt, &intent.request, async |cx| {
            let Some(host) = &cx.host else { return Ok(Settlement::Stopped) };
            host.reach_shell(cx.root).await?;
            match host
                .settle_job(
                    cx.permit,
                    &cx.job,
                    &Command { root: cx.root, timeout: intent.request.timeout, ..Command::default() },
                )
                .await
            {
                Err(fault) if fault.kind != FaultKind::Failed => Err(fault),
                Ok(None) if intent.request.action == RUN => Ok(Settlement::NeverStarted),
                Ok(Some(exit)) if intent.request.action == RUN => Ok(Settlement::Ended(command::output(exit))),
                _ => Ok(Settlement::Stopped),
            }
        })
        .await
    }

    async fn undo(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output> {
        if let Some(undo) = &intent.undo {
            return self.with_writer(task, attempt, undo, async |cx| command::undo(require_complete(cx)?).await).await;
        }
        let undo = entry_of(&intent.request)?.undo.ok_or_else(|| no_undo(&intent.request))?;
        // The step's time limit was set for the way forward.
        let request = Request { timeout: None, ..intent.request.clone() };
        self.with_writer(task, attempt, &request, async |cx| undo(require_complete(cx)?, &intent.memo).await).await
    }

    async fn verify_undo(&self, task: &TaskId, attempt: u32, undone: &Unverified) -> Result<Output> {
        let Intent { request, memo, .. } = &undone.intent;
        let verify = entry_of(request)?.verify_undo.ok_or_else(|| no_undo(request))?;
        let request = Request { timeout: None, ..request.clone() };
        self.with_writer(task, attempt, &request, async |cx| verify(cx, memo, undone.host_changed_since).await).await
    }

    async fn ask_to_continue(&self, message: &str) -> bool {
        (self.ask)(message.to_owned()).await
    }
}
