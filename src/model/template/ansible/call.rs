//! One call of a filter or a test, with its arguments as plain data and bound to their names as in Python.

use minijinja::value::{Kwargs, ValueKind, from_args};
use minijinja::{Error, ErrorKind, State};

use crate::model::fault::{Fault, Result};
use crate::model::template::{Context, raise};
use crate::model::{Fields, Value};

/// A name, the names of the parameters after the subject, and the function.
pub type Definition = (&'static str, &'static [&'static str], fn(&Call) -> Result<Value>);

/// Stands for any number of arguments. The parameters after it can only be given by name.
pub const REST: &str = "*";

/// Deeper data could overflow the stack.
const DEEPEST: usize = 128;

pub struct Call {
    name: &'static str,
    pub subject: Value,
    named: Fields,
    pub rest: Vec<Value>,
}

impl Call {
    pub fn make(state: &State, definition: &Definition, arguments: &[Context]) -> Result<Value, Error> {
        let (name, parameters, function) = *definition;
        let (subject, positional, keywords): (&Context, &[Context], Kwargs) = from_args(arguments)?;
        let mut call = Self { name, subject: data(state, subject)?, named: Fields::new(), rest: Vec::new() };
        let mut by_position = parameters.iter().take_while(|parameter| **parameter != REST);
        for argument in positional {
            let argument = data(state, argument)?;
            match by_position.next() {
                Some(parameter) => call.named.extend([((*parameter).to_owned(), argument)]),
                None if parameters.contains(&REST) => call.rest.push(argument),
                None => return Err(raise(call.fault("has too many arguments", &usage(parameters)))),
            }
        }
        for keyword in keywords.args() {
            if !parameters.contains(&keyword) {
                return Err(raise(call.fault(&format!("has no argument `{keyword}` here"), &usage(parameters))));
            }
            call.named.insert(keyword.to_owned(), data(state, keywords.peek(keyword)?)?);
        }
        function(&call).map_err(raise)
    }

    pub fn fault(&self, problem: &str, hint: &str) -> Fault {
        Fault::new(format!("`{}` {problem}", self.name)).hint(hint)
    }

    fn wrong_type(&self, parameter: &str, wanted: &str) -> Fault {
        self.fault(&format!("needs {wanted} as its `{parameter}`"), "correct that argument")
    }

    /// Null counts as left out.
    pub fn optional(&self, parameter: &str) -> Option<&Value> {
        self.named.get(parameter).filter(|value| !value.is_null())
    }

    pub fn required(&self, parameter: &str) -> Result<&Value> {
        self.named.get(parameter).ok_or_else(|| self.fault(&format!("needs its `{parameter}`"), "add that argument"))
    }

    pub fn flag(&self, parameter: &str, default: bool) -> bool {
        self.named.get(parameter).map_or(default, is_true)
    }

    pub fn count(&self, parameter: &str) -> Result<Option<usize>> {
        let count = |value: &Value| value.as_u64().and_then(|count| usize::try_from(count).ok());
        let wrong = || self.wrong_type(parameter, "a whole number of 0 or more");
        self.optional(parameter).map(|value| count(value).ok_or_else(wrong)).transpose()
    }

    pub fn word(&self, parameter: &str) -> Result<&str> {
        self.required(parameter)?.as_str().ok_or_else(|| self.wrong_type(parameter, "text"))
    }

    pub fn word_or<'a>(&'a self, parameter: &str, default: &'a str) -> Result<&'a str> {
        self.optional(parameter).map_or(Ok(default), |_| self.word(parameter))
    }

    /// The subject as text.
    pub fn text(&self) -> Result<String> {
        self.text_of(&self.subject)
    }

    pub fn text_of(&self, value: &Value) -> Result<String> {
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) => Ok(python_number(number)),
            _ => Err(self.fault(
                &format!("needs text, and was given {}", kind(value)),
                "for each item of a list, use `map`; for the value as Python prints it, add `| string` before it",
            )),
        }
    }

    /// What a loop over the value gives.
    pub fn items_of(&self, value: &Value) -> Result<Vec<Value>> {
        match value {
            Value::Array(items) => Ok(items.clone()),
            Value::Object(fields) => Ok(fields.keys().map(|key| key.as_str().into()).collect()),
            _ => Err(self.fault(
                &format!("needs a list, and was given {}", kind(value)),
                "put a single value in brackets, or split text with `| split`",
            )),
        }
    }
}

fn usage(parameters: &[&str]) -> String {
    let named: Vec<&str> = parameters.iter().copied().filter(|parameter| *parameter != REST).collect();
    if named.is_empty() { "remove it".to_owned() } else { format!("its arguments are: {}", named.join(", ")) }
}

pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}

pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// A form in which two values are equal if they are in Python, where `1`, `1.0` and `True` are one.
pub fn comparable(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => u8::from(*flag).into(),
        Value::Number(number) => number.to_string().trim_end_matches(".0").parse().unwrap_or_else(|_| value.clone()),
        Value::Array(items) => items.iter().map(comparable).collect(),
        Value::Object(fields) => fields.iter().map(|(key, item)| (key.clone(), comparable(item))).collect(),
        Value::Null | Value::String(_) => value.clone(),
    }
}

/// Rust changes to an exponent where Python does, but writes it without a sign and a leading zero.
pub fn python_number(number: &serde_json::Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return number.to_string() };
    let text = format!("{float:?}");
    match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text,
    }
}

/// Reads all of a value, so a secret in any part of it makes the result one.
pub fn data(state: &State, value: &Context) -> Result<Value, Error> {
    data_within(state, value, DEEPEST)
}

fn data_within(state: &State, value: &Context, depth: usize) -> Result<Value, Error> {
    let refusal = |problem: &str, hint: &str| raise(Fault::new(problem).hint(hint));
    let depth = depth.checked_sub(1).ok_or_else(|| refusal("a value is nested too deeply", "flatten it"))?;
    state.consume_fuel(1 + value.as_str().map_or(0, str::len) as u64 / 64)?;
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Ok(Value::Null),
        ValueKind::Bool => Ok(value.is_true().into()),
        ValueKind::Number => {
            let number = serde_json::to_value(value).ok().filter(Value::is_number);
            number.ok_or_else(|| refusal("a number is too large", "add `| string` to use it as text"))
        }
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.checked().map(|item| data_within(state, &item?, depth)).collect()
        }
        ValueKind::Map => {
            let entry = |key: Context| {
                let name = key.as_str().ok_or_else(|| refusal("a mapping's key is not text", "put it in quotes"))?;
                Ok((name.to_owned(), data_within(state, &value.get_item(&key)?, depth)?))
            };
            value.try_iter()?.map(entry).collect()
        }
        _ => Ok(value.to_string().into()),
    }
}
