//! What `apply`, `resume` and `rollback` share: connections, signals, the display of events and the closing summary.

use std::sync::Arc;

use futures::FutureExt;
use tokio::signal::unix::{SignalKind, signal};

use super::connection::{Access, ConnectionArgs};
use super::exit::Exit;
use super::inventories::Inventories;
use super::options::{Globals, OutputArgs};
use super::prompt;
use crate::cluster::Cluster;
use crate::cluster::collect::overview;
use crate::decide::overview::Overview;
use crate::engine::interrupt::Interrupt;
use crate::engine::live::{LiveExecutor, LiveReader};
use crate::engine::lock::{Api, Holder, Locks, Purpose};
use crate::engine::params::{self, Params};
use crate::engine::run::Ending;
use crate::engine::{self, advice};
use crate::inventory::Inventory;
use crate::journal::chain::Record;
use crate::journal::event::{Outcome, Session};
use crate::journal::run_directory::RunDirectory;
use crate::journal::state::RunState;
use crate::journal::store::FileJournal;
use crate::model::digest::{random_word, sha256};
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::request::Request;
use crate::model::secrets::FreeText;
use crate::model::shell::quote;
use crate::model::{text, to_value};
use crate::report::advice::with_flags;
use crate::report::ending::{self, Summary};
use crate::report::progress::Progress;
use crate::report::{terminal, wrapped_faults};
use crate::spec::Runbook;
use crate::spec::library::Sources;
use crate::transport::Permit;
use crate::transport::local::Workspace;

pub struct Connected {
    pub reader: LiveReader,
    pub locks: Locks,
    pub progress: Arc<Progress>,
    connection: ConnectionArgs,
}

/// For a command whose changes the operator has confirmed.
pub fn permit() -> Permit {
    Permit::grant()
}

/// Who runs this command and where, for the journal.
pub fn details(answers: Vec<String>, overrides: Vec<String>) -> Session {
    let account = whoami::username().unwrap_or_default();
    Session {
        operator: std::env::var("SUDO_USER")
            .ok()
            .filter(|person| *person != account)
            .map_or(account.clone(), |person| format!("{person} (as {account})")),
        machine: whoami::hostname().unwrap_or_default(),
        directory: std::env::current_dir().unwrap_or_default().display().to_string(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        answers,
        overrides,
    }
}

/// What a command works with, once its files are read and its parameters are bound.
pub struct Setup<'a> {
    pub runbook: &'a Arc<Runbook>,
    pub sources: &'a Sources,
    pub inventory: &'a Arc<Inventory>,
    pub params: &'a Params,
    /// A run that an earlier release has started has none, and no local steps either.
    pub workspace: Option<&'a Workspace>,
}

/// Shows each record once it is written.
pub fn event_sink(progress: Arc<Progress>, output: OutputArgs) -> Box<dyn Fn(&Record) + Send> {
    Box::new(move |record| {
        if output.is_json() {
            progress.suspend(|| terminal::json(&to_value(record), false));
        }
        progress.show(record);
    })
}

impl Connected {
    /// Nothing is connected to until it is first used. A plan has no `run`, which is an id and a directory.
    pub fn new(
        setup: &Setup<'_>,
        access: &Access,
        run: Option<(&str, &RunDirectory)>,
        purpose: Purpose,
        progress: Arc<Progress>,
    ) -> Result<Self> {
        let Setup { runbook, inventory, params, .. } = *setup;
        let fleet = access.connection.fleet(inventory, setup.workspace)?;
        let Session { operator, machine, .. } = details(Vec::new(), Vec::new());
        let me = Holder {
            run: run.map_or("", |(id, _)| id).to_owned(),
            folder: sha256(format!("{machine} {:?}", run.map(|(_, run_dir)| &run_dir.path))),
            runbook: runbook.name.clone(),
            operator,
            machine,
            session: random_word(16),
            ..Holder::default()
        };
        let listener = progress.clone();
        let mut cluster = Cluster::new(fleet.clone(), params::targets(runbook, params));
        cluster.fenced = params::fenced(params);
        cluster.fenced.retain(|host| cluster.fleet.inventory.hosts.contains_key(host.as_str()));
        let reader = LiveReader {
            cluster,
            reconnect_for: access.reconnect_for.0,
            forks: access.connection.forks.map_or(usize::MAX, Into::into),
            interrupt: Interrupt::default(),
            report: Box::new(move |task, activity| listener.report(task, activity)),
            shows_output: progress.view.verbose,
        };
        let locks = Locks::new(fleet, me, access.take_over.clone(), engine::needs_root(runbook), purpose);
        Ok(Self { reader, locks, progress, connection: access.connection.clone() })
    }

    /// The cluster as it is, if the runbook has to do with one.
    pub async fn overview(&self, runbook: &Runbook) -> Option<(Overview, Vec<Fault>)> {
        if !engine::needs_cluster(runbook) {
            return None;
        }
        let (overview, faults) = overview::read(&self.reader.cluster).await;
        let has_answered = overview.version.is_some() || overview.hosts.values().any(|host| host.node.is_some());
        self.locks.api.set(if has_answered { Api::Up } else { Api::Down });
        Some((overview, faults))
    }

