//! The scripts that run on hosts, and the one builder that composes them.
//!
//! A script's inputs have upper-case names, and its own variables lower-case ones.
//! It gets the functions of `lib/` that it names.
//! Each script runs in a subshell, and so does each function that sets a variable, so they share none.

mod input;
mod library;
#[cfg(test)]
mod lint;
#[cfg(test)]
pub mod rig;

use std::collections::{BTreeMap, BTreeSet};

pub use input::Input;

use crate::model::duration::HumanDuration;
use crate::model::shell::quote;

/// The script in a file, with its inputs: `script!("scripts/stop.sh" for facts, PODS = pods)`.
/// `for` adds the inputs that describe a host.
macro_rules! script {
    ($file:literal $(for $facts:expr)? $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::shell::Script::new(include_str!($file))
            $(.inputs($facts.shell_inputs()))?
            $(.input(stringify!($name), &$value))*
    };
}

/// The same for a script of one line, which is given in place of the file's name.
macro_rules! one_liner {
    ($code:literal $(for $facts:expr)? $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::shell::Script::new($code)
            $(.inputs($facts.shell_inputs()))?
            $(.input(stringify!($name), &$value))*
    };
}

pub(crate) use {one_liner, script};

/// One or more scripts that run in order, as root by default, until one fails.
#[derive(Clone, Debug, Default)]
pub struct Script {
    parts: Vec<Part>,
    pub stdin: Option<String>,
    /// For secrets, which must not show in a process list.
    pub env: BTreeMap<String, String>,
    pub timeout: Option<HumanDuration>,
    pub root: Option<bool>,
}

#[derive(Clone, Debug)]
struct Part {
    code: &'static str,
    inputs: BTreeMap<&'static str, String>,
}

/// Where a host keeps what runs leave there.
pub struct Directories<'a> {
    /// Shell code that sets `$state`, which may depend on the login's rights.
    pub find_state: &'a str,
    /// `RUN/TASK`, for a script that changes something and so may set files aside.
    pub task: Option<&'a str>,
}

impl Script {
    /// The macros call this. The test that lints every script finds them by the macros' names.
    pub fn new(code: &'static str) -> Self {
        Self { parts: vec![Part { code, inputs: BTreeMap::new() }], ..Self::default() }
    }

    pub fn input(self, name: &'static str, value: &(impl Input + ?Sized)) -> Self {
        self.inputs([(name, value.text())])
    }

    pub fn inputs(mut self, inputs: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        if let Some(part) = self.parts.last_mut() {
            part.inputs.extend(inputs);
        }
        self
    }

    /// Runs `next` afterwards. Both have the same standard input and environment.
    pub fn then(mut self, next: Self) -> Self {
        self.parts.extend(next.parts);
        self.env.extend(next.env);
        self.stdin = next.stdin.or(self.stdin);
        self.timeout = next.timeout.or(self.timeout);
        self.root = next.root.or(self.root);
        self
    }

    pub fn stdin(self, stdin: impl Into<String>) -> Self {
        Self { stdin: Some(stdin.into()), ..self }
    }

    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn timeout(self, timeout: HumanDuration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    pub fn with_root(self, root: bool) -> Self {
        Self { root: Some(root), ..self }
    }

    /// The text for `sh`. Of the `shared` inputs and each part's own, only those are set that are read.
    pub fn compose(&self, shared: &[(&str, &str)], directories: &Directories<'_>) -> String {
        let mut names = BTreeSet::new();
        let mut parts = String::new();
        for part in &self.parts {
            let named = library::names_reached_from(part.code);
            let inputs = part.inputs.iter().map(|(name, value)| (*name, value.as_str()));
            parts += &format!("(\n{}{}\n)\n", assignments(inputs, &named), part.code.trim_end());
            names.extend(named);
        }

        let mut text = "set -eu\nexport LC_ALL=C\n".to_owned();
        let task = directories.task.filter(|_| names.contains("ASIDE"));
        if names.contains("STATE") || task.is_some() {
            text += &format!("STATE=$(\n{}echo \"$state\"\n)\n", directories.find_state);
        }
        if let Some(task) = task {
            text += &format!("ASIDE=$STATE/aside/{}\n", quote(task));
        }
        text += &assignments(shared.iter().copied(), &names);
        text += &library::definitions(&names);
        text + &parts
    }
}

impl FromIterator<Script> for Script {
    fn from_iter<T: IntoIterator<Item = Script>>(scripts: T) -> Self {
        scripts.into_iter().fold(Self::default(), Self::then)
    }
}

fn assignments<'a>(inputs: impl Iterator<Item = (&'a str, &'a str)>, read: &BTreeSet<&str>) -> String {
    inputs.filter(|(name, _)| read.contains(name)).map(|(name, value)| format!("{name}={}\n", quote(value))).collect()
}
