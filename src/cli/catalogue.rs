//! `runbook list`, `runbook show` and `runbook actions`

use clap::Args;
use serde_json::json;

use super::exit::{Exit, Outcome};
use super::options::OutputArgs;
use crate::actions::catalogue::{self, CATALOGUE, Entry};
use crate::engine::{check, whole_effect_of};
use crate::model::fault::{Fault, Result};
use crate::report::{reference, terminal};
use crate::spec::library::{BUILT_IN_PREFIX, built_in_names};

#[derive(Args)]
pub struct Show {
    /// A file, or the name of a built-in runbook
    name: String,
    /// Print its YAML, to copy and adapt
    #[arg(long)]
    source: bool,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Args)]
pub struct Actions {
    /// Describe only this action
    name: Option<String>,
    /// Describe only the parts of the built-in procedures, which the text otherwise leaves out
    #[arg(long)]
    internal: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn list(output: OutputArgs) -> Outcome {
    let runbooks = built_in_names()
        .map(|name| Ok(check::open(&format!("{BUILT_IN_PREFIX}{name}"), None)?.runbook))
        .collect::<Result<Vec<_>>>()?;
    if output.is_json() {
        terminal::json(
            &runbooks.iter().map(|runbook| json!({"name": runbook.name, "description": runbook.description})).collect(),
            true,
        );
    } else {
        let first_sentence =
            |description: &str| description.split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned();
        let rows: Vec<_> =
            runbooks.iter().map(|runbook| vec![runbook.name.clone(), first_sentence(&runbook.description)]).collect();
        terminal::out(&crate::model::text::table(&rows));
    }
    Ok(Exit::Done)
}

pub fn show(arguments: &Show) -> Outcome {
    let check::Checked { runbook, sources } = check::open(&arguments.name, None)?;
    let source = sources.0.values().next().map_or("", String::as_str);
    if arguments.output.is_json() {
        let step = |step| {
            json!({
                "name": reference::title(step),
                "id": step.id,
                "action": step.action(),
                "effect": whole_effect_of(step),
            })
        };
        let steps: Vec<_> = runbook.steps.iter().map(step).collect();
        terminal::json(
            &json!({
                "name": runbook.name,
                "description": runbook.description,
                "params": runbook.params,
                "steps": steps,
                "source": source,
            }),
            true,
        );
    } else {
        terminal::out(&if arguments.source { source.to_owned() } else { reference::runbook(&runbook) });
    }
    Ok(Exit::Done)
}

pub fn actions(arguments: &Actions) -> Outcome {
    let unknown = |name: &String| Fault::unknown("action", name, CATALOGUE.iter().map(|entry| entry.name));
    let chosen = arguments.name.as_ref().map(|name| catalogue::find(name).ok_or_else(|| unknown(name))).transpose()?;
    if arguments.output.is_json() {
        let describe = |entry: &Entry| {
            json!({
                "name": entry.name,
                "effect": entry.effect,
                "internal": entry.is_internal,
                "arguments": entry.schema,
                "outputs": (entry.outputs)(),
            })
        };
        let entries = CATALOGUE.iter().filter(|entry| entry.is_internal || !arguments.internal);
        let entries = entries.filter(|entry| chosen.is_none_or(|chosen| chosen.name == entry.name));
        terminal::json(&entries.map(describe).collect(), true);
    } else {
        terminal::out(chosen.map_or_else(|| reference::actions(arguments.internal), reference::action).trim_start());
    }
    Ok(Exit::Done)
}
