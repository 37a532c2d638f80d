//! The only way to standard output and error. All that passes is redacted, and cannot control the terminal.

use std::io::Write;
use std::sync::OnceLock;

use console::{Style, Term};

use super::width::Width;
use crate::model::Value;
use crate::model::secrets::redact;
use crate::model::text::printable;

pub fn safe(text: &str) -> String {
    printable(&redact(text))
}

/// A section's title, or a step's in the run.
fn is_heading(line: &str) -> bool {
    let titles = ["Plan for ", "What will happen", "Checks", "Steps", "Manual follow-up", "Changed:"];
    titles.iter().any(|title| line.starts_with(title)) || line.get(8..).is_some_and(|rest| rest.starts_with("  Step "))
}

/// Colours a line by how it starts. This comes after `safe`, so the only escape sequences are ours.
fn painted(text: &str) -> String {
    let paint = |line: &str| {
        let word = line.trim_start();
        let starts = |marks: &[&str]| marks.iter().any(|mark| word.starts_with(mark));
        let style = if starts(&["error:", "refused:", "FAILED", "====", "Stopped"]) {
            Style::new().red().bold()
        } else if starts(&["hint:", "warning:", "note:", "undone "]) {
            Style::new().yellow()
        } else if starts(&["| +", "ok ", "changed ", "Done"]) {
            Style::new().green()
        } else if starts(&["| -"]) {
            Style::new().red()
        } else if line.contains(" DOWN ") {
            Style::new().red().bold()
        } else if is_heading(line) {
            Style::new().bold()
        } else {
            return line.to_owned();
        };
        style.force_styling(true).apply_to(line).to_string()
    };
    text.split('\n').map(paint).collect::<Vec<_>>().join("\n")
}

fn width_of(term: &Term) -> Width {
    Width(term.size_checked().map(|(_, columns)| columns.into()))
}

pub fn out_width() -> Width {
    width_of(&Term::stdout())
}

pub fn err_width() -> Width {
    width_of(&Term::stderr())
}

static OUTPUT_ERROR: OnceLock<std::io::Error> = OnceLock::new();

/// A failed write is no reason to stop a run, so it is only noted. A reader that has closed its pipe wants no more.
fn write_out(bytes: &[u8]) {
    let mut stdout = std::io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => _ = OUTPUT_ERROR.set(error),
        _ => {}
    }
}

/// The first error in writing to standard output.
pub fn output_error() -> Option<&'static std::io::Error> {
    OUTPUT_ERROR.get()
}

pub fn out(text: &str) {
    let text = safe(text);
    write_out(if console::colors_enabled() { painted(&text) } else { text }.as_bytes());
}

pub fn err(text: &str) {
    let text = safe(text);
    let _ = Term::stderr().write_all(if console::colors_enabled_stderr() { painted(&text) } else { text }.as_bytes());
}

/// Prints JSON that its caller has redacted field by field; masking the text could break its structure.
pub fn json(value: &Value, pretty: bool) {
    let text = if pretty { format!("{value:#}\n") } else { format!("{value}\n") };
    let escape = |character: char| match printable(character.encode_utf8(&mut [0; 4])) {
        shown if shown.len() == character.len_utf8() => shown,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    let text = if text.is_ascii() && !text.contains('\x7f') { text } else { text.chars().map(escape).collect() };
    write_out(text.as_bytes());
}

/// For a script of our own, which holds no secret and which masking could break.
pub fn verbatim(script: &[u8]) {
    write_out(script);
}

/// The log's way out.
pub struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        err(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
