//! Checks the fields that a template reads of a step's result and of `cluster`, against their JSON Schemas.

use std::sync::LazyLock;

use serde_json::json;

use crate::actions::catalogue::{self, schema_of};
use crate::decide::overview::Overview;
use crate::model::fault::{Fault, Result};
use crate::model::template::lookup::ANY_KEY;
use crate::model::yaml::Node;
use crate::model::{Fields, Value};
use crate::spec::{Body, RUN, Step};

static CLUSTER: LazyLock<Value> = LazyLock::new(schema_of::<Overview>);

/// The schema of each field that one task of the step gives.
pub fn outputs(step: &Step) -> Fields {
    let of_any_type = |name: &str| (name.to_owned(), json!({}));
    match &step.body {
        Body::Work(_) if step.action() == RUN => ["rc", "stdout", "stderr"].into_iter().map(of_any_type).collect(),
        Body::Work(_) => {
            let schema = catalogue::find(step.action()).map(|entry| (entry.outputs)()).unwrap_or_default();
            schema["properties"].as_object().cloned().unwrap_or_default()
        }
        Body::Use { runbook, .. } => {
            let entries = runbook.outputs.iter().flat_map(Node::entries).flatten();
            let mut fields: Fields = entries.filter_map(|(key, _)| key.text()).map(of_any_type).collect();
            fields.insert("outputs".to_owned(), json!({"properties": fields.clone()}));
            fields
        }
        Body::Pause { .. } => Fields::new(),
    }
}

/// `keys` follow `steps.ID`.
pub fn check_result(step: &Step, keys: &[&str]) -> Result<()> {
    let mut fields = outputs(step);
    fields.extend(["changed", "skipped"].map(|name| (name.to_owned(), json!({}))));
    fields.insert("items".to_owned(), json!({"items": {"properties": fields.clone()}}));
    fields.insert("hosts".to_owned(), json!({"additionalProperties": {"properties": fields.clone()}}));
    walk(&json!({"properties": fields}), result_name(step), keys)
}

/// `keys` follow `result`, in `until`.
pub fn check_try(step: &Step, keys: &[&str]) -> Result<()> {
    walk(&json!({"properties": outputs(step)}), result_name(step), keys)
}

/// `keys` follow `cluster`.
pub fn check_cluster(keys: &[&str]) -> Result<()> {
    walk(&CLUSTER, "cluster".to_owned(), keys)
}

fn result_name(step: &Step) -> String {
    match &step.body {
        Body::Work(_) if step.action() == RUN => "a command's result".to_owned(),
        Body::Use { runbook, .. } => format!("the result of {}", runbook.name),
        Body::Work(_) | Body::Pause { .. } => format!("the result of {}", step.action()),
    }
}

fn walk(schema: &Value, owner: String, keys: &[&str]) -> Result<()> {
    let Some((key, rest)) = keys.split_first() else { return Ok(()) };
    match schema["properties"].as_object() {
        Some(_) if *key == ANY_KEY => Ok(()),
        Some(fields) => match fields.get(*key) {
            Some(field) => walk(field, owner, rest),
            None => {
                let fault = Fault::unknown(&format!("field of {owner}"), key, fields.keys());
                let whole = key.strip_suffix("_lines").filter(|whole| fields.contains_key(*whole));
                Err(Fault { hint: whole.map(|whole| format!("write `{whole}.splitlines()`")).or(fault.hint), ..fault })
            }
        },
        None => match schema.get("items").or(schema.get("additionalProperties")) {
            Some(element) => walk(element, owner, rest),
            None => Ok(()),
        },
    }
}
