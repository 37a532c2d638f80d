//! What must hold before a stopped run goes on: its journal agrees with its hosts, and its parameters may change.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::check;
use super::live::LiveReader;
use super::lock::traces::HostRecords;
use super::world::Inspect;
use crate::actions::catalogue;
use crate::journal::event::Unwind;
use crate::journal::state::RunState;
use crate::model::fault::{FENCED, Fault, Result};
use crate::model::name::HostName;
use crate::model::request::{Request, TaskId};
use crate::model::shell::quote;
use crate::model::text;
use crate::model::work::{Diff, Finding};
use crate::spec::params::Kind;
use crate::spec::{Body, RUN, Runbook, Step};
use crate::transport::job::task_name;

/// Fails if a host knows of work of this run that the journal lacks.
pub fn require_current(state: &RunState, traces: &[(&String, HostRecords)]) -> Result<()> {
    let run = &state.start.run;
    // The check after an undo is journalled only when it has ended.
    let last_attempt =
        |(task, attempt): (&TaskId, &u32)| (task_name(task), attempt + u32::from(state.unverified.contains_key(task)));
    let attempts: HashMap<String, u32> = state.attempts.iter().map(last_attempt).collect();
    let is_known = |job: &String| {
        job.rsplit_once('-').is_some_and(|(task, attempt)| attempt.parse().ok() <= attempts.get(task).copied())
    };
    let is_ahead = |traces: &HostRecords| {
        !traces.jobs.iter().flatten().all(is_known)
            || traces.history.iter().any(|(ended, closing)| ended == run && closing.records > state.records)
    };
    let Some((host, _)) = traces.iter().find(|(_, traces)| is_ahead(traces)) else { return Ok(()) };
    Err(Fault::new(format!(
        "this directory of run {run} is out of date: {host} has records of work that is not in the journal"
    ))
    .hint(format!("use the directory that the run last used; if that is lost, run `runbook abandon {run}`")))
}

/// Fails if a command was started and its host has no record of the run, since the command would then run twice.
pub async fn require_records(reader: &LiveReader, state: &RunState) -> Result<()> {
    let in_doubt = state.changes().filter(|(_, task, intent)| task.is_in_doubt() && intent.request.action == RUN);
    let check = async |(task, request): (&TaskId, &Request)| {
        let host = reader.cluster.fleet.step_host(&HostName::new(task.host.as_ref()?)).ok()?;
        let traces =
            HostRecords::read(&host, &state.start.run, request.sudo.unwrap_or(host.sudo_by_default())).await.ok()?;
        let step = quote(&task.step);
        let fault = Fault::new(format!("{task} was started, and that host has no record of it for this user"));
        traces.jobs.is_none().then(|| {
            fault.hint(format!(
                "log in as the user who started the run, with -u; or check on the host that the command is not \
                 running, then add --skip {step} if you have dealt with it, or --retry {step} to count it as failed"
            ))
        })
    };
    let checks = in_doubt.map(|(task, _, intent)| check((task, &intent.request)));
    Fault::all(futures::future::join_all(checks).await.into_iter().flatten())
}

/// Something that a rollback would overwrite.
#[derive(Clone, Debug, PartialEq)]
pub struct LaterWork {
    pub what: String,
    /// From how it is now to how the run left it.
    pub diffs: Vec<Diff>,
}

/// The file or object that an action sets as a whole, so that looking again shows whether it has changed since.
fn target_of(request: &Request) -> Option<String> {
    let args = &request.args;
    match request.action.as_str() {
        "file.write" => Some(args["path"].to_string()),
        "kube.apply" => Some(format!("{}{}", args["manifest"]["kind"], args["manifest"]["metadata"])),
        "kube.patch" if args["type"] != "json" => {
            Some(format!("{}{}{}", args["kind"], args["namespace"], args["name"]))
        }
        _ => None,
    }
}

