//! When each task and each undo ran, and how it ended.

use serde::Serialize;

use crate::journal::chain::Record;
use crate::journal::event::{Event, TaskResult};
use crate::report::seconds;
use crate::report::terminal::safe;

/// Each is a class in the style sheet. A step shows the first of them that one of its tasks has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Failed,
    Undone,
    Changed,
    Ok,
    Idle,
}

#[derive(Serialize)]
pub struct Timeline {
    start: String,
    seconds: String,
    pub bars: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Bar {
    #[serde(skip)]
    pub step: String,
    pub status: Status,
    label: String,
    duration: String,
    /// In percent of the run's time, as `width` is.
    left: String,
    width: String,
}

impl Timeline {
    /// `None` for an empty journal.
    pub fn of(records: &[Record]) -> Option<Self> {
        let start = records.first()?.time;
        let total = records.last()?.time.duration_since(start).as_secs_f64().max(0.001);
        let bars = records.iter().filter_map(|record| Bar::of(record, start, total)).collect();
        Some(Self { start: start.strftime("%F %T UTC").to_string(), seconds: format!("{total:.1}"), bars })
    }
}

impl Bar {
    fn of(record: &Record, run_start: jiff::Timestamp, run_seconds: f64) -> Option<Self> {
        let (task, result, millis, is_undo) = match &record.event {
            Event::TaskEnded { task, result, millis, .. } => (task, result, *millis, false),
            Event::UndoEnded { task, result, millis } | Event::UndoVerified { task, result, millis, .. } => {
                (task, result, *millis, true)
            }
            _ => return None,
        };
        let status = match result {
            TaskResult::Failed { .. } => Status::Failed,
            _ if is_undo => Status::Undone,
            TaskResult::Done { changed: true, .. } => Status::Changed,
            TaskResult::Done { .. } => Status::Ok,
            TaskResult::Skipped { .. } => Status::Idle,
        };
        let label = if is_undo { format!("undo of {task}") } else { task.to_string() };
        let length = millis as f64 / 1000.0;
        let start = record.time.duration_since(run_start).as_secs_f64() - length;
        Some(Self {
            step: task.step.clone(),
            status,
            label: safe(&label),
            duration: seconds(millis),
            left: format!("{:.2}", (100.0 * start / run_seconds).clamp(0.0, 99.5)),
            width: format!("{:.2}", 100.0 * length / run_seconds),
        })
    }
}
