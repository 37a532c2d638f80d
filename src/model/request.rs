//! A step's work for one host, fully rendered.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Value;
use super::secrets::FreeText;

/// One host's share of a step, for one item of its list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub step: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.step)?;
        self.item.iter().try_for_each(|item| write!(f, " #{}", item + 1))?;
        self.host.iter().try_for_each(|host| write!(f, " on {host}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub action: String,
    /// The command for `run`, else the action's arguments.
    pub args: Value,
    #[serde(rename = "become", skip_serializing_if = "Option::is_none")]
    pub sudo: Option<bool>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<super::span::Span>,
    /// Whether its output is secret.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

impl Request {
    /// Masks the output from now on, if it is secret.
    pub fn guard(&self, output: &super::work::Output) {
        let secret = output.fields.iter().filter(|(name, _)| self.secret && !matches!(name.as_str(), "rc" | "stderr"));
        secret.for_each(|(_, value)| super::secrets::remember_value(value));
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.env.iter().try_for_each(|(name, value)| write!(f, "{name}={} ", super::shell::quote(value)))?;
        match &self.args {
            Value::String(command) => f.write_str(command.trim_end())?,
            args => write!(f, "{} {args}", self.action)?,
        }
        self.stdin.iter().try_for_each(|stdin| write!(f, " <<< {}", Value::from(stdin.as_str())))
    }
}

impl FreeText for Request {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.args.rewrite(edit);
        self.env.values_mut().for_each(|value| value.rewrite(edit));
        self.stdin.rewrite(edit);
    }
}
