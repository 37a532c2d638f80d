//! Jinja takes any text that is not empty as true. Here "false" and "no" are refused in a condition instead.

use std::borrow::Cow;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, State, filters};

use super::{Context, raise};
use crate::model::fault::Fault;

/// The filter that is put after each operand of a condition, and the test that `select` uses if it is given none.
pub(super) const AS_CONDITION: &str = "as_condition";

/// What Ansible's `bool` filter knows.
pub fn ansible_bool(value: &Context) -> Option<bool> {
    match value.to_string().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" | "" => Some(false),
        _ => value.is_none().then_some(false),
    }
}

fn to_bool(value: Context) -> Result<bool, Error> {
    if value.is_undefined() {
        return Err(minijinja::ErrorKind::UndefinedError.into());
    }
    ansible_bool(&value).ok_or_else(|| {
        let hint = "use true, yes, on, 1, false, no, off or 0; to check whether it is empty, use `| length > 0`";
        raise(Fault::new("`bool` was given a value that is neither true nor false").hint(hint))
    })
}

fn as_condition(value: Context) -> Result<Context, Error> {
    let word = value.as_str().map(str::trim).filter(|word| !word.is_empty());
    if word.is_some_and(|word| ansible_bool(&word.into()) == Some(false)) {
        let hint = "add `| bool` to read it as false, or `| length > 0` to check whether it is empty";
        return Err(raise(Fault::new("text that says false, no, off or 0 would count as true here").hint(hint)));
    }
    Ok(value)
}

type Name<'a> = Option<Cow<'a, str>>;
type Arguments = Rest<ValueOrKwargs>;
type Selected = Result<Vec<Context>, Error>;

fn or_condition(test: Name<'_>) -> Name<'_> {
    test.or(Some(AS_CONDITION.into()))
}

fn select(state: &mut State, list: Context, test: Name<'_>, arguments: Arguments) -> Selected {
    filters::select(state, list, or_condition(test), arguments)
}

fn reject(state: &mut State, list: Context, test: Name<'_>, arguments: Arguments) -> Selected {
    filters::reject(state, list, or_condition(test), arguments)
}

fn selectattr(state: &mut State, list: Context, key: Cow<'_, str>, test: Name<'_>, arguments: Arguments) -> Selected {
    filters::selectattr(state, list, key, or_condition(test), arguments)
}

fn rejectattr(state: &mut State, list: Context, key: Cow<'_, str>, test: Name<'_>, arguments: Arguments) -> Selected {
    filters::rejectattr(state, list, key, or_condition(test), arguments)
}

/// For runbooks. An inventory's own templates give what Ansible gives.
pub(super) fn strict(mut environment: Environment<'static>) -> Environment<'static> {
    environment.add_filter("bool", to_bool);
    environment.add_filter(AS_CONDITION, as_condition);
    environment.add_test(AS_CONDITION, |value: Context| as_condition(value).map(|value| value.is_true()));
    environment.add_filter("select", select);
    environment.add_filter("reject", reject);
    environment.add_filter("selectattr", selectattr);
    environment.add_filter("rejectattr", rejectattr);
    environment
}
