//! `runbook plan`

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::connection::Access;
use super::exit::{Exit, Failure, Outcome};
use super::inventories::Inventories;
use super::options::{self, Globals};
use super::parameters::Parameters;
use super::prepare::{Invocation, Planned};
use super::session::Connected;
use crate::engine::drift::SavedPlan;
use crate::engine::inputs::Inputs;
use crate::engine::lock::Purpose;
use crate::model::fault::Fault;

use crate::model::to_value;
use crate::report::progress::Progress;
use crate::report::{self, View, terminal};

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.required_unless_present("kubeconfig")))]
pub struct Arguments {
    /// A file, or the name of a built-in runbook
    runbook: String,
    #[command(flatten)]
    inventories: Inventories,
    #[command(flatten)]
    parameters: Parameters,
    /// Save the plan, for `apply --plan`
    #[arg(long, value_name = "FILE", value_parser = options::path)]
    out: Option<PathBuf>,
    /// How to print the plan
    #[arg(long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    access: Access,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Mermaid,
    Dot,
}

pub async fn run(arguments: Arguments, globals: &Globals) -> Outcome {
    let invocation = Invocation::open(&arguments.runbook, arguments.inventories.load(), globals)?;
    arguments.out.iter().try_for_each(|path| options::require_replaceable(path, "{\n  \"format\":", "a saved plan"))?;
    let given = arguments.parameters.read(&invocation.checked.runbook, &invocation.inventory.local.vault)?;
    let invocation = invocation.with_params(given)?;
    let connected = Connected::new(
        &invocation.setup(),
        &arguments.access,
        None,
        Purpose::Start,
        Arc::new(Progress::new(globals.is_verbose())),
    )?;
    let planned = invocation.plan(&connected).await;
    show(&planned, arguments.output, globals)?;
    if let Some(path) = &arguments.out {
        let login = arguments.access.connection.login(&connected.reader.cluster.fleet);
        SavedPlan::new(&Inputs { login, ..invocation.inputs() }, &planned.plan).store(path)?;
        terminal::err(&format!(
            "Saved. To run it: runbook apply --plan {}\n",
            crate::model::shell::quote(&path.to_string_lossy())
        ));
    }
    Ok(Exit::Done)
}

/// Prints the plan, and fails if `apply` would refuse it.
pub fn show(planned: &Planned, format: Format, globals: &Globals) -> Outcome<()> {
    let plan = planned.as_shown();
    match format {
        Format::Text => {
            let view = View { verbose: globals.is_verbose(), width: terminal::out_width() };
            terminal::out(&report::plan::text(&plan, &planned.origin, view))
        }
        Format::Json => terminal::json(&to_value(&plan), true),
        Format::Markdown => terminal::out(&report::markdown::plan(&plan)),
        Format::Mermaid => terminal::out(&report::graph::mermaid(&plan)),
        Format::Dot => terminal::out(&report::graph::dot(&plan)),
    }
    Fault::all(plan.refusals).map_err(Failure::refused)
}
