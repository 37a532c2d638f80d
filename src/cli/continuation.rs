//! Takes up an earlier run, for `resume` and `rollback`.

use std::sync::Arc;

use clap::Args;
use indexmap::IndexSet;

use super::connection::Access;
use super::exit::{Exit, Failure, Outcome};
use super::history::PastRun;
use super::inventories::Inventories;
use super::options::{Globals, OutputArgs};
use super::parameters::Parameters;
use super::session::{self, Connected};
use super::stored_run::StoredRun;
use super::{prompt, ssh_prompts};
use crate::decide::overview::{CLUSTER_ID, NEW_CA, Overview};
use crate::engine::continuation::{self, LaterWork};
use crate::engine::lock::Purpose;
use crate::engine::params::Params;
use crate::engine::run::{Opening, Runner};
use crate::engine::{Frame, localhost};
use crate::journal::event::{self, Continuation, Event};
use crate::journal::state::RunState;
use crate::journal::store::FileJournal;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::report::progress::Progress;
use crate::report::{ending, terminal};

/// What every command takes that works on an earlier run.
#[derive(Args)]
#[command(mut_arg("inventory", |it| it.help("Where to read the inventory's secrets from [default: where the run read them]")))]
pub struct ContinuationArgs {
    /// The run [default: the latest unfinished one]
    pub run: Option<String>,
    #[command(flatten)]
    pub inventories: Inventories,
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub access: Access,
}

/// What the operator has decided since the run stopped.
#[derive(Args)]
pub struct Decisions {
    #[command(flatten)]
    parameters: Parameters,
    /// A step that you have done by hand; in a rollback, one that you have undone by hand
    #[arg(long, value_name = "STEP")]
    skip: Vec<String>,
    /// A step whose command is not running, and is safe to run again or to undo
    #[arg(long, value_name = "STEP")]
    retry: Vec<String>,
    /// Undo a change even if that overwrites later changes
    #[arg(long)]
    overwrite: bool,
    /// Continue even if a secret differs from the one that the run has used
    #[arg(long)]
    accept_changed_secrets: bool,
}

impl ContinuationArgs {
    pub fn find(&self, globals: &Globals) -> Result<Option<PastRun>> {
        match &self.run {
            Some(name) => PastRun::find(globals, Some(name)).map(Some),
            None => PastRun::latest_unfinished(globals),
        }
    }

    /// Prints a result, unless standard output is kept for events.
    pub fn print(&self, text: &str) -> Exit {
        if self.output.is_json() {
            terminal::err(text)
        } else {
            terminal::out(text)
        }
        Exit::Done
    }
}

impl Decisions {
    fn events(&self, state: &RunState, rolls_back: bool) -> Result<Vec<Event>> {
        let skip = |name: &String| {
            if rolls_back {
                state.step_to_undo(name).map(|step| Event::UndoSkipped { step })
            } else {
                state.unfinished_step(name).map(|step| Event::StepSkipped { step })
            }
        };
        let retry = |name: &String| state.unfinished_step(name).map(|step| Event::StepRetried { step });
        self.retry.iter().map(retry).chain(self.skip.iter().map(skip)).collect()
    }

    fn overrides(&self) -> impl Iterator<Item = String> {
        let flags = [("--overwrite", self.overwrite), ("--accept-changed-secrets", self.accept_changed_secrets)];
        flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned())
    }
}

/// A run whose journal is open, and has not been written to yet.
pub struct ContinuedRun<'a> {
    common: &'a ContinuationArgs,
    decisions: &'a Decisions,
    command: Continuation,
    /// `resume` does too, if it finds a rollback under way.
    rolls_back: bool,
    stored: StoredRun,
    params: Params,
    journal: FileJournal,
    state: RunState,
    events: Vec<Event>,
    /// The state once the operator's decisions are recorded.
    pub decided: RunState,
    connected: Connected,
}

