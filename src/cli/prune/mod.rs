//! `runbook prune`

mod candidate;

use std::collections::BTreeSet;

use clap::Args;
use serde_json::json;

use super::connection::ConnectionArgs;
use super::exit::{Exit, Failure, Outcome};
use super::history::PastRun;
use super::inventories::Inventories;
use super::options::{Globals, OutputArgs};
use super::{prompt, session};
use crate::decide::prune::{Allowed, Reason, reasons_to_keep};
use crate::journal::run_directory::RunDirectory;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::report::{faults, terminal};
use candidate::{Candidate, Clusters};

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.help("The inventory, if the hosts' addresses have changed [default: each run's own copy]")))]
pub struct Arguments {
    /// The runs to delete [default: all that are old enough]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Delete the runs that ended longer ago than this, such as 90d or 12h
    #[arg(long, value_name = "DURATION", default_value = "30d", conflicts_with = "runs")]
    older_than: humantime::Duration,
    /// Also delete the etcd data that the named runs have set aside, and the latest snapshot
    #[arg(long, requires = "runs", conflicts_with = "older_than")]
    etcd_data: bool,
    /// Delete a run even if a host is unreachable, and leave its files on that host
    #[arg(long)]
    ignore_unreachable: bool,
    /// Only show what would be deleted
    #[arg(short = 'C', long, visible_alias = "check")]
    dry_run: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    inventories: Inventories,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

/// A run that stays although it was named or is old enough.
struct Kept {
    run: String,
    reasons: Vec<Reason>,
}

pub async fn run(arguments: Arguments, globals: &Globals) -> Outcome {
    let all = RunDirectory::all(&globals.state_dir())?;
    let latest_snapshots = with_latest_snapshot(&all);
    let allowed = Allowed { etcd_data: arguments.etcd_data, unreachable: arguments.ignore_unreachable };
    let mut clusters = Clusters::new(&arguments.inventories, &arguments.connection);
    let mut to_delete = Vec::new();
    let mut kept = Vec::new();
    for run_dir in arguments.chosen(all, globals)? {
        let has_latest_snapshot = latest_snapshots.contains(&run_dir.id);
        let candidate = match clusters.inspect(run_dir.clone(), has_latest_snapshot).await {
            Ok(candidate) => candidate,
            Err(failure) if arguments.skips_after(&failure) => {
                warn_that_it_is_kept(&run_dir, failure.fault);
                continue;
            }
            Err(failure) => return Err(failure),
        };
        match reasons_to_keep(&candidate.remains, allowed) {
            reasons if reasons.is_empty() => to_delete.push(candidate),
            reasons => kept.push(Kept { run: run_dir.id, reasons }),
        }
    }

    arguments.show(&to_delete, &kept, globals);
    if !arguments.runs.is_empty() && !kept.is_empty() {
        return Err(Failure::refused(Fault::new("a named run is kept, so nothing was deleted")));
    }
    if arguments.dry_run || to_delete.is_empty() {
        return Ok(Exit::Done);
    }
    let count = text::count(to_delete.len(), "run");
    let question = format!("Delete {count}? A deleted run has no audit log and cannot be rolled back.");
    prompt::confirm(&question, arguments.yes).map_err(Failure::refused)?;
    for candidate in &to_delete {
        let stopped = |fault: Fault| Failure {
            exit: Exit::Stopped,
            fault: fault.within(format!("run {}", candidate.run_dir.id)).hint("fix that, and prune again"),
        };
        candidate.delete(&session::permit()).await.map_err(stopped)?;
    }
    terminal::err(&format!("Deleted {count}.\n"));
    Ok(Exit::Done)
}

/// For each inventory, the last run that has saved a snapshot.
fn with_latest_snapshot(all: &[RunDirectory]) -> BTreeSet<String> {
    let mut inventories = BTreeSet::new();
    let saved = all.iter().rev().filter(|run_dir| run_dir.has_snapshot());
    let inventory = |run_dir: &RunDirectory| run_dir.start().map(|start| (start.session.directory, start.inventory));
    saved.filter(|run_dir| inventories.insert(inventory(run_dir))).map(|run_dir| run_dir.id.clone()).collect()
}

impl Arguments {
    /// Only finished runs. Naming another is an error.
    fn chosen(&self, mut all: Vec<RunDirectory>, globals: &Globals) -> Outcome<Vec<RunDirectory>> {
        if self.runs.is_empty() {
            let now = jiff::Timestamp::now();
            let is_old =
                |ended: jiff::Timestamp| now.duration_since(ended).as_secs_f64() >= self.older_than.as_secs_f64();
            all.retain(|run_dir| match PastRun::read(run_dir.clone()).and_then(require_intact) {
                Ok(past) => past.ended().is_some_and(is_old),
                Err(fault) => {
                    warn_that_it_is_kept(run_dir, fault);
                    false
                }
            });
            return Ok(all);
        }
        for name in &self.runs {
            let past = require_intact(PastRun::find(globals, Some(name))?).map_err(Failure::refused)?;
            require_finished(&past, globals).map_err(Failure::refused)?;
        }
        all.retain(|run_dir| self.runs.contains(&run_dir.id));
        Ok(all)
    }

