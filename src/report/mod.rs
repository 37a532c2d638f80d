//! Plans, events and faults as text, Markdown, graphs and HTML.

pub mod advice;
pub mod audit;
pub mod diagnosis;
pub mod ending;
mod excerpt;
pub mod graph;
pub mod html;
pub mod inventory;
pub mod markdown;
pub mod plan;
#[cfg(test)]
mod plan_snapshots;
pub mod progress;
pub mod reference;
mod run_log;
pub mod schema;
mod screen;
#[cfg(test)]
mod screen_snapshots;
pub mod status;
pub mod terminal;
pub mod width;

use width::Width;

use crate::model::fault::Fault;
use crate::model::text::indent;

/// How much is shown, and in how many columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    pub verbose: bool,
    pub width: Width,
}

/// Finding a line takes a pass over its file.
const MOST_EXCERPTS: usize = 20;

/// Each fault with its location, and below it the source line and the hint.
pub fn faults(label: &str, fault: &Fault) -> String {
    wrapped_faults(label, fault, Width::default())
}

pub fn wrapped_faults(label: &str, fault: &Fault, width: Width) -> String {
    let mut out = String::new();
    for (fault, count) in fault.clone().into_list().into_iter().zip(1..) {
        let message = fault.to_string();
        // Further lines are a command's output, a table or a diff.
        let (sentence, details) = message.split_once('\n').unwrap_or((&message, ""));
        out += &width.fill(&format!("{label}: "), "    ", sentence);
        out += &indent(details, "    ");
        if count <= MOST_EXCERPTS {
            out.extend(fault.place.as_deref().and_then(excerpt::of));
        }
        out.extend(fault.hint.map(|hint| width.hang("  hint: ", &hint)));
    }
    out
}

pub fn seconds(millis: u64) -> String {
    format!("{}.{} s", millis / 1000, millis % 1000 / 100)
}

/// `0.4 s`, `2 min 5 s` or `3 h 10 min`.
pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0..60 => seconds(millis),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

fn bullets<S: AsRef<str>>(heading: &str, items: impl IntoIterator<Item = S>) -> String {
    Width::default().bullets(heading, items)
}
