//! What is going on now: spinners on a terminal, plain lines elsewhere.

use std::collections::{BTreeSet, HashMap};
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Duration;

use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::screen::Screen;
use super::{seconds, terminal};
use crate::journal::event::{Event, TaskResult};
use crate::model::locked;
use crate::model::request::TaskId;

#[derive(Default)]
pub struct Progress {
    /// `None` without a terminal.
    bars: Option<MultiProgress>,
    spinners: Mutex<HashMap<String, ProgressBar>>,
    last_status: Mutex<HashMap<TaskId, String>>,
    in_flight: Mutex<BTreeSet<String>>,
}

impl Progress {
    pub fn new() -> Self {
        let bars = || {
            if console::is_dumb() {
                MultiProgress::with_draw_target(ProgressDrawTarget::hidden())
            } else {
                MultiProgress::with_draw_target(ProgressDrawTarget::term_like_with_hz(
                    Box::new(Screen(Term::buffered_stderr())),
                    20,
                ))
            }
        };
        Self { bars: std::io::stderr().is_terminal().then(bars), ..Self::default() }
    }

    /// Runs `print` with the spinners out of the way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.bars {
            Some(bars) => bars.suspend(print),
            None => print(),
        }
    }

    fn line(&self, mark: &str, text: &str) {
        self.suspend(|| {
            terminal::err(&format!("{mark:<8}{}", crate::model::text::indent(text, "        ").trim_start()))
        });
    }

    /// Starts a spinner, or changes its words. Says whether there is a terminal to show it.
    pub fn spin(&self, key: &str, text: &str) -> bool {
        let Some(bars) = &self.bars else { return false };
        let mut spinners = locked(&self.spinners);
        let spinner = spinners.entry(key.to_owned()).or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>4}  {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let spinner = bars.add(ProgressBar::new_spinner().with_style(style));
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        });
        spinner.set_message(terminal::safe(text).replace('\n', " "));
        true
    }

    fn stop_spinning(&self, key: &str) {
        locked(&self.spinners).remove(key).inspect(|spinner| spinner.finish_and_clear());
    }

    pub fn clear(&self) {
        locked(&self.spinners).drain().for_each(|(_, spinner)| spinner.finish_and_clear());
    }

    pub fn say(&self, task: &TaskId, text: &str) {
        let is_new = locked(&self.last_status).insert(task.clone(), text.to_owned()).is_none_or(|last| last != text);
        let has_spinner = locked(&self.spinners).contains_key(&task.step);
        if is_new && !(has_spinner && self.spin(&task.step, &format!("{task}: {text}"))) {
            self.line("...", &format!("{task}: {text}"));
        }
    }

    /// The changes that have been announced and have not ended.
    pub fn in_flight(&self) -> Vec<String> {
        locked(&self.in_flight).iter().cloned().collect()
    }

    pub fn show(&self, event: &Event) {
        match event {
            Event::RunStarted(start) => self.line("run", &start.run),
            Event::StepStarted { step, start } => {
                let title = if start.name == *step { step.clone() } else { format!("{step}: {}", start.name) };
                if !self.spin(step, &title) {
                    self.line("start", &title);
                }
            }
            Event::TaskStarted { task, .. } => _ = locked(&self.in_flight).insert(task.to_string()),
            Event::TaskEnded { task, result, millis, .. } => self.ended(&task.to_string(), result, *millis, "changed"),
            Event::StepFinished { step } | Event::StepReset { step } => self.stop_spinning(step),
            Event::StepFailed { fault, .. } => self.line("FAILED", &fault.to_string()),
            Event::Paused { .. } | Event::RunEnded { .. } => self.clear(),
            Event::UnwindStarted { .. } => {
                self.clear();
                self.line("undo", "rolling back");
            }
            Event::UndoStarted { task, .. } => {
                locked(&self.in_flight).insert(format!("the undo of {task}"));
                self.spin(&task.step, &format!("undoing {task}"));
            }
            Event::UndoEnded { task, result, millis } => {
                self.ended(&format!("the undo of {task}"), result, *millis, "undone")
            }
            Event::UndoVerified { task, result, millis, .. } => {
                self.ended(&format!("after the undo of {task}"), result, *millis, "ok")
            }
            Event::TaskCancelled { task } => self.line("skipped", &format!("{task}: it never started")),
            Event::UndoSkipped { step } => self.line("skipped", &format!("the undo of {step}: it was done by hand")),
            Event::RunContinued { .. }
            | Event::ParamsChanged { .. }
            | Event::StepSkipped { .. }
            | Event::StepRetried { .. }
            | Event::LocksTaken { .. }
            | Event::LocksReleased {}
            | Event::Answered { .. } => {}
        }
    }

    fn ended(&self, name: &str, result: &TaskResult, millis: u64, changed: &str) {
        locked(&self.in_flight).remove(name);
        let (mark, text) = match result {
            TaskResult::Done { changed: true, output } => (changed, output.summary.as_str()),
            TaskResult::Done { output, .. } => ("ok", output.summary.as_str()),
            TaskResult::Skipped { output } => ("skipped", output.summary.as_str()),
            TaskResult::Failed { fault, .. } => ("FAILED", fault.message.lines().next().unwrap_or_default()),
        };
        self.line(mark, &format!("{name} ({}){}{text}", seconds(millis), if text.is_empty() { "" } else { ": " }));
    }
}
