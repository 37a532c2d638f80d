//! What is going on now: the run's log, and below it spinners and bars if there is a terminal.

use std::collections::{BTreeSet, HashMap};
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use console::Term;
use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::tz::TimeZone;

use super::run_log::RunLog;
use super::screen::Screen;
use super::{View, terminal};
use crate::journal::chain::Record;
use crate::journal::event::Event;
use crate::model::activity::Activity;
use crate::model::locked;
use crate::model::plan::Plan;
use crate::model::request::TaskId;

const SPINNER: &str = "{spinner} {elapsed:>6}  {wide_msg}";
const BAR: &str = "{spinner} {elapsed:>6}  {msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";
/// Without a terminal, a transfer gets a line this often.
const TRANSFER_INTERVAL: Duration = Duration::from_secs(5);

pub struct Progress {
    pub view: View,
    log: Mutex<RunLog>,
    /// `None` without a terminal.
    bars: Option<MultiProgress>,
    /// Spinners by step, and transfers' bars by task.
    shown: Mutex<HashMap<String, ProgressBar>>,
    last_status: Mutex<HashMap<TaskId, String>>,
    last_transfer_line: Mutex<HashMap<TaskId, Instant>>,
    in_flight: Mutex<BTreeSet<String>>,
}

fn transfer_key(task: &TaskId) -> String {
    format!("transfer of {task}")
}

impl Progress {
    pub fn new(verbose: bool) -> Self {
        let bars = || {
            MultiProgress::with_draw_target(if console::is_dumb() {
                ProgressDrawTarget::hidden()
            } else {
                ProgressDrawTarget::term_like_with_hz(Box::new(Screen(Term::buffered_stderr())), 20)
            })
        };
        let view = View { verbose, width: terminal::err_width() };
        Self {
            view,
            log: Mutex::new(RunLog::new(view)),
            bars: std::io::stderr().is_terminal().then(bars),
            shown: Mutex::default(),
            last_status: Mutex::default(),
            last_transfer_line: Mutex::default(),
            in_flight: Mutex::default(),
        }
    }

    /// For a run that an earlier command has started: its steps keep their numbers.
    pub fn follow(&self, plan: &Plan) {
        locked(&self.log).follow(plan);
    }

    /// Runs `print` with the spinners out of the way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.bars {
            Some(bars) => bars.suspend(print),
            None => print(),
        }
    }

    fn print(&self, lines: impl FnOnce(&mut RunLog) -> String) {
        let lines = lines(&mut locked(&self.log));
        if !lines.is_empty() {
            self.suspend(|| terminal::err(&lines));
        }
    }

    /// Starts a spinner or a bar, or changes its words. `None` without a terminal.
    fn draw(&self, key: &str, template: &str, text: &str) -> Option<ProgressBar> {
        let bars = self.bars.as_ref()?;
        let mut shown = locked(&self.shown);
        let bar = shown.entry(key.to_owned()).or_insert_with(|| {
            let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar = bars.add(ProgressBar::no_length().with_style(style));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        bar.set_message(terminal::safe(text).replace('\n', " "));
        Some(bar.clone())
    }

    pub fn spin(&self, key: &str, text: &str) {
        self.draw(key, SPINNER, text);
    }

    fn spin_for_step(&self, step: &str, text: &str) {
        let position = locked(&self.log).position(step);
        self.spin(step, &format!("{position}: {text}"));
    }

    fn remove(&self, key: &str) {
        locked(&self.shown).remove(key).inspect(|bar| bar.finish_and_clear());
    }

    pub fn clear(&self) {
        locked(&self.shown).drain().for_each(|(_, bar)| bar.finish_and_clear());
    }

    pub fn report(&self, task: &TaskId, activity: Activity<'_>) {
        match activity {
            Activity::Status(text) => self.status(task, text),
            Activity::Output(lines) => self.print(|log| log.output(task, lines)),
            Activity::Transfer { what, done_bytes, total_bytes } => self.transfer(task, what, done_bytes, total_bytes),
        }
    }

    fn status(&self, task: &TaskId, text: &str) {
        if locked(&self.last_status).insert(task.clone(), text.to_owned()).is_some_and(|last| last == text) {
            return;
        }
        if locked(&self.shown).contains_key(&task.step) {
            let host = task.host.as_ref().map(|host| format!("{host}: ")).unwrap_or_default();
            self.spin_for_step(&task.step, &(host + text));
        } else {
            self.print(|log| log.about(task, "...", text));
        }
    }

    fn transfer(&self, task: &TaskId, what: &str, done_bytes: u64, total_bytes: u64) {
        if done_bytes >= total_bytes {
            locked(&self.last_transfer_line).remove(task);
            return self.remove(&transfer_key(task));
        }
        if let Some(bar) = self.draw(&transfer_key(task), BAR, what) {
            bar.set_length(total_bytes);
            return bar.set_position(done_bytes);
        }
        let mut last_lines = locked(&self.last_transfer_line);
        let last_line = last_lines.entry(task.clone()).or_insert_with(Instant::now);
        if last_line.elapsed() >= TRANSFER_INTERVAL {
            *last_line = Instant::now();
            let text = format!("{what}: {} of {}", HumanBytes(done_bytes), HumanBytes(total_bytes));
            self.print(|log| log.about(task, "...", &text));
        }
    }

    /// The changes that have been announced and have not ended.
    pub fn in_flight(&self) -> Vec<String> {
        locked(&self.in_flight).iter().cloned().collect()
    }

    pub fn show(&self, record: &Record) {
        match &record.event {
            Event::StepStarted { step, start } if locked(&self.log).has_number(step) => {
                self.spin_for_step(step, &start.name);
            }
            Event::TaskStarted { task, .. } => _ = locked(&self.in_flight).insert(task.to_string()),
            Event::TaskEnded { task, .. } => {
                locked(&self.in_flight).remove(&task.to_string());
                self.remove(&transfer_key(task));
            }
            Event::StepFinished { step } | Event::StepReset { step } => self.remove(step),
            Event::Paused { .. } | Event::RunEnded { .. } | Event::UnwindStarted { .. } => self.clear(),
            Event::UndoStarted { task, .. } => {
                locked(&self.in_flight).insert(format!("the undo of {task}"));
                self.spin_for_step(&task.step, "undoing it");
            }
            Event::UndoEnded { task, .. } => _ = locked(&self.in_flight).remove(&format!("the undo of {task}")),
            _ => {}
        }
        let time = record.time.to_zoned(TimeZone::system()).strftime("%T").to_string();
        self.print(|log| log.event(&time, &record.event));
    }
}
