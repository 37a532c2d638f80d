//! A run's events as the lines that the operator reads while it goes on.

use super::{View, duration};
use crate::journal::event::{Event, TaskResult, Unwind};
use crate::model::plan::{Forecast, Plan, PlannedStep, WHEN_IS_FALSE, step_title};
use crate::model::request::TaskId;

/// As wide as the time that starts a step's line.
const MARK_WIDTH: usize = 10;

#[derive(Default)]
pub struct RunLog {
    view: View,
    plan: Plan,
    /// The step whose title is the last on the screen. Its tasks' lines need not name it.
    current: Option<String>,
}

impl RunLog {
    pub fn new(view: View) -> Self {
        Self { view, ..Self::default() }
    }

    pub fn follow(&mut self, plan: &Plan) {
        self.plan = plan.clone();
    }

    pub fn has_number(&self, step: &str) -> bool {
        self.plan.number_of(step).is_some()
    }

    /// `step 7 of 21`, or the id of a step that the plan did not expect to run.
    pub fn position(&self, step: &str) -> String {
        match self.plan.number_of(step) {
            Some(number) => format!("step {number} of {}", self.plan.numbered_steps().count()),
            None => step.to_owned(),
        }
    }

    /// `time` is the time of day. A change of step also changes how the next lines are labelled.
    pub fn event(&mut self, time: &str, event: &Event) -> String {
        match event {
            Event::RunStarted(start) => {
                self.follow(&start.plan);
                self.heading(None, time, &format!("Run {}", start.run))
            }
            Event::StepStarted { step, start } if self.has_number(step) => {
                let mut title = self.position(step).replacen("step", "Step", 1) + ": ";
                let name = step_title(step, &start.name);
                if self.view.verbose && name != step {
                    title += &format!("{step}: ");
                }
                self.heading(Some(step), time, &(title + name))
            }
            Event::TaskEnded { task, result, .. } if !self.is_news(task, result) => String::new(),
            Event::TaskEnded { task, result, millis, .. } => self.ended(&self.label(task), result, *millis, "changed"),
            Event::StepFailed { fault, .. } => self.line("FAILED", &fault.to_string()),
            Event::UnwindStarted { scope: Unwind::Everything } => self.heading(None, time, "Rolling back"),
            Event::UnwindStarted { scope: Unwind::FailedSteps } => self.heading(None, time, "Undoing only what failed"),
            Event::UndoEnded { task, result, millis } => {
                let prefix = if self.view.verbose || result.fault().is_some() { "the undo of " } else { "" };
                self.ended(&format!("{prefix}{}", self.label(task)), result, *millis, "undone")
            }
            Event::UndoVerified { task, result, millis, .. } => {
                self.ended(&format!("after the undo of {}", self.label(task)), result, *millis, "ok")
            }
            Event::TaskCancelled { task } => self.about(task, "skipped", "it never started"),
            Event::UndoSkipped { step } => self.line("skipped", &format!("the undo of {step}: it was done by hand")),
            Event::RunContinued { .. }
            | Event::ParamsChanged { .. }
            | Event::StepStarted { .. }
            | Event::StepFinished { .. }
            | Event::StepReset { .. }
            | Event::StepSkipped { .. }
            | Event::StepRetried { .. }
            | Event::TaskStarted { .. }
            | Event::UndoStarted { .. }
            | Event::LocksTaken { .. }
            | Event::LocksReleased {}
            | Event::Paused { .. }
            | Event::Answered { .. }
            | Event::RunEnded { .. } => String::new(),
        }
    }

    pub fn about(&self, task: &TaskId, mark: &str, text: &str) -> String {
        self.line(mark, &labelled(&self.label(task), text))
    }

    /// A command's output is never wrapped.
    pub fn output(&self, task: &TaskId, lines: &str) -> String {
        let source = task.host.as_ref().unwrap_or(&task.step);
        lines.lines().map(|line| format!("{:MARK_WIDTH$}{source} > {line}\n", "")).collect()
    }

    /// What the plan has already said of a task is no news.
    fn is_news(&self, task: &TaskId, result: &TaskResult) -> bool {
        let step = self.plan.step(&task.step);
        let was_skipped = |step: &PlannedStep| {
            let mut tasks = step.tasks.iter().filter(|planned| planned.host == task.host && planned.item == task.item);
            tasks.any(|planned| matches!(planned.forecast, Forecast::Skipped { .. }))
        };
        match result {
            TaskResult::Failed { .. } => true,
            TaskResult::Done { .. } if step.is_some_and(PlannedStep::is_group) => false,
            _ if self.view.verbose => true,
            TaskResult::Done { .. } => !step.is_some_and(PlannedStep::is_reading),
            TaskResult::Skipped { output } if output.summary == WHEN_IS_FALSE => {
                step.is_some_and(|step| step.is_numbered() && !was_skipped(step))
            }
            TaskResult::Skipped { .. } => !step.is_some_and(was_skipped),
        }
    }

    /// Names a task by as little as the lines above it allow.
    fn label(&self, task: &TaskId) -> String {
        let is_current = self.current.as_ref() == Some(&task.step);
        let step = match self.plan.number_of(&task.step) {
            _ if self.view.verbose => task.step.clone(),
            _ if is_current && task.item.is_none_or(|item| item == 0) => return task.host.clone().unwrap_or_default(),
            Some(number) => format!("step {number}"),
            None => task.step.clone(),
        };
        TaskId { step, ..task.clone() }.to_string()
    }

    fn heading(&mut self, step: Option<&String>, time: &str, title: &str) -> String {
        self.current = step.cloned();
        self.view.width.hang(&format!("{time:<MARK_WIDTH$}"), title)
    }

    fn line(&self, mark: &str, text: &str) -> String {
        self.view.width.hang(&format!("  {mark:<width$}", width = MARK_WIDTH - 2), text)
    }

    fn ended(&self, label: &str, result: &TaskResult, millis: u64, changed: &str) -> String {
        let (mark, text) = match result {
            TaskResult::Done { changed: true, output } => (changed, output.summary.as_str()),
            TaskResult::Done { output, .. } => ("ok", output.summary.as_str()),
            TaskResult::Skipped { output } => ("skipped", output.summary.as_str()),
            TaskResult::Failed { fault, .. } => {
                ("FAILED", fault.message.lines().next().unwrap_or_default().trim_end_matches(':'))
            }
        };
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        let took = if millis < 1000 { String::new() } else { format!(" ({})", duration(millis)) };
        self.line(mark, &format!("{}\n{rest}", (labelled(label, first) + &took).trim()))
    }
}

fn labelled(label: &str, text: &str) -> String {
    match text.strip_prefix(label) {
        _ if text.is_empty() => label.to_owned(),
        Some(rest) if label.is_empty() || rest.starts_with([' ', ':']) => text.to_owned(),
        _ => format!("{label}: {text}"),
    }
}
