//! The data of Kubernetes Secrets.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{MASK, MASKED_EVERYWHERE};
use crate::model::{Value, yaml};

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

/// The same for what a command has printed, if that is YAML or JSON.
pub fn remember_in_output(text: &str) {
    if text.contains("Secret")
        && let Ok(document) = yaml::parse("", text)
    {
        remember(&document.value());
    }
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
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, in_secret, on_data)),
        Value::Object(fields) => fields.values_mut().for_each(|item| visit(item, in_secret, on_data)),
        _ => {}
    }
}
