//! `runbook validate`

use clap::Args;
use serde_json::json;

use super::exit::{Exit, Outcome};
use super::inventories::Inventories;
use super::options::OutputArgs;
use crate::engine::check;
use crate::inventory::hostvars::MAGIC_NAMES;
use crate::model::fault::Fault;
use crate::model::secrets::FreeText;
use crate::model::text;
use crate::report::terminal;
use crate::spec::Runbook;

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

fn warn_of_unchecked_names(reference: &str, runbook: &Runbook) {
    let names = check::bare_variables(runbook);
    let names: Vec<&String> = names.iter().filter(|name| !MAGIC_NAMES.contains(&name.as_str())).collect();
    if !names.is_empty() {
        let names = text::list_some(&names, 40);
        tracing::warn!("{reference} assumes that these names are host variables: {names}; add -i to check them");
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut faults = Vec::new();
    let inventory = arguments.inventories.load().map_err(|fault| faults.push(fault)).ok().filter(|it| it.is_given());
    for reference in &arguments.runbooks {
        match check::open(reference, inventory.as_ref()) {
            Ok(checked) => {
                if !arguments.output.is_json() {
                    terminal::out(&format!("{reference} is valid.\n"));
                }
                if inventory.is_none() {
                    warn_of_unchecked_names(reference, &checked.runbook);
                }
            }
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