    /// The means to change things. From here on a signal asks to stop; it no longer kills.
    pub fn executor<'a>(&'a self, run_dir: &RunDirectory, globals: &Globals) -> LiveExecutor<'a> {
        self.watch_signals(format!(
            "To resume:    {}\nTo roll back: {}\n",
            globals.command_for("resume", &run_dir.id),
            globals.command_for("rollback", &run_dir.id)
        ));
        self.reader.cluster.run_started.get_or_init(|| run_dir.started().unwrap_or_else(jiff::Timestamp::now));
        LiveExecutor {
            reader: &self.reader,
            permit: permit(),
            locks: &self.locks,
            run: run_dir.id.clone(),
            private_dir: run_dir.private(),
            snapshot_dir: run_dir.snapshots(),
            ask: &|message| {
                tokio::task::spawn_blocking(move || prompt::agrees(&format!("{message}\nContinue?")))
                    .map(|answer| answer.unwrap_or(false))
                    .boxed_local()
            },
        }
    }

    fn watch_signals(&self, next_steps: String) {
        // A closed terminal is only ever a first request: the run should still reach its safe point.
        for (kind, can_force) in
            [(SignalKind::interrupt(), true), (SignalKind::terminate(), true), (SignalKind::hangup(), false)]
        {
            let Ok(mut signals) = signal(kind) else { continue };
            let interrupt = self.reader.interrupt.clone();
            let progress = self.progress.clone();
            let next_steps = next_steps.clone();
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    if interrupt.is_raised() && can_force {
                        progress.clear();
                        let running = Some(text::list(&progress.in_flight()))
                            .filter(|names| !names.is_empty())
                            .unwrap_or("nothing".to_owned());
                        terminal::err(&format!(
                            "\nStopped immediately. May still be running: {running}.\n{next_steps}"
                        ));
                        std::process::exit(Exit::Stopped as i32);
                    }
                    interrupt.raise();
                    progress.suspend(|| {
                        terminal::err("\nStopping at the next safe point. Interrupt again to exit immediately.\n")
                    });
                }
            });
        }
    }

    /// Tells how the run ended. `rolled_back` is the exit code for a whole rollback, which depends on who asked for it.
    pub async fn conclude(
        &self,
        setup: &Setup<'_>,
        ending: Ending,
        journal: &FileJournal,
        globals: &Globals,
        output: OutputArgs,
        rolled_back: Exit,
    ) -> Exit {
        self.progress.clear();
        let run_dir = journal.run_dir();
        let was_asked_for = ending.state.is_paused() || self.reader.interrupt.is_raised();
        let flags = self.flags(setup);
        if let Some(mut fault) = ending.fault.clone() {
            fault.rewrite(&|text| with_flags(text, &flags));
            let label = if was_asked_for { "stopped" } else { "error" };
            terminal::err(&format!("\n{}", wrapped_faults(label, &fault, terminal::err_width())));
        }
        let records = run_dir.chain().map(|chain| chain.records).unwrap_or_default();
        let width = if output.is_json() { terminal::err_width() } else { terminal::out_width() };
        let summary = Summary {
            outcome: ending.outcome,
            state: &ending.state,
            millis: ending::working_millis(&records),
            commands: &|verb| globals.command_for(verb, &run_dir.id),
            width,
        };
        let mut summary = with_flags(&summary.text(), &flags);
        match (ending.outcome, self.advice_if_abandoned(setup, &ending.state, globals)) {
            (Outcome::Stopped | Outcome::PartlyRolledBack, Some(advice)) if ending.state.is_unfinished() => {
                summary += &width.fill("After abandoning it: ", "", &advice);
            }
            (Outcome::Abandoned, Some(advice)) => summary += &width.hang("", &advice),
            _ => {}
        }
        // With a kubeconfig as the way in, etcd is out of sight.
        let sees_etcd = ending.state.start.cluster.as_object().is_some_and(|cluster| !cluster.contains_key("server"));
        if ending.outcome == Outcome::Stopped && sees_etcd {
            summary += &self.quorum().await;
        }
        if !journal.head().is_empty() {
            summary += &format!("Audit log head: {}\n", journal.head());
        }
        terminal::err("\n");
        if output.is_json() {
            terminal::err(&summary)
        } else {
            terminal::out(&summary)
        }
        match ending.outcome {
            Outcome::Succeeded | Outcome::Abandoned => Exit::Done,
            Outcome::RolledBack | Outcome::PartlyRolledBack => rolled_back,
            Outcome::Refused => Exit::Refused,
            Outcome::Stopped => Exit::Stopped,
        }
    }

    /// The flags that another command needs to reach the same cluster.
    pub fn flags(&self, setup: &Setup<'_>) -> String {
        self.connection.as_flags(&Inventories::of(setup.inventory))
    }

    fn advice_if_abandoned(&self, setup: &Setup<'_>, state: &RunState, globals: &Globals) -> Option<String> {
        let file = setup.sources.0.keys().next().map_or("", String::as_str);
        let flags = self.flags(setup);
        let apply_again = format!("{} {flags}", globals.command_for("apply", &quote(file)));
        advice::if_abandoned(setup.runbook, setup.params, state, apply_again.trim_end())
    }

    async fn quorum(&self) -> String {
        use crate::engine::world::Inspect;
        let request = Request {
            action: "etcd.quorum".to_owned(),
            timeout: Some(HumanDuration::seconds(0)),
            ..Default::default()
        };
        match tokio::time::timeout(std::time::Duration::from_secs(4), self.reader.read(&Default::default(), &request))
            .await
        {
            Ok(Ok(quorum)) => format!("{}.\n", quorum.summary),
            Ok(Err(fault)) => format!("{}.\n", fault.message),
            Err(_) => "etcd is not responding.\n".to_owned(),
        }
    }
}
