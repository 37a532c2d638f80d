//! Where a key or a list item stands in the text, and how lines are put beside it.

use std::ops::Range;

use super::path::Slot;
use crate::model::text::indentation;

/// What stands before `offset` on its line.
pub(super) fn margin(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    &text[start..offset]
}

/// The start of the line after the one that holds `offset`.
pub(super) fn next_line(text: &str, offset: usize) -> usize {
    text[offset..].find('\n').map_or(text.len(), |at| offset + at + 1)
}

/// Whether nothing but indentation, and a list item's own dash, stands before it.
pub(super) fn starts_its_line(text: &str, slot: Slot<'_>) -> bool {
    let own_mark = if slot.key.is_some() { "" } else { "-" };
    !slot.parent.extent.is_flow && margin(text, slot.head().extent.start).trim() == own_mark
}

/// The slot's whole lines, with the comments after it that are indented further than it is.
pub(super) fn of(text: &str, slot: Slot<'_>) -> Range<usize> {
    let head = slot.head().extent;
    let before = margin(text, head.start);
    let indent = if slot.key.is_some() { before.len() } else { indentation(before) };
    let value_end = if slot.value.is_omitted() { head.end } else { slot.value.extent.end };
    // A block scalar's extent takes in the white space after it.
    let mut end = next_line(text, text[..value_end].trim_end().len());
    let mut offset = end;
    for line in text[end..].split_inclusive('\n') {
        offset += line.len();
        if line.trim().is_empty() {
            continue;
        }
        if indentation(line) <= indent {
            break;
        }
        end = offset;
    }
    head.start - before.len()..end
}

/// The bytes from just after a key's colon to the end of its value.
pub(super) fn after_colon(text: &str, slot: Slot<'_>) -> Option<Range<usize>> {
    let key_end = slot.key?.extent.end;
    let start = key_end + text[key_end..].find(':')? + 1;
    let end = if slot.value.is_omitted() { start } else { slot.value.extent.end };
    (start <= end).then_some(start..end)
}

/// `text` with `lines` at `offset`, which is the start of a line or the end of the text.
pub(super) fn insert(text: &str, offset: usize, lines: &[String]) -> String {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut edited = text[..offset].to_owned();
    if !margin(text, offset).is_empty() {
        edited += line_end;
    }
    for line in lines {
        edited += line;
        edited += line_end;
    }
    edited + &text[offset..]
}

pub(super) fn replace(text: &str, range: Range<usize>, new: &str) -> String {
    [&text[..range.start], new, &text[range.end..]].concat()
}
