//! Where a run stands, and what to type next.

use std::collections::BTreeSet;

use super::width::Width;
use super::{bullets, duration};
use crate::engine::continuation::LaterWork;
use crate::journal::chain::Record;
use crate::journal::event::{Event, Outcome, RunStart, Unwind};
use crate::journal::next::NextCommand;
use crate::journal::state::{RunState, TaskState, Undo};
use crate::model::plan::step_title;
use crate::model::request::TaskId;
use crate::model::secrets::MASK;
use crate::model::shell::quote;
use crate::model::text;

fn condition(state: &TaskState) -> &'static str {
    match (state.undo, &state.result) {
        (Some(Undo::Failed), _) => " (its undo failed)",
        (Some(Undo::Unknown { .. }), _) => " (being undone)",
        (None, None) => " (outcome unknown; it may still be running)",
        (None, Some(result)) if result.fault().is_some() => " (failed; it may be half done)",
        (None, Some(_)) => "",
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// The changes that are still applied.
pub fn changes(state: &RunState) -> Vec<String> {
    let line = |(task, state, intent): (_, &TaskState, &crate::journal::event::Intent)| {
        let done = state.result.as_ref().map(|result| &result.output().summary).filter(|summary| !summary.is_empty());
        format!("{task}: {}{}", first_line(done.unwrap_or(&intent.change.summary)), condition(state))
    };
    state.changes().map(line).collect()
}

fn command_line(next: &NextCommand, commands: &dyn Fn(&str) -> String) -> String {
    let with = |verb: &str, flag: &str, steps: &[String]| {
        commands(verb) + &steps.iter().map(|step| format!(" {flag} {}", quote(step))).collect::<String>()
    };
    let (purpose, command) = match next {
        NextCommand::Resume { retry } => ("To resume:   ", with("resume", "--retry", retry)),
        NextCommand::ResumeSkipping(steps) => ("If you have done the step by hand:", with("resume", "--skip", steps)),
        NextCommand::Rollback => ("To roll back:", commands("rollback")),
        NextCommand::RollbackSkipping(steps) => {
            ("If you have undone the step by hand:", with("rollback", "--skip", steps))
        }
        NextCommand::Abandon => ("To abandon:  ", commands("abandon")),
    };
    format!("{purpose} {command}\n")
}

pub fn steps_to_do(state: &RunState) -> impl Iterator<Item = String> {
    state
        .start
        .plan
        .steps
        .iter()
        .filter(|step| !state.is_finished(&step.id) && step.is_numbered())
        .map(super::plan::heading)
}

/// What stays if the run is abandoned.
pub fn abandon_plan(state: &RunState, width: Width) -> String {
    let unverified =
        state.unverified.keys().map(|task| format!("{task}: undone, but its services were not seen running again"));
    [
        width.bullets("Changes still applied:", changes(state).into_iter().chain(unverified)),
        width.bullets("Not undone:", &state.not_undone),
        width.bullets("Not done:", steps_to_do(state)),
        width.bullets("Manual follow-up:", state.outstanding()),
    ]
    .concat()
}

pub fn later_work(found: &[LaterWork]) -> String {
    let lines = found.iter().map(|LaterWork { what, diffs }| {
        let diffs: String = diffs.iter().map(|diff| text::indent(&diff.unified, "| ")).collect();
        format!("{what}\n{diffs}")
    });
    bullets("A rollback would overwrite later work:", lines)
}

/// One line for each step that has changed something, with its hosts.
fn changed_steps(state: &RunState) -> impl Iterator<Item = String> {
    state.steps.iter().filter(|(_, step)| step.start.effect.changes()).filter_map(|(id, step)| {
        let title = step_title(id, &step.start.name);
        let changed: Vec<&TaskId> =
            step.tasks.iter().filter(|(_, task)| task.intent.is_some()).map(|(id, _)| id).collect();
        let hosts = Vec::from_iter(changed.iter().filter_map(|task| task.host.as_ref()).collect::<BTreeSet<_>>());
        match hosts[..] {
            _ if changed.is_empty() => None,
            [] => Some(title.to_owned()),
            [host] if title.split(' ').any(|word| word == host) => Some(title.to_owned()),
            _ => Some(format!("{title} ({})", text::list(&hosts))),
        }
    })
}

/// How long the run's commands have worked on it, without the time between them.
pub fn working_millis(records: &[Record]) -> u64 {
    let pairs = records.windows(2).filter(|pair| !matches!(pair[1].event, Event::RunContinued { .. }));
    let working: jiff::SignedDuration = pairs.map(|pair| pair[1].time.duration_since(pair[0].time)).sum();
    working.as_millis().try_into().unwrap_or_default()
}

/// How a run has ended, and what to type next.
pub struct Summary<'a> {
    pub outcome: Outcome,
    pub state: &'a RunState,

    pub millis: u64,
    /// Turns a verb, such as `resume`, into the whole command line for this run.
    pub commands: &'a dyn Fn(&str) -> String,
    pub width: Width,
}