    /// One run that cannot be checked does not stop the others, unless it was named or a flag is wrong.
    fn skips_after(&self, failure: &Failure) -> bool {
        self.runs.is_empty() && !(self.inventories.is_given() && failure.exit == Exit::BadInput)
    }

    /// What to do about a run that is kept.
    fn next_step(&self, Kept { run, reasons }: &Kept, globals: &Globals) -> String {
        let command = |verb, flags: BTreeSet<&str>| {
            let words = [globals.command_for(verb, run)].into_iter().chain(self.inventories.as_flags());
            Vec::from_iter(words.chain(flags.into_iter().map(str::to_owned))).join(" ")
        };
        let Some(mut flags) = reasons.iter().map(|reason| reason.flag).collect::<Option<BTreeSet<_>>>() else {
            return format!("To release its locks: {}", command("abandon", BTreeSet::new()));
        };
        flags.extend(self.etcd_data.then_some("--etcd-data"));
        flags.extend(self.ignore_unreachable.then_some("--ignore-unreachable"));
        format!("To delete it anyway: {}", command("prune", flags))
    }

    fn show(&self, to_delete: &[Candidate], kept: &[Kept], globals: &Globals) {
        if self.output.is_json() {
            let to_delete = to_delete.iter().map(|it| {
                json!({"run": it.run_dir.id, "on_hosts": it.remains.leftovers, "unreachable": it.remains.unreachable})
            });
            let reasons = |it: &Kept| Vec::from_iter(it.reasons.iter().map(|reason| reason.text.clone()));
            let kept = kept.iter().map(|it| json!({"run": it.run, "reasons": reasons(it)}));
            return terminal::json(&json!({"delete": Vec::from_iter(to_delete), "keep": Vec::from_iter(kept)}), true);
        }
        if to_delete.is_empty() && kept.is_empty() {
            terminal::out("Nothing to do: no finished run is old enough.\n");
        }
        to_delete.iter().for_each(|candidate| terminal::out(&candidate.description()));
        for it in kept {
            let reasons = text::join(&Vec::from_iter(it.reasons.iter().map(|reason| &reason.text)), "; ");
            terminal::out(&format!("Keep {}: {reasons}.\n  {}\n", it.run, self.next_step(it, globals)));
        }
    }
}

fn warn_that_it_is_kept(run_dir: &RunDirectory, fault: Fault) {
    terminal::err(&faults("warning", &fault.within(format!("run {} is kept", run_dir.id))));
}

/// Only a whole journal tells whether the run has ended, and on which hosts it has left files.
fn require_intact(past: PastRun) -> Result<PastRun> {
    if !past.is_damaged() {
        return Ok(past);
    }
    let RunDirectory { id, path } = &past.run_dir;
    let directories = [path.clone(), past.run_dir.snapshots()].into_iter().filter(|path| path.exists());
    let directories = text::list(&Vec::from_iter(directories.map(|path| path.display().to_string())));
    Err(Fault::new(format!("the journal of run {id} is damaged, so what it has left on the hosts is unknown")).hint(
        format!(
            "if you no longer need the run, delete {directories} by hand, and aside/{id} and backups/{id} on its hosts"
        ),
    ))
}

fn require_finished(past: &PastRun, globals: &Globals) -> Result<()> {
    let run = &past.run_dir.id;
    past.ended().map(drop).ok_or_else(|| {
        let hint = format!("resume it or roll it back, or end it with: {}", globals.command_for("abandon", run));
        Fault::new(format!("run {run} is unfinished")).hint(hint)
    })
}
