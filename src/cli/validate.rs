//! `runbook validate`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::exit::{Exit, Outcome};
use super::options::{self, Reading};
use super::prepare::load_inventory;
use crate::engine::check;
use crate::model::fault::Fault;
use crate::model::secrets::FreeText;
use crate::report::terminal;

#[derive(Args)]
pub struct Arguments {
    /// Files, or names of built-in runbooks
    #[arg(required = true)]
    runbooks: Vec<String>,
    /// Also check host patterns against this inventory
    #[arg(short, long, value_name = "FILE", value_parser = options::path)]
    inventory: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut faults = Vec::new();
    let inventory =
        arguments.inventory.as_deref().and_then(|path| load_inventory(path).map_err(|fault| faults.push(fault)).ok());
    for reference in &arguments.runbooks {
        match check::open(reference, inventory.as_ref()) {
            Ok(_) if arguments.reading.is_json() => {}
            Ok(_) => terminal::out(&format!("{reference} is valid.\n")),
            Err(fault) => faults.push(fault),
        }
    }
    let verdict = Fault::all(faults);
    if arguments.reading.is_json() {
        let faults = verdict.as_ref().err().map(|fault| fault.redacted().into_list()).unwrap_or_default();
        terminal::json(&json!({"valid": verdict.is_ok(), "faults": faults}), true);
    }
    verdict?;
    Ok(Exit::Done)
}
