//! Descriptions of runbooks and actions, drawn from their definitions.

use indexmap::IndexMap;

use crate::actions::arguments::{Argument, arguments};
use crate::actions::catalogue::{CATALOGUE, Entry};
use crate::engine::whole_effect_of;
use crate::model::Value;
use crate::model::work::Effect;
use crate::model::yaml::Node;
use crate::spec::{Runbook, Step};

const INTRODUCTION: &str = "# Actions

This page is the output of `runbook actions`. A step's `timeout` bounds an action's waits.
Later steps read an action's outputs as `steps.ID.NAME`.
The parts of the built-in procedures are on [a page of their own](internal-actions.md).

";
const INTERNAL_INTRODUCTION: &str = "# Internal actions

This page is the output of `runbook actions --internal`.
Each of these actions is a part of one built-in procedure, and expects the steps that come before it there.
You need them to adapt a copy of a built-in runbook. For a runbook of your own, see the [general actions](actions.md).

";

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
    let steps =
        runbook.steps.iter().map(|step| format!("{}: {} [{}]", step.id, title(step), effect(whole_effect_of(step))));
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

pub fn action(entry: &Entry) -> String {
    let needs = if entry.scope.needs_hosts() { "; needs `hosts`" } else { "" };
    let heading = format!("\n## {}\n\n{} ({}{needs})\n", entry.name, prose(&entry.schema), effect(entry.effect));
    let argument_row = |argument: &Argument<'_>| {
        let required = if argument.required { ", required" } else { "" };
        format!("| `{}` | {}{required} | {} |\n", argument.name, type_name(argument), prose(argument.schema))
    };
    let output_row = |output: &Argument<'_>| {
        let may_be_null = output.schema["type"].as_array().is_some_and(|types| types.contains(&"null".into()));
        let null = if may_be_null { " or null" } else { "" };
        format!("| `{}` | {}{null} | {} |\n", output.name, type_name(output), prose(output.schema))
    };
    let argument_rows: String = arguments(&entry.schema).iter().map(argument_row).collect();
    let output_rows: String = arguments(&(entry.outputs)()).iter().map(output_row).collect();
    heading + &table("Argument", &argument_rows) + &table("Output", &output_rows)
}

fn type_name(field: &Argument<'_>) -> String {
    if field.choices().is_empty() { field.kind().to_owned() } else { field.choices().join(", ") }
}

fn table(subject: &str, rows: &str) -> String {
    if rows.is_empty() { String::new() } else { format!("\n| {subject} | Type | Meaning |\n|---|---|---|\n{rows}") }
}

/// The general actions or the internal ones, as Markdown.
pub fn actions(internal: bool) -> String {
    let entries: Vec<&Entry> = CATALOGUE.iter().filter(|entry| entry.is_internal == internal).collect();
    let mut index = IndexMap::<&str, Vec<String>>::new();
    for entry in &entries {
        let prefix = entry.name.split('.').next().unwrap_or_default();
        index.entry(prefix).or_default().push(format!("[{}](#{})", entry.name, entry.name.replace('.', "")));
    }
    let mut page = if internal { INTERNAL_INTRODUCTION } else { INTRODUCTION }.to_owned();
    page.extend(index.values().map(|links| format!("- {}\n", links.join(", "))));
    page.extend(entries.into_iter().map(action));
    page
}
