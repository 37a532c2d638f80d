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
pub mod schema;
mod screen;
pub mod status;
pub mod terminal;

use crate::model::fault::Fault;
use crate::model::text::indent;

/// Finding a line takes a pass over its file.
const MOST_EXCERPTS: usize = 20;

/// Each fault with its location, and below it the source line and the hint.
pub fn faults(label: &str, fault: &Fault) -> String {
    let mut out = String::new();
    for (fault, count) in fault.clone().into_list().into_iter().zip(1..) {
        out += &format!("{label}: {}", indent(&fault.to_string(), "    ").trim_start());
        if count <= MOST_EXCERPTS {
            out.extend(fault.place.as_deref().and_then(excerpt::of));
        }
        out.extend(fault.hint.map(|hint| format!("  hint: {hint}\n")));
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
    let lines: String =
        items.into_iter().map(|item| format!("  - {}", indent(item.as_ref(), "    ").trim_start())).collect();
    if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
}
