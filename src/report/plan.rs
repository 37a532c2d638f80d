//! A plan as text.

use indexmap::{IndexMap, IndexSet};

use super::bullets;
use crate::model::plan::{Forecast, Plan, PlannedStep, PlannedTask};
use crate::model::shell::quote;
use crate::model::text::{self, indent};
use crate::model::work::{Change, Effect};
use crate::model::{Fields, Value};

/// A certificate on one line would bury the change beside it.
const LONGEST_CONTEXT: usize = 110;

pub fn assignments(fields: &Fields) -> String {
    let shown = |value: &Value| match value {
        Value::String(text) => quote(text),
        Value::Array(hosts) => hosts.iter().filter_map(Value::as_str).map(quote).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    };
    fields
        .iter()
        .filter(|(_, value)| !value.is_null() && value.as_array().is_none_or(|hosts| !hosts.is_empty()))
        .map(|(name, value)| format!("{name}={}", shown(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn text(plan: &Plan) -> String {
    let mut out = format!("Plan for {} {}", plan.runbook, assignments(&plan.params)).trim_end().to_owned() + "\n";
    out += &indent(&facts(plan), "  ");
    if !plan.checks.is_empty() {
        out += "\nChecks\n";
        out.extend(plan.checks.iter().map(|check| format!("  ok  {}: {}\n", check.name, check.evidence)));
    }
    out += &bullets("\nChecks decided at run time", &plan.deferred_checks);
    // Steps that hang on a refused one would only bury the refusal.
    let is_open = |task: &PlannedTask| matches!(task.forecast, Forecast::DecidedAtRunTime { .. });
    let is_shown = |step: &PlannedStep| plan.refusals.is_empty() || !step.tasks.iter().all(is_open);
    if plan.steps.iter().any(is_shown) {
        out += "\nSteps\n";
    }
    for (index, step) in plan.steps.iter().enumerate().filter(|(_, step)| is_shown(step)) {
        if plan.point_of_no_return.as_ref() == Some(&step.id) {
            out += "  ==== point of no return: once the next step starts, the run can only go forward ====\n";
        }
        out += &format!("  {:>2}. {}\n{}", index + 1, heading(step), indent(&details(step, "| "), "        "));
    }
    out + &bullets("\nLeft for a person afterwards", outstanding(plan)) + &format!("\n{}\n", verdict(plan))
}

pub fn facts(plan: &Plan) -> String {
    plan.facts.iter().map(|(name, value)| format!("{name}: {}\n", value.as_str().unwrap_or_default())).collect()
}

pub fn outstanding(plan: &Plan) -> IndexSet<&String> {
    let outputs = plan
        .steps
        .iter()
        .flat_map(|step| &step.tasks)
        .filter_map(|task| if let Forecast::Unchanged(output) = &task.forecast { Some(output) } else { None });
    outputs.flat_map(|output| &output.outstanding).collect()
}

pub fn verdict(plan: &Plan) -> String {
    let changing = plan.steps.iter().filter(|step| step.effect.changes() && step.may_act()).count();
    match &plan.point_of_no_return {
        _ if plan.done => "Nothing to do: it is done already. Nothing was changed.".to_owned(),
        _ if !plan.refusals.is_empty() => "This cannot go ahead. Nothing was changed.".to_owned(),
        _ if changing == 0 && plan.steps.iter().any(PlannedStep::may_act) => "No step changes the cluster.".to_owned(),
        _ if changing == 0 => "No step would change anything.".to_owned(),
        Some(step) => {
            format!("{} may change things. A failure before `{step}` is rolled back.", text::count(changing, "step"))
        }
        None => format!("{} may change things. A failure is rolled back.", text::count(changing, "step")),
    }
}

pub fn heading(step: &PlannedStep) -> String {
    let mark = match step.effect {
        _ if step.is_idle() => " [skipped]",
        Effect::ReadOnly if step.action == crate::spec::RUN => " [read-only by the author's word]",
        _ if !step.may_act() => "",
        Effect::Irreversible => " [cannot be undone]",
        Effect::Commits => " [undone only if it fails]",
        Effect::Residue => " [stays after a rollback]",
        Effect::ReadOnly | Effect::Contained | Effect::Reversible => "",
    };
    if step.name == step.id { format!("{}{mark}", step.id) } else { format!("{}: {}{mark}", step.id, step.name) }
}

/// The step's tasks, with hosts that would do the same told once.
pub fn details(step: &PlannedStep, diff_margin: &str) -> String {
    if step.is_idle() {
        return String::new();
    }
    let mut alike = IndexMap::<String, Vec<&String>>::new();
    for task in &step.tasks {
        alike.entry(forecast(step, task, diff_margin)).or_default().extend(&task.host);
    }
    let entries = alike.into_iter().filter(|(text, _)| !text.trim().is_empty());
    entries
        .map(|(text, hosts)| if hosts.is_empty() { text } else { format!("{}: {text}", text::list_some(&hosts, 30)) })
        .collect()
}

fn forecast(step: &PlannedStep, task: &PlannedTask, diff_margin: &str) -> String {
    let command = task
        .request
        .as_ref()
        .filter(|_| step.action == crate::spec::RUN)
        .map(|command| format!("run: {command}\n"))
        .unwrap_or_default();
    let undo = task.undo.as_ref().map(|undo| format!("undo: {undo}\n")).unwrap_or_default();
    match &task.forecast {
        Forecast::Change(_) if !command.is_empty() => command + &undo,
        Forecast::Change(change) => self::change(change, diff_margin),
        Forecast::Unchanged(output) if !command.is_empty() => {
            command
                + &indent(
                    &text::last_lines(output.fields.get("stdout").and_then(Value::as_str).unwrap_or_default(), 5),
                    "> ",
                )
        }
        Forecast::Unchanged(output) if step.effect == Effect::ReadOnly => format!("{}\n", output.summary),
        Forecast::Unchanged(output) => format!("no change: {}\n", output.summary),
        Forecast::Skipped { reason } => format!("skipped: {reason}\n"),
        Forecast::DecidedAtRunTime { reason } => format!("{command}{undo}decided at run time: {reason}\n"),
    }
}

pub fn change(change: &Change, diff_margin: &str) -> String {
    let mut out = format!("{}\n", change.summary);
    out.extend(change.voters.map(|voters| format!("{voters}\n")));
    out.extend(change.notes.iter().map(|note| format!("note: {note}\n")));
    for diff in change.diffs.iter().filter(|diff| !diff.unified.is_empty()) {
        out += &format!("{}\n", diff.target);
        for line in diff.unified.lines().filter(|line| !line.starts_with("@@")) {
            let cut = line.char_indices().nth(LONGEST_CONTEXT).filter(|_| line.starts_with(' '));
            out += &cut.map_or_else(
                || format!("{diff_margin}{line}\n"),
                |(at, _)| format!("{diff_margin}{}...\n", &line[..at]),
            );
        }
    }
    out
}