impl<'a> ContinuedRun<'a> {
    pub fn open(
        common: &'a ContinuationArgs,
        decisions: &'a Decisions,
        past: &PastRun,
        command: Continuation,
        globals: &Globals,
    ) -> Outcome<Self> {
        let stored = StoredRun::open(past, &common.inventories)?;
        let progress = Arc::new(Progress::new(globals.is_verbose()));
        progress.follow(&past.state.start.plan);
        let typed = stored.with_secrets(decisions.parameters.read(&stored.runbook, &stored.inventory.local.vault)?)?;
        let event_sink = session::event_sink(progress.clone(), common.output);
        let mut journal = FileJournal::open(&past.run_dir, event_sink).map_err(Failure::refused)?;
        let params = stored.bind(&past.state, &typed)?;
        let events = journal.events(&|source| stored.secret(source, &params));
        let state = events.and_then(|events| RunState::replay(&events)).map_err(Failure::refused)?;
        let changed = journal.changed_secrets().iter().filter(|_| !decisions.accept_changed_secrets).map(|source| {
            Fault::new(format!("{source} is not the one that the run has used"))
                .hint("give the original; if it was changed on purpose, add --accept-changed-secrets")
        });
        Fault::all(changed)?;

        // Only now are the parameters at hand that an earlier `resume` has changed, and that look like secrets.
        let params = stored.bind(&state, &typed)?;
        let rolls_back = command == Continuation::Rollback || state.is_rolling_back();
        let mut events = decisions.events(&state, rolls_back)?;
        let changed = stored.changed_params(&state, &params)?;
        if !changed.is_empty() {
            events.push(Event::ParamsChanged { params: changed });
        }
        let mut decided = state.clone();
        events.iter().try_for_each(|event| decided.apply(event))?;

        let access = common.access.after(&stored.inputs.login);
        let run = Some((state.start.run.as_str(), &past.run_dir));
        let connected = Connected::new(&stored.setup(&params), &access, run, Purpose::Continue, progress)?;
        Ok(Self { common, decisions, command, rolls_back, stored, params, journal, state, events, decided, connected })
    }

    fn hosts(&self) -> Vec<String> {
        let hosts: IndexSet<&String> = self.state.start.hosts_to_lock.iter().chain(&self.state.locked_hosts).collect();
        hosts.into_iter().cloned().collect()
    }

    /// Looks at the world before the journal is trusted. Gives what a rollback would overwrite.
    pub async fn inspect(&self) -> Result<Vec<LaterWork>> {
        let Connected { reader, locks, progress, .. } = &self.connected;
        if let Some(workspace) = &self.stored.inputs.workspace {
            localhost::require_same_machine(workspace, &self.stored.inventory, &self.decided, self.rolls_back)?;
        }
        let inspect = async || {
            let hosts = self.hosts();
            self.require_same_cluster(&hosts).await?;
            locks.check_free(&hosts, &reader.cluster).await?;
            if self.state.holds_locks {
                locks.check_still_ours(&hosts).await?;
            }
            let traces = locks.traces(&hosts).await;
            continuation::require_current(&self.state, &traces)?;
            continuation::require_records(reader, &self.decided).await?;
            Ok(continuation::later_work(reader, &self.decided, &traces).await)
        };
        ssh_prompts::retry_with_answers(&reader.cluster, progress, inspect).await
    }