impl Summary<'_> {
    pub fn text(&self) -> String {
        let Self { state, width, .. } = *self;
        let run = &state.start.run;
        let took = duration(self.millis);
        let not_undone = width.bullets("Not undone:", &state.not_undone);
        let (headline, details) = match self.outcome {
            Outcome::Succeeded => self.success(),
            Outcome::Refused if run.is_empty() => {
                ("The run did not start. Nothing was changed.".to_owned(), String::new())
            }
            Outcome::Refused => {
                (format!("Run {run} ended before its first change. Nothing was changed."), String::new())
            }
            Outcome::Abandoned => (format!("Run {run} is abandoned."), String::new()),
            Outcome::RolledBack if not_undone.is_empty() => {
                (format!("Run {run} is rolled back: all its changes are undone. It took {took}."), String::new())
            }
            Outcome::RolledBack => {
                (format!("Run {run} is rolled back, apart from the following. It took {took}."), not_undone)
            }
            Outcome::PartlyRolledBack => {
                let next = [NextCommand::Resume { retry: state.steps_to_retry() }, NextCommand::Abandon];
                let next = if state.is_unfinished() { self.command_lines(&next) } else { String::new() };
                (format!("Run {run} is rolled back as far as it can be."), self.remains() + &next)
            }
            Outcome::Stopped => {
                let how = match (state.is_rolling_back(), state.is_paused()) {
                    (true, _) => "Stopped in its rollback",
                    (false, true) => "Paused",
                    (false, false) => "Stopped part-way",
                };
                let headline = format!("{how}: run {run}, after {took}. It keeps its locks until it ends.");
                (headline, self.remains() + &self.command_lines(&state.next_commands()) + &self.secrets_to_repeat())
            }
        };
        width.hang("", &headline) + &details
    }

    fn success(&self) -> (String, String) {
        let Self { state, width, .. } = *self;
        let changed = state.changes().filter(|(task, ..)| state.steps[&task.step].start.effect.changes()).count();
        let done = match changed {
            0 if state.changes().next().is_some() => "with no change to the cluster".to_owned(),
            0 => "nothing needed changing".to_owned(),
            _ => format!("{} made", text::count(changed, "change")),
        };
        let RunStart { run, plan, .. } = &state.start;
        let headline = format!("Done: {}, {done} (run {run}) in {}.", plan.runbook, duration(self.millis));
        let mut details = width.bullets("Changed:", changed_steps(state));
        details += &width.bullets("Manual follow-up:", state.outstanding());
        if changed > 0 && state.point_of_no_return().is_none() {
            details += &self.command_lines(&[NextCommand::Rollback]);
        }
        if changed > 0 {
            details += &format!("For a report: {} --out report.html\n", (self.commands)("report"));
        }
        (headline, details)
    }

    fn remains(&self) -> String {
        let mut out = self.width.bullets("Changes still applied:", changes(self.state));
        out += &self.width.bullets("Not undone:", &self.state.not_undone);
        if let Some(step) = self.state.point_of_no_return() {
            let sentence = format!("Past the point of no return (`{step}`): the steps up to it cannot be rolled back.");
            out += &self.width.hang("", &sentence);
        }
        out
    }

    fn command_lines(&self, next: &[NextCommand]) -> String {
        next.iter().map(|next| command_line(next, self.commands)).collect()
    }

    fn secrets_to_repeat(&self) -> String {
        let params = self.state.start.plan.params.iter();
        let secrets: Vec<&String> = params.filter(|(_, value)| *value == MASK).map(|(name, _)| name).collect();
        if secrets.is_empty() {
            return String::new();
        }
        let names = text::list(&secrets);
        self.width.hang("", &format!("To resume or roll back, give these again, at the prompt or with -e: {names}."))
    }
}