pub async fn later_work(reader: &LiveReader, state: &RunState, traces: &[(&String, HostRecords)]) -> Vec<LaterWork> {
    let undone: Vec<TaskId> =
        state.undo_order(Unwind::Everything).into_iter().flat_map(|step| step.batches).flatten().flatten().collect();
    let mut targets = HashSet::new();
    let mut written = Vec::new();
    // Latest first, so a target is compared with the last that the run wrote to it.
    for (task, task_state) in undone.iter().filter_map(|task| Some((task, state.task_state(task)?))) {
        let Some(request) = task_state.intent.as_ref().map(|intent| &intent.request) else { continue };
        let is_last = target_of(request).is_some_and(|target| targets.insert((&task.host, target)));
        if is_last && task_state.is_complete() && !request.is_incomplete {
            written.push((task, request));
        }
    }
    let edit = async |(task, request): (&TaskId, &Request)| match reader.inspect(task, request).await {
        Ok(Finding::Needed(change, _)) => {
            let target = change.diffs.first().map_or("the file or object", |diff| &diff.target);
            Some(LaterWork { what: format!("{target} has changed since {task}"), diffs: change.diffs.clone() })
        }
        _ => None,
    };
    let mut found: Vec<LaterWork> =
        reader.side_by_side(written.into_iter().map(edit)).await.into_iter().flatten().collect();

    let is_touched = |host: &String| undone.iter().any(|task| task.host.as_ref().is_none_or(|own| own == host));
    let touched = traces.iter().filter(|(host, _)| is_touched(host));
    let runs: BTreeSet<&str> = touched.flat_map(|(_, traces)| traces.runs_after(&state.start.run)).collect();
    if !runs.is_empty() {
        let what = format!("later runs have changed the same hosts: {}", text::list(&Vec::from_iter(runs)));
        found.push(LaterWork { what, diffs: Vec::new() });
    }
    found
}

/// Fails if a parameter must keep its value for the rest of a run. `has_run` tells the steps that have finished.
pub fn require_changeable(runbook: &Runbook, name: &str, has_run: impl Fn(&Step) -> bool) -> Result<()> {
    let mut settled = runbook.preconditions.iter().chain(runbook.steps.iter().filter(|step| has_run(step)));
    let reason = match runbook.params.get(name).map(|param| param.kind) {
        // A host can die after the run has started, so it can be declared off later too.
        _ if name == FENCED => return Ok(()),
        // The key may be elsewhere on the machine that resumes.
        _ if name == "identity" => return Ok(()),
        None | Some(Kind::Bool | Kind::Int | Kind::Duration) => return Ok(()),
        Some(Kind::Host | Kind::Hosts | Kind::Path) => "it selects the hosts or paths that the run works on".to_owned(),
        Some(Kind::String | Kind::Enum | Kind::Data) => match settled.find(|it| acts_on(runbook, it, name)) {
            Some(step) => format!("`{}` has already used its value", step.id),
            None => return Ok(()),
        },
    };
    Err(Fault::new(format!("the parameter `{name}` cannot change during a run: {reason}"))
        .hint("end this run with `runbook rollback` or `runbook abandon`, and start a new one"))
}

/// Whether the step gives a parameter's value to a cluster action, in its own runbook or in one that it uses.
fn acts_on(runbook: &Runbook, step: &Step, name: &str) -> bool {
    let Body::Use { runbook: used, with } = &step.body else {
        let is_cluster_action = catalogue::find(step.action()).is_some_and(|entry| entry.scope.needs_cluster());
        return is_cluster_action && check::reads(runbook, step, name);
    };
    let given = with.iter().flat_map(|with| with.entries().unwrap_or_default());
    let mut receivers =
        given.filter(|(_, value)| check::value_reads(runbook, value, name)).filter_map(|(key, _)| key.text());
    receivers.any(|receiver| used.preconditions.iter().chain(&used.steps).any(|inner| acts_on(used, inner, receiver)))
}
