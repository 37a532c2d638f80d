//! Plans, events and faults as text, Markdown, graphs and HTML.

pub mod advice;
pub mod audit;
pub mod diagnosis;
pub mod ending;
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

/// Each fault with its place, and its hint below it.
pub fn faults(label: &str, fault: &Fault) -> String {
    let one = |fault: Fault| {
        let text = indent(&fault.to_string(), "    ");
        format!(
            "{label}: {}{}",
            text.trim_start(),
            fault.hint.map(|hint| format!("  hint: {hint}\n")).unwrap_or_default()
        )
    };
    fault.clone().into_list().into_iter().map(one).collect()
}

pub fn seconds(millis: u64) -> String {
    format!("{}.{} s", millis / 1000, millis % 1000 / 100)
}

fn bullets<S: AsRef<str>>(heading: &str, items: impl IntoIterator<Item = S>) -> String {
    let lines: String =
        items.into_iter().map(|item| format!("  - {}", indent(item.as_ref(), "    ").trim_start())).collect();
    if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
}
