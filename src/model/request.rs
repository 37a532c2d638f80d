//! A step's work for one host, fully rendered.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Value;
use super::secrets::{self, FreeText, MASK, MASKED_EVERYWHERE};
use super::work::{Change, Output, SECRET_CHANGES};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub become_user: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<super::duration::HumanDuration>,
    /// Whether its output is secret.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    /// Set if a secret went into it. Redacting puts this in the place of the real values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub masked: Option<Box<Masked>>,
    /// Set if its secrets could not be read back from the run's directory.
    #[serde(skip)]
    pub is_incomplete: bool,
}

/// A request's values as they may be shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Masked {
    pub args: Value,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<String>,
    pub secrets: Vec<String>,
}

impl Request {
    /// Whether both do the same, whatever their time limits.
    pub fn does_the_same_as(&self, other: &Self) -> bool {
        (&self.args, &self.env, &self.stdin) == (&other.args, &other.env, &other.stdin)
            && self.become_user == other.become_user
    }

    fn secrets(&self) -> impl Iterator<Item = &String> {
        self.masked.iter().flat_map(|masked| &masked.secrets)
    }

    /// Masks the secrets that it was given, in something that comes back from it and is only shown.
    pub fn mask<T: FreeText>(&self, mut answer: T) -> T {
        if self.masked.is_some() {
            answer.rewrite(&secrets::masker(self.secrets()));
        }
        answer
    }

    /// What it replaces is likely an older secret, so no content is shown.
    pub fn mask_change(&self, mut change: Change) -> Change {
        if self.masked.is_some() {
            change.diffs.iter_mut().for_each(|diff| diff.hide(SECRET_CHANGES));
        }
        self.mask(change)
    }

    /// Marks the parts of its output that are secret, or that hold a secret that it was given.
    pub fn guard(&self, output: &mut Output) {
        if !self.secret && self.masked.is_none() {
            return;
        }
        let is_secret = |name: &str| self.secret && name != "rc";
        // A warning on stderr is masked here, and is no secret when another command prints it.
        let own = output.fields.iter().filter(|(name, _)| is_secret(name) && *name != "stderr");
        let own: Vec<String> = own.flat_map(|(_, value)| secrets::texts_in(value)).collect();
        own.iter().for_each(|text| secrets::remember(text));
        let mask = secrets::masker(self.secrets().chain(own.iter().filter(|text| text.len() < MASKED_EVERYWHERE)));
        for (name, value) in &output.fields {
            let mut masked = value.clone();
            match value {
                Value::Null | Value::Bool(_) => {}
                _ if is_secret(name) && *value != "" => masked = MASK.into(),
                _ => masked.rewrite(&mask),
            }
            if masked != *value {
                output.masked.insert(name.clone(), masked);
            }
        }
        output.summary.rewrite(&mask);
        output.outstanding.rewrite(&mask);
    }

    /// What stands before a command that has a `become_user`.
    pub fn user_label(&self) -> String {
        self.become_user.as_ref().map(|user| format!("(as {user}) ")).unwrap_or_default()
    }

    /// Its values as one text, secrets and all.
    pub fn unmasked(&self) -> String {
        let env = self.env.iter().map(|(name, value)| format!("{name}={} ", super::shell::quote(value)));
        let call = match &self.args {
            Value::String(command) => command.trim_end().to_owned(),
            args => format!("{} {args}", self.action),
        };
        let stdin = self.stdin.iter().map(|stdin| format!(" <<< {}", Value::from(stdin.as_str())));
        std::iter::once(self.user_label()).chain(env).chain([call]).chain(stdin).collect()
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.redacted().unmasked())
    }
}

impl FreeText for Request {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        if let Some(masked) = self.masked.take() {
            self.args = masked.args;
            self.env = masked.env;
            self.stdin = masked.stdin;
        }
        secrets::kubernetes::mask(&mut self.args);
        self.args.rewrite(edit);
        self.env.values_mut().for_each(|value| value.rewrite(edit));
        self.stdin.rewrite(edit);
    }
}
