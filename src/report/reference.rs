//! Descriptions of runbooks and actions, drawn from their definitions.

use crate::actions::arguments::arguments;
use crate::actions::catalogue::{CATALOGUE, Entry};
use crate::engine::effect_of;
use crate::model::Value;
use crate::model::work::Effect;
use crate::model::yaml::Node;
use crate::spec::{Runbook, Step};

fn effect(effect: Effect) -> &'static str {
    match effect {
        Effect::ReadOnly => "read-only",
        Effect::Contained => "writes only things of its own",
        Effect::Reversible => "undone by a rollback",
        Effect::Residue => "stays after a rollback",
        Effect::Commits => "undone only if it fails",
        Effect::Irreversible => "cannot be undone",
    }
}

pub fn title(step: &Step) -> &str {
    step.name.as_ref().and_then(Node::text).unwrap_or(step.action())
}

pub fn runbook(runbook: &Runbook) -> String {
    let params = runbook.params.iter().map(|(name, param)| {
        let default = param.default.as_ref().map_or("required".to_owned(), |value| {
            if value.is_null() { "optional".to_owned() } else { format!("default {value}") }
        });
        format!("{name} ({}, {default}): {}", param.kind.name(), param.description)
    });
    let steps = runbook.steps.iter().map(|step| format!("{}: {} [{}]", step.id, title(step), effect(effect_of(step))));
    let sections = [
        super::bullets("\nParameters", params),
        super::bullets("\nPreconditions", runbook.preconditions.iter().map(title)),
        super::bullets("\nSteps", steps),
    ];
    format!("{}\n{}\n{}", runbook.name, runbook.description.trim_end(), sections.concat())
}

fn prose(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn action(entry: &Entry) -> String {
    let place = if entry.scope.needs_hosts() { "; needs `hosts`" } else { "" };
    let mut out = format!("\n## {}\n\n{} ({}{place})\n", entry.name, prose(&entry.schema), effect(entry.effect));
    for (index, argument) in arguments(&entry.schema).iter().enumerate() {
        out += if index == 0 { "\n| Argument | Type | Meaning |\n|---|---|---|\n" } else { "" };
        let kind =
            if argument.choices().is_empty() { argument.kind().to_owned() } else { argument.choices().join(", ") };
        out += &format!(
            "| `{}` | {kind}{} | {} |\n",
            argument.name,
            if argument.required { ", required" } else { "" },
            prose(argument.schema)
        );
    }
    out
}

/// Every typed action, as Markdown.
pub fn actions() -> String {
    let introduction =
        "# Actions\n\nThis page is the output of `runbook actions`. A step's `timeout` bounds an action's waits.\n";
    std::iter::once(introduction.to_owned()).chain(CATALOGUE.iter().map(action)).collect()
}
