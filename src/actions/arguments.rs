//! Checks an action's arguments against its schema, and forgives what YAML makes ambiguous.

use serde::de::DeserializeOwned;

use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::template::is_template;
use crate::model::yaml::Node;
use crate::model::{Fields, Value, text};
use crate::spec::ansible;

/// One argument of an action, read from the JSON Schema of its type.
pub struct Argument<'a> {
    pub name: &'a str,
    pub required: bool,
    pub schema: &'a Value,
}

pub fn arguments(schema: &Value) -> Vec<Argument<'_>> {
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(name, schema)| Argument { name, required: is_required(name), schema }).collect()
}

impl Argument<'_> {
    pub fn kind(&self) -> &str {
        let kind = &self.schema["type"];
        self.schema["format"]
            .as_str()
            .filter(|format| *format == "duration")
            .or(kind.as_str())
            .or(kind[0].as_str())
            .unwrap_or("any")
    }

    pub fn choices(&self) -> Vec<&str> {
        self.schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn convert(&self, value: &Value) -> Result<Value> {
        let word =
            value.as_str().map(str::to_owned).or((value.is_number() || value.is_boolean()).then(|| value.to_string()));
        let converted = match (self.kind(), word) {
            (_, Some(word)) if !self.choices().is_empty() && !self.choices().contains(&word.as_str()) => {
                return Err(Fault::unknown(self.name, &word, self.choices()));
            }
            ("any", _) => Some(value.clone()),
            ("duration", Some(word)) => Some(word.parse::<HumanDuration>()?.to_string().into()),
            ("string", word) => word.map(Value::from),
            ("boolean", word) => word.and_then(|word| text::boolean(&word)).map(Value::from),
            ("integer", word) => word.and_then(|word| word.parse::<i64>().ok()).map(Value::from),
            ("array", Some(word)) => Some(vec![word].into()),
            ("array", None) => value.is_array().then(|| value.clone()),
            (_, _) => value.is_object().then(|| value.clone()),
        };
        converted
            .ok_or_else(|| Fault::new(format!("`{}` must be of type {}", self.name, self.kind())).hint("fix its value"))
    }
}

/// The faults that can be seen before templates are rendered.
pub fn check(action: &str, schema: &Value, args: &Node) -> Vec<Fault> {
    let known = arguments(schema);
    let Some(entries) = args.entries() else {
        return vec![
            Fault::new(format!("`{action}` takes a mapping of arguments"))
                .hint(format!("write `{action}: {{name: value}}`"))
                .at(&args.place),
        ];
    };
    let mut faults = Vec::new();
    for (key, value) in &entries {
        let name = key.text().unwrap_or_default();
        match known.iter().find(|argument| argument.name == name) {
            None => {
                let fault = Fault::unknown(&format!("argument of {action}"), name, known.iter().map(|it| it.name));
                let hint = ansible::argument_hint(action, name).map(str::to_owned).or(fault.hint.clone());
                faults.push(Fault { hint, ..fault }.at(&key.place));
            }
            Some(_) if value.is_null() || value.text().is_some_and(is_template) => {}
            Some(argument) => faults.extend(argument.convert(&value.value()).err().map(|fault| fault.at(&value.place))),
        }
    }
    for missing in
        known.iter().filter(|argument| argument.required && args.get(argument.name).is_none_or(Node::is_null))
    {
        let hint = format!("add it: {}", missing.schema["description"].as_str().unwrap_or_default());
        faults.push(Fault::new(format!("`{action}` needs `{}`", missing.name)).hint(hint).at(&args.place));
    }
    faults
}

/// Rendered arguments as the action's type. A null argument counts as not given.
pub(super) fn parse<T: DeserializeOwned + schemars::JsonSchema>(args: &Value) -> Result<T> {
    let schema = schemars::schema_for!(T).to_value();
    let mut fields = Fields::new();
    for argument in arguments(&schema) {
        if let Some(value) = args.get(argument.name).filter(|value| !value.is_null()) {
            fields.insert(argument.name.to_owned(), argument.convert(value)?);
        }
    }
    serde_path_to_error::deserialize(Value::from(fields))
        .map_err(|error| Fault::new(format!("bad argument: {error}")).hint("fix the step's arguments"))
}
