//! Tests of lists, and of a step's result.

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind};

use super::BUILTIN;
use super::call::{Call, Definition, comparable, is_true};
use super::collections::set;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::template::{Context, raise};

pub const TESTS: &[Definition] = &[
    ("subset", &["b"], |call| is_subset(call, &call.subject, call.required("b")?)),
    ("superset", &["b"], |call| is_subset(call, call.required("b")?, &call.subject)),
    ("contains", &["value"], contains),
    ("any", &[], |call| Ok(call.items_of(&call.subject)?.iter().any(is_true).into())),
    ("all", &[], |call| Ok(call.items_of(&call.subject)?.iter().all(is_true).into())),
    ("truthy", &[], |call| Ok(is_true(&call.subject).into())),
    ("falsy", &[], |call| Ok((!is_true(&call.subject)).into())),
];

/// Each test, the field that it reads, and what that must be.
pub const RESULT_TESTS: [(&str, &str, bool); 5] = [
    ("changed", "changed", true),
    ("skipped", "skipped", true),
    ("failed", "failed", true),
    ("succeeded", "failed", false),
    ("success", "failed", false),
];

fn is_subset(call: &Call, part: &Value, whole: &Value) -> Result<Value> {
    let whole = set(&call.items_of(whole)?);
    Ok(call.items_of(part)?.iter().all(|item| whole.contains_key(&comparable(item))).into())
}

fn contains(call: &Call) -> Result<Value> {
    if let Value::String(text) = &call.subject {
        return Ok(text.contains(call.word("value")?).into());
    }
    Ok(set(&call.items_of(&call.subject)?).contains_key(&comparable(call.required("value")?)).into())
}

/// These read one field, so that a secret in another is not read.
pub fn add_results_to(environment: &mut Environment<'static>) {
    for (name, field, wanted) in RESULT_TESTS {
        let test = move |result: &Context| -> Result<bool, Error> {
            match result.kind() {
                ValueKind::Map => Ok(result.get_attr(field)?.is_true() == wanted),
                ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
                _ => {
                    let fault = Fault::new(format!("`{name}` needs a step's result"));
                    Err(raise(fault.hint(format!("write `steps.ID is {name}`"))))
                }
            }
        };
        environment.add_test(name, test);
        environment.add_test(format!("{BUILTIN}{name}"), test);
    }
}
