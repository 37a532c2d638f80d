//! JSON as Python writes it.

use super::call::{Call, Definition, REST, python_number};
use crate::model::Value;
use crate::model::fault::Result;

pub const FILTERS: &[Definition] = &[
    ("to_json", &[REST, "indent", "sort_keys", "ensure_ascii"], |call| to_json(call, None, false)),
    ("to_nice_json", &["indent", "sort_keys", REST, "ensure_ascii"], |call| to_json(call, Some(4), true)),
    ("from_json", &[], from_json),
];

const WIDEST_INDENT: usize = 16;

fn to_json(call: &Call, indent: Option<usize>, sorts_keys: bool) -> Result<Value> {
    let indent = call.count("indent")?.or(indent);
    if indent > Some(WIDEST_INDENT) {
        return Err(call.fault(&format!("cannot indent by more than {WIDEST_INDENT}"), "give a smaller `indent`"));
    }
    let mut value = call.subject.clone();
    if call.flag("sort_keys", sorts_keys) {
        value.sort_all_objects();
    }
    let text = written(&value, indent, 0);
    Ok(if call.flag("ensure_ascii", true) { in_ascii(&text) } else { text }.into())
}

fn written(value: &Value, indent: Option<usize>, depth: usize) -> String {
    let inner = |item: &Value| written(item, indent, depth + 1);
    let (opening, items, closing): (_, Vec<String>, _) = match value {
        Value::Array(items) => ('[', items.iter().map(inner).collect(), ']'),
        Value::Object(fields) => {
            let entry = |(key, item): (&String, &Value)| format!("{}: {}", Value::from(key.as_str()), inner(item));
            ('{', fields.iter().map(entry).collect(), '}')
        }
        Value::Number(number) => return python_number(number),
        other => return other.to_string(),
    };
    let Some(indent) = indent.filter(|_| !items.is_empty()) else {
        return format!("{opening}{}{closing}", items.join(", "));
    };
    let outside = format!("\n{}", " ".repeat(indent * depth));
    let inside = outside.clone() + &" ".repeat(indent);
    format!("{opening}{inside}{}{outside}{closing}", items.join(&format!(",{inside}")))
}

fn in_ascii(json: &str) -> String {
    let mut ascii = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => ascii.push(byte.into()),
            _ => ascii += &format!("\\u{unit:04x}"),
        }
    }
    ascii
}

/// The parser rounds a whole number that does not fit in 64 bits.
fn has_huge_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= 2_f64.powi(63)),
        Value::Array(items) => items.iter().any(has_huge_number),
        Value::Object(fields) => fields.values().any(has_huge_number),
        _ => false,
    }
}

fn from_json(call: &Call) -> Result<Value> {
    let value = serde_json::from_str(&call.text()?).map_err(|error| {
        let problem = format!("found no valid JSON at line {}, column {}", error.line(), error.column());
        call.fault(&problem, "check that the text contains JSON and nothing else")
    })?;
    if has_huge_number(&value) {
        return Err(call.fault("found a number that is too large to keep exactly", "extract it with `regex_search`"));
    }
    Ok(value)
}
