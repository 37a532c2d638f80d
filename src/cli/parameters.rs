//! `-e`

use clap::Args;

use crate::engine::params::Params;
use crate::inventory::vault::Vault;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::text::expand_home;
use crate::model::traced::Traced;
use crate::model::yaml::{self, Tag};
use crate::spec::Runbook;

#[derive(Args, Clone)]
pub struct Parameters {
    /// A parameter; or several, as JSON, as KEY=VALUE words, or as @FILE in YAML or JSON
    #[arg(short = 'e', long = "extra-vars", value_name = "KEY=VALUE")]
    assignments: Vec<String>,
}

impl Parameters {
    pub fn read(&self, runbook: &Runbook, vault: &Vault) -> Result<Params> {
        let mut given = Params::new();
        for assignment in &self.assignments {
            given.extend(match assignment.strip_prefix('@') {
                Some(file) => {
                    let opened = vault.open(&expand_home(file))?;
                    mapping(file, &opened.text, opened.was_encrypted, vault)?
                }
                None if assignment.trim_start().starts_with('{') => mapping("-e", assignment, false, vault)?,
                None => words(assignment, |name| runbook.params.contains_key(name))?,
            });
        }
        Ok(given)
    }
}

fn mapping(file: &str, text: &str, is_secret: bool, vault: &Vault) -> Result<Params> {
    let root = yaml::parse(file, text)?;
    let not_a_mapping =
        || Fault::new("parameters must be a mapping").hint("write `name: value` on each line").at(&root.place);
    let mut given = Params::new();
    for (key, node) in root.entries().ok_or_else(not_a_mapping)? {
        let value = match node.text().filter(|_| node.tag == Some(Tag::Vault)) {
            Some(envelope) => Traced::secret(vault.reveal(envelope).map_err(|fault| fault.at(&key.place))?.into()),
            None if is_secret => Traced::secret(node.value()),
            None => node.value().into(),
        };
        given.insert(key.text().unwrap_or_default().to_owned(), value);
    }
    Ok(given)
}

/// `a=1 b=2` sets both, as in Ansible, if each word sets a declared parameter. Anything else is one value.
fn words(assignment: &str, is_declared: impl Fn(&str) -> bool) -> Result<Params> {
    // The word is not quoted back, as it may be a secret that lost its name.
    let bad =
        || Fault::new("an -e argument has no `=`").hint("write -e name=value, -e '{\"name\": \"value\"}' or -e @FILE");
    let (name, value) = assignment.split_once('=').ok_or_else(bad)?;
    let pair = |name: &str, value: &str| (name.trim().to_owned(), Value::from(value).into());
    let is_quoted_phrase = value.starts_with(['"', '\'']) && value.ends_with(['"', '\'']) && value.contains(' ');
    let words = shlex::split(assignment).filter(|words| words.len() > 1 || is_quoted_phrase);
    let pairs = words.and_then(|words| {
        let declared = |word: &String| word.split_once('=').filter(|it| is_declared(it.0)).map(|it| pair(it.0, it.1));
        words.iter().map(declared).collect()
    });
    Ok(pairs.unwrap_or_else(|| [pair(name, value)].into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn several_words_are_several_parameters_only_if_each_is_declared() {
        for (assignment, expected) in [
            ("a=1 b=2", json!({"a": "1", "b": "2"})),
            ("a='x y' b=", json!({"a": "x y", "b": ""})),
            ("a=\"x y\"", json!({"a": "x y"})),
            ("a=apt-get -y upgrade", json!({"a": "apt-get -y upgrade"})),
            ("a=1 c=2", json!({"a": "1 c=2"})),
            ("a=it's\\ #1", json!({"a": "it's\\ #1"})),
        ] {
            let given = words(assignment, |name| matches!(name, "a" | "b")).unwrap();
            assert_eq!(Traced::from_iter(given).value, expected, "{assignment}");
        }
    }
}
