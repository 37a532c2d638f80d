//! `runbook validate`

use clap::Args;
use serde_json::json;

use super::exit::{Exit, Outcome};
use super::inventories::Inventories;
use super::options::OutputArgs;
use crate::engine::check;
use crate::model::fault::Fault;
use crate::model::secrets::FreeText;
use crate::report::terminal;

#[derive(Args)]
pub struct Arguments {
    /// Files, or names of built-in runbooks
    #[arg(required = true)]
    runbooks: Vec<String>,
    #[command(flatten)]
    inventories: Inventories,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut faults = Vec::new();
    let inventory = arguments.inventories.load().map_err(|fault| faults.push(fault)).ok().filter(|it| it.is_given());
    for reference in &arguments.runbooks {
        match check::open(reference, inventory.as_ref()) {
            Ok(_) if arguments.output.is_json() => {}
            Ok(_) => terminal::out(&format!("{reference} is valid.\n")),
            Err(fault) => faults.push(fault),
        }
    }
    let verdict = Fault::all(faults);
    if arguments.output.is_json() {
        let faults = verdict.as_ref().err().map(|fault| fault.redacted().into_list()).unwrap_or_default();
        terminal::json(&json!({"valid": verdict.is_ok(), "faults": faults}), true);
    }
    verdict?;
    Ok(Exit::Done)
}
