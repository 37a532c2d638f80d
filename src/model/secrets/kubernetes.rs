//! The data of Kubernetes Secrets.

use base64::prelude::{BASE64_STANDARD, Engine};

use serde_json::json;

use super::{MASK, MASKED_EVERYWHERE};
use crate::model::{Fields, Value, text, yaml};

/// Remembers the data of every Secret in `value`.
pub fn remember(value: &Value) {
    visit(&mut value.clone(), false, &|field, text| {
        super::remember(text);
        let decoded = BASE64_STANDARD.decode(&*text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        // A short one is a user's name or a port.
        if let Some(plain) = decoded.filter(|plain| field == "data" && plain.len() >= MASKED_EVERYWHERE) {
            super::remember(&plain);
        }
    });
}

/// The same for what a command has printed.
pub fn remember_in_output(text: &str) {
    if !text.contains("Secret") {
        return;
    }
    match yaml::parse("", text) {
        Ok(document) => remember(&document.value()),
        Err(_) => remember(&json!({"kind": "Secret", "data": data_among_other_lines(text)})),
    }
}

/// The base64 values below each `data` key, in YAML or JSON with other output around it.
fn data_among_other_lines(text: &str) -> Fields {
    const SHORTEST: usize = 8;
    let mut data = Fields::new();
    let mut data_indentation = None;
    for line in text.lines() {
        let (key, value) = line.split_once(':').unwrap_or_default();
        let value = value.trim_matches([' ', '"', ',', '\r']);
        let indentation = text::indentation(line);
        data_indentation = data_indentation.filter(|outer| indentation > *outer);
        if data_indentation.is_some() && value.len() >= SHORTEST && BASE64_STANDARD.decode(value).is_ok() {
            data.insert(value.to_owned(), value.into());
        } else if data_indentation.is_none() && key.trim_matches([' ', '"', '-']) == "data" {
            data_indentation = Some(indentation);
        }
    }
    data
}

/// Masks the data of every Secret in `value`.
pub fn mask(value: &mut Value) {
    visit(value, false, &|_, text| MASK.clone_into(text));
}

/// Calls `on_data` with the name of the field, and each text in it.
fn visit(value: &mut Value, in_secret: bool, on_data: &dyn Fn(&str, &mut String)) {
    let kind = value.get("kind").and_then(Value::as_str).unwrap_or_default().to_lowercase();
    let in_secret = in_secret || matches!(kind.as_str(), "secret" | "secrets" | "secretlist");
    for field in ["data", "stringData"].into_iter().filter(|_| in_secret) {
        for item in value.get_mut(field).and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut()) {
            if let Value::String(text) = item {
                on_data(field, text);
            }
        }
    }
    // kubectl keeps the data here too, perhaps with values that have changed since.
    if let Some(Value::String(text)) =
        value.get_mut("kubectl.kubernetes.io/last-applied-configuration").filter(|_| in_secret)
    {
        on_data("annotations", text);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, in_secret, on_data)),
        Value::Object(fields) => fields.values_mut().for_each(|item| visit(item, in_secret, on_data)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secrets_data_is_found_between_other_lines() {
        let yaml =
            "== before\napiVersion: v1\ndata:\n  a: Zmlyc3QtdmFsdWU=\nkind: Secret\nmetadata:\n  name: abcdefgh\ndone";
        let json =
            "== before\n{\n    \"data\": {\n        \"a\": \"Zmlyc3QtdmFsdWU=\"\n    },\n    \"kind\": \"Secret\"\n}";
        for text in [yaml, json] {
            assert_eq!(Vec::from_iter(data_among_other_lines(text).keys()), ["Zmlyc3QtdmFsdWU="]);
        }
    }
}
