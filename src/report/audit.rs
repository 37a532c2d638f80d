//! The journal, for people.

use super::ending::outcome_name;
use super::{faults, plan, seconds};
use crate::journal::chain::Record;
use crate::journal::event::{Continuation, Event, Session, TaskResult, Unwind};
use crate::model::Value;
use crate::model::request::Request;
use crate::model::text::{self, indent};

/// One record as text.
pub struct Entry {
    pub headline: String,
    pub details: String,
}

pub fn text(records: &[Record]) -> String {
    let entries = records.iter().filter_map(|record| Some((record, entry(&record.event)?)));
    entries
        .map(|(record, entry)| {
            format!(
                "{} #{:<3} {}\n{}",
                record.time.strftime("%FT%TZ"),
                record.seq,
                entry.headline,
                indent(&entry.details, "    ")
            )
        })
        .collect()
}

fn session(session: &Session) -> String {
    let listed =
        |label: &str, items: &[String]| items.iter().map(|item| format!("{label}: {item}\n")).collect::<String>();
    let Session { operator, machine, directory, version, answers, overrides } = session;
    format!(
        "by {operator} on {machine}, in {directory}, with runbook {version}\n{}{}",
        listed("answer", answers),
        listed("override", overrides)
    )
}

fn result(name: String, request: Option<&Request>, result: &TaskResult, millis: u64) -> Entry {
    let (word, output) = match result {
        TaskResult::Done { changed: true, output } => ("changed", output),
        TaskResult::Done { output, .. } => ("ok", output),
        TaskResult::Skipped { output } => ("skipped", output),
        TaskResult::Failed { output, .. } => ("FAILED", output),
    };
    let mut details: String = request.iter().map(|request| format!("request: {request}\n")).collect();
    details += &indent(&output.summary, "");
    for (field, value) in output.fields.iter().filter(|(_, value)| *value != "") {
        details += &match value {
            Value::String(text) if text.contains('\n') => format!("{field}:\n{}", indent(text, "  > ")),
            Value::String(text) => format!("{field}: {text}\n"),
            other => format!("{field}: {other}\n"),
        };
    }
    details.extend(output.outstanding.iter().map(|follow_up| format!("manual follow-up: {follow_up}\n")));
    details.extend(result.fault().map(|fault| faults("error", fault)));
    Entry { headline: format!("{name}: {word} in {}", seconds(millis)), details }
}

/// `None` for bookkeeping that tells a reader nothing.
pub fn entry(event: &Event) -> Option<Entry> {
    let (headline, details) = match event {
        Event::RunStarted(start) => (
            format!("run {} of {} started", start.run, start.plan.runbook),
            format!(
                "{}inventory: {}\nparameters: {}\n{}",
                session(&start.session),
                start.inventory,
                plan::assignments(&start.plan.params),
                plan::facts(&start.plan)
            ),
        ),
        Event::RunContinued { command: Continuation::Resume, session: by } => ("resumed".to_owned(), session(by)),
        Event::RunContinued { command: Continuation::Rollback, session: by } => {
            ("rollback requested".to_owned(), session(by))
        }
        Event::RunContinued { command: Continuation::Abandon, session: by } => ("abandoned".to_owned(), session(by)),
        Event::ParamsChanged { params } => ("parameters changed".to_owned(), plan::assignments(params)),
        Event::StepSkipped { step } => (format!("{step}: done by hand, and skipped"), String::new()),
        Event::UndoSkipped { step } => (format!("{step}: undone by hand, and its undo skipped"), String::new()),
        Event::StepRetried { step } => (format!("{step}: declared safe to run again"), String::new()),
        Event::LocksTaken { hosts, taken_from } => (
            format!(
                "locking {}{}",
                text::list(hosts),
                taken_from.as_ref().map(|run| format!(", taking over from run {run}")).unwrap_or_default()
            ),
            String::new(),
        ),
        Event::StepStarted { step, start } if start.name != *step => (format!("{step}: {}", start.name), String::new()),
        Event::TaskStarted { task, attempt, intent } => {
            let change =
                if intent.request.args.is_string() { String::new() } else { plan::change(&intent.change, "| ") };
            let undo = intent.undo.as_ref().map(|undo| format!("undo: {undo}\n")).unwrap_or_default();
            (format!("{task}: starting (attempt {attempt})"), format!("request: {}\n{undo}{change}", intent.request))
        }
        Event::TaskEnded { task, request, result: outcome, millis } => {
            return Some(result(task.to_string(), request.as_ref(), outcome, *millis));
        }
        Event::UndoEnded { task, result: outcome, millis } => {
            return Some(result(format!("undo of {task}"), None, outcome, *millis));
        }
        Event::UndoVerified { task, result: outcome, millis, .. } => {
            return Some(result(format!("after the undo of {task}"), None, outcome, *millis));
        }
        Event::TaskCancelled { task } => (format!("{task}: never started"), String::new()),
        Event::StepFailed { step, fault } => (format!("{step}: FAILED"), faults("error", fault)),
        Event::Paused { step, message } => (format!("{step}: paused"), message.clone()),
        Event::Answered { step, answer } => (format!("{step}: answered {answer}"), String::new()),
        Event::UnwindStarted { scope: Unwind::Everything } => ("rolling back".to_owned(), String::new()),
        Event::UnwindStarted { scope: Unwind::FailedSteps } => ("undoing only what failed".to_owned(), String::new()),
        Event::UndoStarted { task, .. } => (format!("undo of {task}: starting"), String::new()),
        Event::LocksReleased {} => ("unlocking".to_owned(), String::new()),
        Event::RunEnded { outcome, fault } => (
            format!("run ended: {}", outcome_name(*outcome)),
            fault.iter().map(|fault| faults("error", fault)).collect(),
        ),
        Event::StepStarted { .. } | Event::StepFinished { .. } | Event::StepReset { .. } => return None,
    };
    Some(Entry { headline, details })
}
