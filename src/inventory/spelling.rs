//! Unquoted numbers that lose their meaning once they are read: `0400` is 256, `1.30` is 1.3, and `12:30` is 750.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::fault::{Fault, Result};
use crate::model::yaml::{Content, Node};
use crate::model::{Value, literal};

/// How such numbers were written, by variable and number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Spellings(BTreeMap<String, BTreeMap<String, String>>);

fn octal_digits(word: &str) -> Option<&str> {
    let digits = word.strip_prefix("0o").or(word.strip_prefix('0'))?;
    (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())).then_some(digits)
}

impl Spellings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn note(&mut self, variable: &str, word: &str, read: &Value) {
        let loses_a_zero = word.contains('.') && word.ends_with('0');
        let Value::Number(number) = read else { return };
        if (loses_a_zero || word.contains(':') || octal_digits(word).is_some()) && *number.to_string() != *word {
            self.0.entry(variable.to_owned()).or_default().insert(number.to_string(), word.to_owned());
        }
    }

    pub fn note_yaml(&mut self, variable: &str, node: &Node, read: fn(&str) -> Value) {
        for scalar in node.scalars() {
            if let Content::Scalar { text, plain: true } = &scalar.content {
                self.note(variable, text, &read(text));
            }
        }
    }

    /// Gives the value.
    pub fn read_ini(&mut self, variable: &str, text: &str) -> Value {
        let value = literal::python(text);
        for word in text.split(|it: char| it.is_whitespace() || ",:[](){}".contains(it)).filter(|_| !value.is_string())
        {
            self.note(variable, word, &literal::python(word));
        }
        value
    }

    /// A number as a runbook gets it. An octal one is a file's mode, and stays as it was written.
    pub fn for_runbook(&self, variable: &str, number: &Value) -> Result<Value> {
        let Some(word) = self.0.get(variable).and_then(|words| words.get(&number.to_string())) else {
            return Ok(number.clone());
        };
        octal_digits(word).map(|digits| format!("0{digits}").into()).ok_or_else(|| {
            Fault::new(format!("the inventory's unquoted {word} is the number {number}")).hint(format!(
                "write \"{word}\" with the quotes, or {number} if that is meant; on an INI host's line, \"'{word}'\""
            ))
        })
    }
}
