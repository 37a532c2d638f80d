//! Where a run stands, and what to type next.

use super::bullets;
use crate::engine::continuation::LaterWork;
use crate::journal::event::{Outcome, Unwind};
use crate::journal::next::NextCommand;
use crate::journal::state::{RunState, TaskState, Undo};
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

/// The changes that stand.
pub fn changes(state: &RunState) -> Vec<String> {
    let line = |(task, state, intent): (_, &TaskState, &crate::journal::event::Intent)| {
        let done = state.result.as_ref().map(|result| &result.output().summary).filter(|summary| !summary.is_empty());
        format!("{task}: {}{}", first_line(done.unwrap_or(&intent.change.summary)), condition(state))
    };
    state.changes().map(line).collect()
}

/// `commands` turns a verb, such as `resume`, into the whole command line for this run.
fn command_line(next: &NextCommand, commands: &impl Fn(&str) -> String) -> String {
    let with = |verb: &str, flag: &str, steps: &[String]| {
        commands(verb) + &steps.iter().map(|step| format!(" {flag} {}", quote(step))).collect::<String>()
    };
    let (purpose, command) = match next {
        NextCommand::Resume { retry } => ("To go on:  ", with("resume", "--retry", retry)),
        NextCommand::ResumeSkipping(steps) => ("If you do the step by hand:", with("resume", "--skip", steps)),
        NextCommand::Rollback => ("To go back:", commands("rollback")),
        NextCommand::RollbackSkipping(steps) => ("If you undo the step by hand:", with("rollback", "--skip", steps)),
        NextCommand::Abandon => ("To end the run as it stands:", commands("abandon")),
    };
    format!("{purpose} {command}\n")
}

pub fn steps_to_do(state: &RunState) -> impl Iterator<Item = String> {
    state
        .start
        .plan
        .steps
        .iter()
        .filter(|step| !state.is_finished(&step.id) && !step.is_idle())
        .map(super::plan::heading)
}

/// What stays if the run is abandoned.
pub fn abandon_plan(state: &RunState) -> String {
    let unverified =
        state.unverified.keys().map(|task| format!("{task}: undone, but what ran before was not seen to run again"));
    [
        bullets("Changes that stand:", changes(state).into_iter().chain(unverified)),
        bullets("Not undone:", &state.not_undone),
        bullets("Not done:", steps_to_do(state)),
        bullets("Left for a person:", state.outstanding()),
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

pub fn summary(outcome: Outcome, state: &RunState, commands: impl Fn(&str) -> String) -> String {
    let run = &state.start.run;
    let runbook = &state.start.plan.runbook;
    let applied = bullets("Changes that stand:", changes(state));
    let not_undone = bullets("Not undone:", &state.not_undone);
    let point_of_no_return = match state.point_of_no_return() {
        Some(step) => format!("Past the point of no return (`{step}`): only what is not behind it can be undone.\n"),
        None => String::new(),
    };
    let mut next: String = state.next_commands().iter().map(|next| command_line(next, &commands)).collect();
    let secrets: Vec<&String> =
        state.start.plan.params.iter().filter(|(_, it)| *it == MASK).map(|(name, _)| name).collect();
    if !secrets.is_empty() {
        next +=
            &format!("To resume or roll back, give these again, at the prompt or with -e: {}.\n", text::list(&secrets));
    }
    let resume = command_line(&NextCommand::Resume { retry: state.steps_to_retry() }, &commands)
        + &command_line(&NextCommand::Abandon, &commands);
    match outcome {
        Outcome::Succeeded => {
            let changed = state.changes().filter(|(task, ..)| state.steps[&task.step].start.effect.changes()).count();
            let done = if changed == 0 && state.changes().next().is_some() {
                "with no change to the cluster".to_owned()
            } else if changed == 0 {
                "nothing needed changing".to_owned()
            } else {
                format!("{} made", text::count(changed, "change"))
            };
            format!("Done: {runbook}, {done} (run {run}).\n{}", bullets("Left for a person:", state.outstanding()))
        }
        Outcome::Refused if run.is_empty() => "The run did not start. Nothing was changed.\n".to_owned(),
        Outcome::Abandoned => format!("Run {run} is abandoned.\n"),
        Outcome::Refused => format!("Run {run} ended before its first change. Nothing was changed.\n"),
        Outcome::RolledBack if not_undone.is_empty() => {
            format!("Run {run} is rolled back: all its changes are undone.\n")
        }
        Outcome::RolledBack => format!("Run {run} is rolled back, apart from the following.\n{not_undone}"),
        Outcome::PartlyRolledBack => {
            format!(
                "Run {run} is rolled back as far as it can be.\n{point_of_no_return}{applied}{not_undone}{}",
                if state.is_unfinished() { &resume } else { "" }
            )
        }
        Outcome::Stopped => {
            let when = if state.is_rolling_back() { "in its rollback" } else { "part-way" };
            format!(
                "Stopped {when}: run {run}. Its locks stay until it \
                 ends.\n{applied}{not_undone}{point_of_no_return}{next}"
            )
        }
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
            .map_or_else(|| format!("take back: {}", intent.change.summary), |undo| format!("run: {undo}"));
        Some(format!("{task}: {what}{}", condition(task_state)))
    });
    let kept = state.changes().filter(|(task, ..)| !undone.contains(task)).map(|(task, task_state, intent)| {
        let why = match state.steps[&task.step].start.effect {
            effect if effect.ends_the_way_back() => "irreversible",
            crate::model::work::Effect::Reversible => "an irreversible step rests on it",
            _ => "it has no undo, and stays",
        };
        format!("{task}: {} [{why}]{}", first_line(&intent.change.summary), condition(task_state))
    });
    let unverified = state.unverified.keys().map(|task| format!("{task}: verify that what ran before runs again"));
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
    let pauses = bullets("Going on answers these pauses:", &state.paused);
    let ahead = match (&state.failure, state.unwinding) {
        (_, Some(_)) => "It was rolling back, and will finish that.\n".to_owned(),
        (Some(fault), None) => format!("It had failed ({fault}), and will deal with that first.\n"),
        (None, None) => bullets("Still to do:", steps_to_do(state)),
    };
    format!(
        "Resuming run {} ({})\n{}{pauses}{ahead}",
        state.start.run,
        state.start.plan.runbook,
        bullets("Changes that stand:", changes(state))
    )
}

pub fn status(state: &RunState, in_use: bool) -> &'static str {
    match state.outcome {
        _ if in_use => "running",
        None => "cut off",
        Some(Outcome::Stopped) if !state.paused.is_empty() => "paused",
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
