//! When each task and each undo ran, and how it ended.

use std::collections::HashMap;

use serde::Serialize;

use crate::journal::chain::Record;
use crate::journal::event::{Event, TaskResult};
use crate::model::request::TaskId;
use crate::report::duration;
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
    duration: String,
    pub bars: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Bar {
    #[serde(skip)]
    pub step: String,
    pub status: Status,
    /// The step's name in words.
    title: String,
    /// Its id, with the host and the item.
    task: String,
    /// Colour alone does not say it on paper.
    outcome: &'static str,
    /// Whether the point of no return lies just before it.
    is_past_return: bool,
    duration: String,
    /// In percent of the run's time, as `width` is.
    left: f64,
    width: f64,
}

/// A task or an undo that has ended.
struct Ended<'a> {
    task: &'a TaskId,
    result: &'a TaskResult,
    millis: u64,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Apply,
    Undo,
    VerifyUndo,
}

impl Timeline {
    /// `None` for an empty journal. It is in the order of the tasks' starts, without those that were skipped.
    pub fn of(records: &[Record], point_of_no_return: Option<&str>) -> Option<Self> {
        let start = records.first()?.time;
        let total = records.last()?.time.duration_since(start).as_secs_f64().max(0.001);
        let mut titles = HashMap::new();
        let mut bars = Vec::new();
        for record in records {
            if let Event::StepStarted { step, start } = &record.event {
                titles.insert(step, start.name.as_str());
            }
            let Some(ended) = Ended::of(&record.event) else { continue };
            let title = titles.get(&ended.task.step).copied().unwrap_or(&ended.task.step);
            bars.push(ended.bar(title, record.time.duration_since(start).as_secs_f64(), total));
        }
        bars.retain(|bar| bar.status != Status::Idle);
        bars.sort_by(|one, other| one.left.total_cmp(&other.left));
        if let Some(bar) = bars.iter_mut().find(|bar| Some(bar.step.as_str()) == point_of_no_return) {
            bar.is_past_return = true;
        }
        Some(Self { duration: duration((total * 1000.0) as u64), bars })
    }
}

impl<'a> Ended<'a> {
    fn of(event: &'a Event) -> Option<Self> {
        let (task, result, millis, phase) = match event {
            Event::TaskEnded { task, result, millis, .. } => (task, result, *millis, Phase::Apply),
            Event::UndoEnded { task, result, millis } => (task, result, *millis, Phase::Undo),
            Event::UndoVerified { task, result, millis, .. } => (task, result, *millis, Phase::VerifyUndo),
            _ => return None,
        };
        Some(Self { task, result, millis, phase })
    }

    /// `end` and `total` are seconds from the run's start.
    fn bar(&self, title: &str, end: f64, total: f64) -> Bar {
        let (status, outcome) = match self.result {
            TaskResult::Failed { .. } => (Status::Failed, "failed"),
            _ if self.phase == Phase::Undo => (Status::Undone, "undone"),
            _ if self.phase == Phase::VerifyUndo => (Status::Ok, "ok"),
            TaskResult::Done { changed: true, .. } => (Status::Changed, "changed"),
            TaskResult::Done { .. } => (Status::Ok, "ok"),
            TaskResult::Skipped { .. } => (Status::Idle, "skipped"),
        };
        let length = self.millis as f64 / 1000.0;
        let left = (100.0 * (end - length) / total).clamp(0.0, 99.5);
        let task = self.task.to_string();
        let prefix = match self.phase {
            Phase::Apply => "",
            Phase::Undo => "Undo: ",
            Phase::VerifyUndo => "Verify the undo: ",
        };
        Bar {
            step: self.task.step.clone(),
            status,
            title: safe(&format!("{prefix}{title}")),
            task: if task == title { String::new() } else { safe(&task) },
            outcome,
            is_past_return: false,
            duration: duration(self.millis),
            left,
            width: (100.0 * length / total).min(100.0 - left),
        }
    }
}
