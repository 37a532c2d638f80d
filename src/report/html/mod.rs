//! A run as one page that needs nothing else, not even a script.
//!
//! Text is redacted here, before it is cut or split into lines. The template escapes it.

mod drawing;
mod summary;
mod timeline;

use drawing::Drawing;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;
use summary::Summary;
use timeline::Timeline;

use super::audit;
use super::terminal::safe;
use crate::journal::chain::{Chain, Record};
use crate::journal::event::Event;
use crate::journal::state::RunState;
use crate::model::fault::{Fault, Result};
use crate::model::template;

#[derive(Serialize)]
struct Page {
    title: String,
    css: &'static str,
    integrity: String,
    runbook: String,
    is_damaged: bool,
    summary: Summary,
    graph: Drawing,
    timeline: Option<Timeline>,
    log: Vec<LogEntry>,
}

#[derive(Serialize)]
struct LogEntry {
    time: String,
    headline: String,
    details: Vec<String>,
    is_open: bool,
}

pub fn page(chain: &Chain, state: &RunState, status: &str) -> Result<String> {
    let start = &state.start;
    let timeline = Timeline::of(&chain.records, state.point_of_no_return());
    let bars = timeline.as_ref().map_or(&[][..], |timeline| &timeline.bars);
    let integrity = match &chain.damage {
        Some(damage) => format!("The journal is DAMAGED: {damage}."),
        None => format!("The journal is intact. Its head is {}.", chain.head()),
    };
    let page = Page {
        title: safe(&format!("{}: {status} (run {})", start.plan.runbook, start.run)),
        css: include_str!("report.css"),
        integrity: safe(&integrity),
        runbook: safe(&start.plan.runbook),
        is_damaged: chain.damage.is_some(),
        summary: Summary::of(&chain.records, state, status),
        graph: Drawing::of(&start.plan, bars),
        timeline,
        log: chain.records.iter().filter_map(LogEntry::of).collect(),
    };
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
        .render_str(include_str!("report.html"), template::context(page))
        .map_err(|error| Fault::new(format!("cannot render the report: {error}")))
}

impl LogEntry {
    fn of(record: &Record) -> Option<Self> {
        let entry = audit::entry(&record.event)?;
        Some(Self {
            time: record.time.strftime("%T").to_string(),
            headline: safe(&entry.headline),
            details: lines(&shortened(&entry.details)),
            is_open: starts_open(&record.event),
        })
    }
}

/// The run's start, each diff and each failure are shown without a click.
fn starts_open(event: &Event) -> bool {
    match event {
        Event::RunStarted(_) | Event::StepFailed { .. } => true,
        Event::TaskStarted { intent, .. } => intent.change.diffs.iter().any(|diff| !diff.unified.is_empty()),
        Event::TaskEnded { result, .. } | Event::UndoEnded { result, .. } | Event::UndoVerified { result, .. } => {
            result.fault().is_some()
        }
        _ => false,
    }
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

/// Keeps the start and the end of long output. It is redacted first, since a cut could hide what gives a key away.
fn shortened(details: &str) -> String {
    const KEPT_BYTES: usize = 16 << 10;
    let details = safe(details);
    if details.len() <= 3 * KEPT_BYTES {
        return details;
    }
    let head = details.floor_char_boundary(KEPT_BYTES);
    let tail = details.floor_char_boundary(details.len() - KEPT_BYTES);
    format!(
        "{}\n[{} bytes are left out; `runbook audit show` prints everything]\n{}",
        &details[..head],
        tail - head,
        &details[tail..]
    )
}