/// What `rollback` would do, and what it cannot undo.
pub fn rollback_plan(state: &RunState) -> String {
    let order = state.undo_order(Unwind::Everything);
    let undone: Vec<_> = order.iter().flat_map(|step| step.batches.iter().flatten().flatten()).collect();
    let undos = undone.iter().filter_map(|task| {
        let task_state = state.task_state(task)?;
        let intent = task_state.intent.as_ref()?;
        let what = intent
            .undo
            .as_ref()
            .map_or_else(|| format!("undo: {}", intent.change.summary), |undo| format!("run: {undo}"));
        Some(format!("{task}: {what}{}", condition(task_state)))
    });
    let kept = state.changes().filter(|(task, ..)| !undone.contains(task)).map(|(task, task_state, intent)| {
        let why = match state.steps[&task.step].start.effect {
            effect if effect.ends_the_way_back() => "irreversible",
            crate::model::work::Effect::Reversible => "an irreversible step depends on it",
            _ => "it has no undo, and stays",
        };
        format!("{task}: {} [{why}]{}", first_line(&intent.change.summary), condition(task_state))
    });
    let unverified = state.unverified.keys().map(|task| format!("{task}: verify that its services run again"));
    let undos = undos.chain(unverified);
    let nothing = if undone.is_empty() && state.unverified.is_empty() { "There is nothing to undo.\n" } else { "" };
    format!(
        "Rollback of run {} ({})\n{nothing}{}{}",
        state.start.run,
        state.start.plan.runbook,
        bullets("Will undo, in this order:", undos),
        bullets("Cannot be undone:", kept)
    )
}

/// What `resume` finds.
pub fn resume_plan(state: &RunState) -> String {
    let pauses = bullets("Resuming confirms these pauses:", &state.paused);
    let ahead = match (&state.failure, state.unwinding) {
        (_, Some(_)) => "It was rolling back, and will finish that.\n".to_owned(),
        (Some(fault), None) => format!("It had failed ({fault}), and will handle that failure first.\n"),
        (None, None) => bullets("Still to do:", steps_to_do(state)),
    };
    format!(
        "Resuming run {} ({})\n{}{pauses}{ahead}",
        state.start.run,
        state.start.plan.runbook,
        bullets("Changes still applied:", changes(state))
    )
}

pub fn status(state: &RunState, in_use: bool) -> &'static str {
    match state.outcome {
        _ if in_use => "running",
        None => "cut off",
        Some(Outcome::Stopped) if state.is_paused() => "paused",
        Some(outcome) => outcome_name(outcome),
    }
}

pub fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded => "succeeded",
        Outcome::Refused => "refused",
        Outcome::RolledBack => "rolled back",
        Outcome::PartlyRolledBack => "partly rolled back",
        Outcome::Stopped => "stopped",
        Outcome::Abandoned => "abandoned",
    }
}
