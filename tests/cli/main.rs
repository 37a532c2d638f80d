//! What needs no host: bad input, the catalogue, the docs and the stored formats.

mod bad_input;
mod formats;
mod manual;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

/// Runs a command line in the project's folder.
fn runbook(line: &str) -> support::Ran {
    support::run(Command::new(support::RUNBOOK).args(line.split_whitespace()).current_dir(env!("CARGO_MANIFEST_DIR")))
}
