//! The JSON Schema of a runbook file, drawn from the keys and the actions.

use serde_json::json;

use crate::actions::arguments::{Argument, arguments};
use crate::actions::catalogue::{CATALOGUE, Entry};
use crate::engine::step_host;
use crate::model::{Fields, Value};
use crate::spec::keys::{self, Keys, Shape};

const SCALAR: [&str; 3] = ["string", "number", "boolean"];

fn list_of(definition: &str) -> Value {
    json!({"type": "array", "items": {"$ref": format!("#/definitions/{definition}")}})
}

fn shape(shape: Shape) -> Value {
    match shape {
        Shape::Text => json!({"type": SCALAR}),
        Shape::Flag => json!({"enum": [true, false, "yes", "no"]}),
        Shape::Words(words) => json!({"enum": words}),
        Shape::TextOrList => json!({"type": ["string", "array"]}),
        Shape::Conditions => json!({"anyOf": [{"type": SCALAR}, {"type": "array", "items": {"type": SCALAR}}]}),
        Shape::Mapping => json!({"type": "object"}),
        Shape::Any => json!({}),
        Shape::Params => json!({"type": "object", "additionalProperties": object(&[keys::PARAM], Fields::new())}),
        Shape::Steps => list_of("step"),
        Shape::Checks => list_of("check"),
        Shape::Invariants => list_of("invariant"),
        Shape::Undo => object(&[keys::CALL], Fields::new()),
    }
}

fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = description.replace('\n', " ").into();
    schema
}

fn object(tables: &[Keys], more: Fields) -> Value {
    let keys = tables.concat().into_iter().map(|(key, kind, about)| (key.to_owned(), described(shape(kind), about)));
    json!({"type": "object", "properties": keys.chain(more).collect::<Fields>(), "additionalProperties": false})
}

fn argument(argument: &Argument) -> Value {
    let own = match (argument.kind(), argument.choices()) {
        (_, choices) if !choices.is_empty() => json!({"enum": choices}),
        ("any", _) => json!({}),
        ("string" | "duration", _) => json!({"type": SCALAR}),
        ("array", _) => json!({"type": ["array", "string"]}),
        (kind, _) => json!({"type": kind}),
    };
    let forms = json!({"anyOf": [own, {"$ref": "#/definitions/template"}, {"type": "null"}]});
    described(forms, argument.schema["description"].as_str().unwrap_or_default())
}

fn action(entry: &Entry) -> Value {
    let all = arguments(&entry.schema);
    let properties: Fields = all.iter().map(|it| (it.name.to_owned(), argument(it))).collect();
    let implied = step_host::argument(entry);
    let required: Vec<&str> =
        all.iter().filter(|it| it.required && Some(it.name) != implied).map(|it| it.name).collect();
    let schema = json!({
        "type": ["object", "null"],
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    });
    described(schema, entry.schema["description"].as_str().unwrap_or_default())
}

/// An entry of a list of `definition`s: a block of more such entries, or else `single`.
fn block_or(definition: &str, block_keys: &[Keys], single: Value) -> Value {
    let list = described(list_of(definition), "The steps or checks that share the other keys of this block.");
    let block = object(block_keys, Fields::from_iter([(keys::BLOCK.to_owned(), list)]));
    json!({"if": {"required": [keys::BLOCK]}, "then": block, "else": single})
}

pub fn runbook() -> Value {
    let actions = |only_reading: bool| -> Fields {
        let entries = CATALOGUE.iter().filter(|entry| !only_reading || entry.apply.is_none());
        entries.map(|entry| (entry.name.to_owned(), json!({"$ref": format!("#/definitions/{}", entry.name)}))).collect()
    };
    let step = object(&[keys::CALL, keys::CHECK, keys::STEP, keys::USE], actions(false));
    let check = object(&[keys::CALL, keys::CHECK], actions(true));
    let invariant = object(&[keys::CALL, keys::CHECK, keys::INVARIANT], actions(true));
    let mut definitions = Fields::from_iter([
        ("template".to_owned(), json!({"type": "string", "pattern": r"\{[{%]"})),
        ("step".to_owned(), block_or("step", &[keys::BLOCK_OF_CHECKS, keys::BLOCK_OF_STEPS], step)),
        ("check".to_owned(), block_or("check", &[keys::BLOCK_OF_CHECKS], check)),
        ("invariant".to_owned(), block_or("invariant", &[keys::BLOCK_OF_CHECKS], invariant)),
    ]);
    definitions.extend(CATALOGUE.iter().map(|entry| (entry.name.to_owned(), action(entry))));
    let mut schema = object(&[keys::RUNBOOK], Fields::new());
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A runbook".into();
    schema["required"] = json!(["version", "name", "steps"]);
    schema["definitions"] = definitions.into();
    schema
}
