//! What one step would do, task by task.

use indexmap::IndexMap;

use crate::model::Value;
use crate::model::plan::{Forecast, PlannedStep, PlannedTask};
use crate::model::text::{self, indent};
use crate::model::work::{Change, Effect};
use crate::report::width::Width;

/// A certificate on one line would bury the change beside it.
const LONGEST_CONTEXT: usize = 110;

/// What the operator should know of a step's rollback.
pub fn mark(step: &PlannedStep) -> &'static str {
    match step.effect {
        _ if step.is_idle() => " [skipped]",
        Effect::ReadOnly if step.action == crate::spec::RUN => " [declared read-only]",
        _ if !step.may_act() => "",
        Effect::Irreversible => " [cannot be undone]",
        Effect::Commits => " [undone only if it fails]",
        Effect::Residue => " [stays after a rollback]",
        Effect::ReadOnly | Effect::Contained | Effect::Reversible => "",
    }
}

/// The step's id, name and mark.
pub fn heading(step: &PlannedStep) -> String {
    let mark = mark(step);
    if step.title() == step.id { format!("{}{mark}", step.id) } else { format!("{}: {}{mark}", step.id, step.name) }
}

/// How the lines below a step's heading are laid out.
#[derive(Clone, Copy, Default)]
pub struct Details<'a> {
    pub margin: &'a str,
    pub diff_margin: &'a str,
    pub width: Width,
    /// Whether to leave out the hosts for which the step's `when` is false.
    pub hides_skipped: bool,
}

impl Details<'_> {
    /// The step's tasks. Hosts that would do the same share their lines.
    pub fn of(self, step: &PlannedStep) -> String {
        if step.is_idle() {
            return String::new();
        }
        let mut alike = IndexMap::<Vec<Line>, Vec<&String>>::new();
        for task in step.tasks.iter().filter(|task| !(self.hides_skipped && task.is_idle())) {
            alike.entry(forecast(step, task, self.diff_margin)).or_default().extend(&task.host);
        }
        let mut out = String::new();
        for (lines, hosts) in alike {
            let mut label = if hosts.is_empty() { String::new() } else { text::list_some(&hosts, 30) + ": " };
            for line in lines {
                let label = std::mem::take(&mut label);
                out += &match line {
                    Line::Prose(text) => self.width.hang(self.margin, &(label + &text)),
                    Line::Verbatim(text) => indent(&(label + &text), self.margin),
                };
            }
        }
        out
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Line {
    Prose(String),
    /// A command, its output or a diff.
    Verbatim(String),
}

impl Line {
    fn text(&self) -> &str {
        let (Self::Prose(text) | Self::Verbatim(text)) = self;
        text
    }
}

fn forecast(step: &PlannedStep, task: &PlannedTask, diff_margin: &str) -> Vec<Line> {
    let command = task.request.as_ref().filter(|_| step.action == crate::spec::RUN);
    let command = command.map(|command| Line::Verbatim(format!("run: {command}")));
    let undo = task.undo.as_ref().map(|undo| Line::Verbatim(format!("undo: {undo}")));
    let mut lines = match &task.forecast {
        Forecast::Change(_) if command.is_some() => command.into_iter().chain(undo).collect(),
        Forecast::Change(change) => change_lines(change, diff_margin),
        Forecast::Unchanged(output) if command.is_some() => {
            let stdout = output.fields.get("stdout").and_then(Value::as_str).unwrap_or_default();
            command.into_iter().chain([Line::Verbatim(indent(&text::last_lines(stdout, 5), "> "))]).collect()
        }
        Forecast::Unchanged(output) if step.effect == Effect::ReadOnly => vec![Line::Prose(output.summary.clone())],
        Forecast::Unchanged(output) => vec![Line::Prose(format!("no change: {}", output.summary))],
        Forecast::Skipped { reason } => vec![Line::Prose(format!("skipped: {reason}"))],
        Forecast::DecidedAtRunTime { reason } => {
            command.into_iter().chain(undo).chain([Line::Prose(format!("decided at run time: {reason}"))]).collect()
        }
    };
    lines.extend(task.notes.iter().map(|note| Line::Prose(format!("note: {note}"))));
    lines.retain(|line| !line.text().trim().is_empty());
    lines
}

pub fn change(change: &Change, diff_margin: &str) -> String {
    change_lines(change, diff_margin).iter().map(|line| format!("{}\n", line.text())).collect()
}

fn change_lines(change: &Change, diff_margin: &str) -> Vec<Line> {
    let mut lines = vec![Line::Prose(change.summary.clone())];
    lines.extend(change.voters.map(|voters| Line::Prose(voters.to_string())));
    lines.extend(change.notes.iter().map(|note| Line::Prose(format!("note: {note}"))));
    for diff in change.diffs.iter().filter(|diff| !diff.unified.is_empty()) {
        lines.push(Line::Verbatim(diff.target.clone()));
        for line in diff.unified.lines().filter(|line| !line.starts_with("@@")) {
            lines.push(Line::Verbatim(match line.char_indices().nth(LONGEST_CONTEXT) {
                Some((at, _)) if line.starts_with(' ') => format!("{diff_margin}{}...", &line[..at]),
                _ => format!("{diff_margin}{line}"),
            }));
        }
    }
    lines
}