    async fn require_same_cluster(&self, hosts: &[String]) -> Result<()> {
        let cluster = &self.connected.reader.cluster;
        let state = &self.state;
        let started_on: Overview = serde_json::from_value(state.start.cluster.clone()).unwrap_or_default();
        cluster.include(started_on.control_planes.clone());
        if let Some((now, faults)) = self.connected.overview(&self.stored.runbook).await {
            let outputs = state.tasks().filter_map(|(_, task)| task.result.as_ref()).map(|it| &it.output().fields);
            let journalled: Vec<&str> = outputs
                .flat_map(|fields| [CLUSTER_ID, NEW_CA].map(|name| fields.get(name)?.as_str()))
                .flatten()
                .collect();
            Fault::all(faults.into_iter().chain(now.is_same_cluster(&started_on, &journalled).err()))?;
        }
        let reach = async |host: &String| cluster.fleet.host(&HostName::new(host))?.reach_shell(false).await;
        let remote = hosts.iter().filter(|host| !cluster.fleet.inventory.is_local(host));
        let reached = futures::future::join_all(remote.map(reach)).await;
        // With no way in at all, every step would fail and set off a rollback that cannot work either.
        if reached.iter().all(|result| result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unreachable)) {
            Fault::all(reached.into_iter().filter_map(Result::err))?;
        }
        Ok(())
    }

    /// An irreversible command that has failed runs again only if the operator has named it, or has changed a
    /// parameter.
    fn require_explicit_retry(&self) -> Result<()> {
        let is_explicit = |step: &String| {
            self.events.iter().any(|event| match event {
                Event::StepRetried { step: named } => named == step,
                other => matches!(other, Event::ParamsChanged { .. }),
            })
        };
        let goes_forward = !self.rolls_back && self.decided.failure.is_none() && self.decided.unwinding.is_none();
        let steps = self.decided.steps_to_retry().into_iter().filter(|step| goes_forward && !is_explicit(step));
        Fault::all(steps.map(|step| {
            Fault::new(format!("`{step}` is irreversible and has failed, so it may be half done")).hint(format!(
                "check the host; then add --retry {0} to run it again, or --skip {0} if you have finished it by hand",
                quote(&step)
            ))
        }))
    }

    /// Shows what will be done, and gives the operator's answer.
    fn confirm(&self, later_work: &[LaterWork]) -> Result<String> {
        let (preview, question) = match self.command {
            Continuation::Rollback => (ending::rollback_plan(&self.decided), "Roll back?"),
            _ => (ending::resume_plan(&self.decided), "Resume?"),
        };
        let decided = self.events.iter().filter_map(crate::report::audit::entry);
        let decided: String =
            decided.map(|it| format!("{} {}", it.headline, it.details).trim_end().to_owned() + "\n").collect();
        let warning = if self.rolls_back { ending::later_work(later_work) } else { String::new() };
        self.common.print(&(preview + &decided + &warning));
        if !warning.is_empty() && self.common.yes && !self.decisions.overwrite {
            return Err(Fault::new("the rollback would overwrite later work; nothing was changed")
                .hint("add --overwrite if you intend that, or --skip STEP to leave one step's work as it is"));
        }
        prompt::confirm(question, self.common.yes)
    }

    pub async fn run(mut self, globals: &Globals) -> Outcome {
        self.require_explicit_retry().map_err(Failure::refused)?;
        let later_work = self.inspect().await.map_err(Failure::refused)?;
        let answer = self.confirm(&later_work).map_err(Failure::refused)?;
        // The question may have stood for hours.
        if !self.common.yes && self.inspect().await.map_err(Failure::refused)? != later_work {
            return Err(Failure::refused(
                Fault::new("the hosts have changed since the question was asked").hint("try again"),
            ));
        }

        let common = self.common;
        let connected = &self.connected;
        let mut overrides =
            [common.access.overrides(), connected.reader.cluster.fleet.ssh.newly_trusted_keys()].concat();
        overrides.extend(self.decisions.overrides());
        let event = Event::RunContinued { command: self.command, session: session::details(vec![answer], overrides) };
        let opening = Opening {
            forbids_undoing: !later_work.is_empty() && !self.rolls_back && !self.decisions.overwrite,
            decisions: self.events.clone(),
            ..Opening::new(event, self.hosts(), common.access.take_over.clone())
        };
        let setup = self.stored.setup(&self.params);
        let frame =
            Frame::root(setup.runbook.clone(), setup.inventory.clone(), self.params.clone(), &self.state.start.cluster);
        let executor = connected.executor(self.journal.run_dir(), globals);
        let runner = Runner::new(&executor, &mut self.journal, self.state, connected.reader.interrupt.clone());
        let (ending, rolled_back) = match self.command {
            Continuation::Rollback => (runner.roll_back(opening).await, Exit::Done),
            _ => {
                let ending = runner.proceed(opening, &frame).await;
                let is_whole = ending.outcome == event::Outcome::RolledBack;
                (ending, if is_whole { Exit::RolledBackOrFound } else { Exit::Stopped })
            }
        };
        Ok(connected.conclude(&setup, ending, &self.journal, globals, common.output, rolled_back).await)
    }
}
