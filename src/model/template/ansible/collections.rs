//! Lists and mappings.

use indexmap::IndexMap;
use serde_json::json;

use super::call::{Call, Definition, REST, comparable, kind};
use crate::model::fault::Result;
use crate::model::template::LONGEST_RESULT;
use crate::model::{Fields, Value};

pub const FILTERS: &[Definition] = &[
    ("union", &["b"], |call| of_two_sets(call, |_, _| true)),
    ("intersect", &["b"], |call| of_two_sets(call, |in_first, in_second| in_first && in_second)),
    ("difference", &["b"], |call| of_two_sets(call, |_, in_second| !in_second)),
    ("symmetric_difference", &["b"], |call| of_two_sets(call, |in_first, in_second| in_first != in_second)),
    ("flatten", &["levels", "skip_nulls"], |call| {
        let levels = call.count("levels")?.unwrap_or(usize::MAX);
        Ok(flatten(call.items_of(&call.subject)?, levels, call.flag("skip_nulls", true)).into())
    }),
    ("product", &[REST], product),
    ("combine", &[REST, "recursive", "list_merge"], combine),
    ("items2dict", &["key_name", "value_name"], items2dict),
    ("dict2items", &["key_name", "value_name"], dict2items),
    ("type_debug", &[], type_debug),
];

/// Each item once, in the order of the list.
pub fn set(items: &[Value]) -> IndexMap<Value, Value> {
    let mut set = IndexMap::new();
    for item in items {
        set.entry(comparable(item)).or_insert_with(|| item.clone());
    }
    set
}

/// Ansible promises no order. A plan must be the same each time, so the items keep theirs.
fn of_two_sets(call: &Call, keeps: fn(bool, bool) -> bool) -> Result<Value> {
    let lists = [call.items_of(&call.subject)?, call.items_of(call.required("b")?)?];
    let first = set(&lists[0]);
    let second = set(&lists[1]);
    let kept =
        set(&lists.concat()).into_iter().filter(|(it, _)| keeps(first.contains_key(it), second.contains_key(it)));
    Ok(kept.map(|(_, item)| item).collect())
}

fn flatten(items: Vec<Value>, levels: usize, skips_nulls: bool) -> Vec<Value> {
    let mut flat = Vec::new();
    for item in items {
        match item {
            _ if skips_nulls && (item.is_null() || item == "None" || item == "null") => {}
            Value::Array(inner) if levels > 0 => flat.extend(flatten(inner, levels - 1, skips_nulls)),
            other => flat.push(other),
        }
    }
    flat
}

fn product(call: &Call) -> Result<Value> {
    let mut rows = vec![Vec::new()];
    let mut size = 0;
    for list in std::iter::once(&call.subject).chain(&call.rest) {
        let items = call.items_of(list)?;
        size = size * items.len() + rows.len() * (list.to_string().len() + items.len() * size_of::<Value>());
        if size > LONGEST_RESULT {
            return Err(call.fault("would give more than 16 MiB", "give it shorter lists"));
        }
        let longer = |row: &Vec<Value>, item| [row.as_slice(), std::slice::from_ref(item)].concat();
        rows = rows.iter().flat_map(|row| items.iter().map(|item| longer(row, item))).collect();
    }
    Ok(rows.into())
}

fn mapping<'v>(call: &Call, value: &'v Value) -> Result<&'v Fields> {
    value.as_object().ok_or_else(|| {
        call.fault(&format!("needs a mapping, and was given {}", kind(value)), "check the value with `| type_debug`")
    })
}

fn combine(call: &Call) -> Result<Value> {
    let terms = std::iter::once(&call.subject).chain(&call.rest).cloned().collect();
    // From the strongest, since the ways to merge lists are not associative.
    let mut combined = Fields::new();
    for weaker in flatten(terms, 1, true).iter().rev() {
        combined = merge(call, mapping(call, weaker)?, &combined)?;
    }
    Ok(combined.into())
}

fn merge(call: &Call, weaker: &Fields, stronger: &Fields) -> Result<Fields> {
    if weaker == stronger {
        return Ok(stronger.clone());
    }
    let mut merged = weaker.clone();
    for (key, new) in stronger {
        let value = match (weaker.get(key), new) {
            (Some(Value::Object(old)), Value::Object(new)) if call.flag("recursive", false) => {
                merge(call, old, new)?.into()
            }
            (Some(Value::Array(old)), Value::Array(new)) => merge_lists(call, old, new)?.into(),
            _ => new.clone(),
        };
        merged.insert(key.clone(), value);
    }
    Ok(merged)
}

fn merge_lists(call: &Call, old: &[Value], new: &[Value]) -> Result<Vec<Value>> {
    let repeated = set(new);
    let only_old: Vec<Value> = old.iter().filter(|it| !repeated.contains_key(&comparable(it))).cloned().collect();
    Ok(match call.word_or("list_merge", "replace")? {
        "replace" => new.to_vec(),
        "keep" => old.to_vec(),
        "append" => [old, new].concat(),
        "prepend" => [new, old].concat(),
        "append_rp" => [&only_old, new].concat(),
        "prepend_rp" => [new, &only_old].concat(),
        _ => {
            let hint = "use replace, keep, append, prepend, append_rp or prepend_rp";
            return Err(call.fault("does not support this `list_merge`", hint));
        }
    })
}

fn dict2items(call: &Call) -> Result<Value> {
    let key_name = call.word_or("key_name", "key")?;
    let value_name = call.word_or("value_name", "value")?;
    Ok(mapping(call, &call.subject)?.iter().map(|(key, value)| json!({key_name: key, value_name: value})).collect())
}

fn items2dict(call: &Call) -> Result<Value> {
    let key_name = call.word_or("key_name", "key")?;
    let value_name = call.word_or("value_name", "value")?;
    let entry = |item: &Value| Some((item.get(key_name)?.as_str()?.to_owned(), item.get(value_name)?.clone()));
    call.items_of(&call.subject)?.iter().map(entry).collect::<Option<Value>>().ok_or_else(|| {
        call.fault("needs a key that is text, and a value, in each item", "name them with `key_name` and `value_name`")
    })
}

fn type_debug(call: &Call) -> Result<Value> {
    let name = match &call.subject {
        Value::Null => "NoneType",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "int",
        Value::String(_) => "str",
        Value::Array(_) => "list",
        Value::Object(_) => "dict",
    };
    Ok(name.into())
}
