//! What a run has done, as text. It leaves out the steps that did nothing and the `use` steps, so that moving steps
//! into a block or a part changes only their ids.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::world::{Check, Record};
use crate::engine::advice::if_abandoned;
use crate::engine::params::Params;
use crate::journal::event::{Event, TaskResult};
use crate::journal::state::{RunState, StepState, enclosing};
use crate::model::request::{Request, TaskId};
use crate::model::text::indent;
use crate::model::yaml::Node;
use crate::report::bullets;
use crate::spec::{Body, Runbook, Step};

/// The step behind a name such as `admit[cp4]/join`.
pub fn find_step<'a>(runbook: &'a Runbook, key: &str) -> Option<&'a Step> {
    let (outer, inner) = key.split_once('/').unwrap_or((key, ""));
    let step = &runbook.steps[runbook.graph.position(outer.split('[').next()?)?];
    match &step.body {
        Body::Use { runbook, .. } if !inner.is_empty() => find_step(runbook, inner),
        _ => Some(step),
    }
}

fn call(task: &TaskId, request: &Request) -> String {
    let mut request = request.clone();
    // An action takes a null argument as not given.
    if let Some(arguments) = request.args.as_object_mut() {
        arguments.retain(|_, value| !value.is_null());
        arguments.sort_keys();
    }
    let mut text = request.unmasked();
    if let Some(host) = &task.host {
        text = format!("{host}: {text}");
    }
    if request.sudo == Some(true) {
        text += ", as root";
    }
    if let Some(timeout) = request.timeout {
        text += &format!(", within {timeout}");
    }
    text
}

pub fn checks(checks: &[Check]) -> String {
    bullets("\nChecks as rendered", checks.iter().map(|(task, request)| call(task, request)))
}

/// The lines of each step that has done something.
fn work_by_step(records: &[Record]) -> IndexMap<&str, Vec<String>> {
    let mut work = IndexMap::<&str, Vec<String>>::new();
    for Record { checks, event } in records {
        let (step, line) = match event {
            Event::TaskStarted { task, intent, .. } => (&task.step, call(task, &intent.request)),
            Event::TaskEnded { task, request: Some(request), result: TaskResult::Skipped { output }, .. } => {
                (&task.step, format!("{}, skipped: {}", call(task, request), output.summary))
            }
            Event::TaskEnded { task, request: Some(request), .. } => (&task.step, call(task, request)),
            Event::Paused { step, message } => (step, format!("pause: {message}")),
            _ => continue,
        };
        let lines = work.entry(step).or_default();
        if !checks.is_empty() {
            let invariants: Vec<String> = checks.iter().map(|(task, request)| call(task, request)).collect();
            lines.push(format!("invariants: {}", invariants.join(", ")));
        }
        lines.push(line);
    }
    work
}

/// For each step, all the steps that had to finish before it.
fn ancestors(state: &RunState) -> IndexMap<&str, BTreeSet<&str>> {
    let mut all = IndexMap::<&str, BTreeSet<&str>>::new();
    for (key, step) in &state.steps {
        let is_awaited = |name: &str| step.start.after.iter().any(|awaited| awaited == name);
        let mut own = BTreeSet::new();
        for (other, theirs) in &all {
            if is_awaited(other) || enclosing(other).any(is_awaited) {
                own.insert(*other);
                own.extend(theirs);
            }
        }
        all.insert(key, own);
    }
    all
}

fn settings(step: &Step, state: &StepState) -> String {
    let mut settings = vec![format!("{:?}", state.start.effect)];
    if let Some(serial) = state.start.serial {
        settings.push(format!("serial: {serial}"));
    }
    if step.allow_unreachable {
        settings.push("allow_unreachable".to_owned());
    }
    settings.extend(step.suspends.iter().filter_map(Node::text).map(|name| format!("suspends: {name}")));
    if let Some(work) = step.work() {
        if work.stops_on_failure {
            settings.push("on_failure: stop".to_owned());
        }
        settings.extend(work.until.iter().filter_map(Node::text).map(|until| format!("until: {until}")));
        settings.extend(work.retries.iter().filter_map(Node::text).map(|count| format!("retries: {count}")));
    }
    settings.join(", ")
}

pub fn run(runbook: &Runbook, records: &[Record], state: &RunState) -> String {
    let work = work_by_step(records);
    let ancestors = ancestors(state);
    let mut text = "\nRun\n".to_owned();
    for (key, lines) in &work {
        let earlier: Vec<&str> = ancestors[key].iter().copied().filter(|other| work.contains_key(other)).collect();
        let is_direct = |other: &&str| !earlier.iter().any(|between| ancestors[between].contains(other));
        let direct: Vec<&str> = earlier.iter().copied().filter(is_direct).collect();
        let after = if direct.is_empty() { "first".to_owned() } else { format!("after {}", direct.join(" and ")) };
        let settings = settings(find_step(runbook, key).unwrap(), &state.steps[*key]);
        text += &format!("  {key}, {after} ({settings})\n{}", indent(&(lines.join("\n") + "\n"), "      "));
    }
    text + &format!("\nPoint of no return: {}\n", state.point_of_no_return().unwrap_or("none"))
}

/// Each text that `if_abandoned` gives in the course of the run, with the step whose end brings it about.
pub fn advice(runbook: &Runbook, params: &Params, records: &[Record]) -> String {
    let mut state = RunState::default();
    let mut seen = IndexSet::new();
    let mut text = String::new();
    for Record { event, .. } in records {
        state.apply(event).unwrap();
        if let Event::StepFinished { step } = event
            && let Some(advice) = if_abandoned(runbook, params, &state, "runbook apply")
            && seen.insert(advice.clone())
        {
            text += &format!("\nIf abandoned after {step}\n{}", indent(&(advice + "\n"), "  "));
        }
    }
    text
}
