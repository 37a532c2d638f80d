//! `runbook plan`

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::connection::Access;
use super::exit::{Exit, Failure, Outcome};
use super::inventories::Inventories;
use super::options::{self, Globals};
use super::parameters::Parameters;
use super::prepare::Invocation;
use super::session::Connected;
use crate::engine::drift::SavedPlan;
use crate::engine::inputs::Inputs;
use crate::engine::lock::Purpose;
use crate::model::fault::Fault;
use crate::model::plan::Plan;
use crate::model::secrets::FreeText;
use crate::model::to_value;
use crate::report::progress::Progress;
use crate::report::{self, terminal};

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
    let connected =
        Connected::new(&invocation.setup(), &arguments.access, None, Purpose::Start, Arc::new(Progress::new()))?;
    let plan = invocation.plan(&connected).await.plan;
    show(&plan, arguments.output)?;
    if let Some(path) = &arguments.out {
        let login = arguments.access.connection.login(&connected.reader.cluster.fleet);
        SavedPlan::new(&Inputs { login, ..invocation.inputs() }, &plan).store(path)?;
        terminal::err(&format!(
            "Saved. To run it: runbook apply --plan {}\n",
            crate::model::shell::quote(&path.to_string_lossy())
        ));
    }
    Ok(Exit::Done)
}

/// Prints the plan, and fails if `apply` would refuse it.
pub fn show(plan: &Plan, format: Format) -> Outcome<()> {
    let plan = plan.redacted();
    match format {
        Format::Text => terminal::out(&report::plan::text(&plan)),
        Format::Json => terminal::json(&to_value(&plan), true),
        Format::Markdown => terminal::out(&report::markdown::plan(&plan)),
        Format::Mermaid => terminal::out(&report::graph::mermaid(&plan)),
        Format::Dot => terminal::out(&report::graph::dot(&plan)),
    }
    Fault::all(plan.refusals).map_err(Failure::refused)
}
