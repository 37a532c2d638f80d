//! The pieces of YAML that an edit writes.

use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::text::indentation;
use crate::model::yaml::{self, Content, Node};

/// A text, and how it is to be written.
#[derive(Clone, Copy)]
pub enum Scalar<'a> {
    /// In double quotes only if YAML would otherwise read another text.
    Plain(&'a str),
    SingleQuoted(&'a str),
    DoubleQuoted(&'a str),
}

impl Scalar<'_> {
    pub(super) fn source(self) -> String {
        match self {
            Self::Plain(text) if reads_as_itself(text) => text.to_owned(),
            Self::SingleQuoted(text) if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', "''")),
            Self::Plain(text) | Self::SingleQuoted(text) | Self::DoubleQuoted(text) => Value::from(text).to_string(),
        }
    }

    pub(super) fn node(self) -> Result<Node> {
        yaml::parse("", &self.source())
    }
}

fn reads_as_itself(text: &str) -> bool {
    yaml::parse("", text).is_ok_and(|node| !node.is_null() && node.text() == Some(text))
}

/// A key with its value and comments, as lines without the key's indentation and without line ends.
#[derive(Clone)]
pub struct Entry(pub(super) Vec<String>);

impl Entry {
    pub fn new(key: &str, value: Scalar<'_>) -> Self {
        Self(vec![format!("{}: {}", Scalar::Plain(key).source(), value.source())])
    }

    /// A key with no value.
    pub fn bare(key: &str) -> Self {
        Self(vec![format!("{}:", Scalar::Plain(key).source())])
    }

    /// From lines of a document, the first of which holds the key.
    pub(super) fn of(lines: &str) -> Self {
        let indent = indentation(lines);
        Self(lines.lines().map(|line| line[indentation(line).min(indent)..].to_owned()).collect())
    }

    /// This as the only entry below `key`.
    pub(super) fn below(&self, key: &str) -> Self {
        Self([Self::bare(key).0, self.indented(2)].concat())
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.0.iter().map(String::len).sum()
    }

    pub(super) fn indented(&self, indent: usize) -> Vec<String> {
        let margin = " ".repeat(indent);
        self.0
            .iter()
            .map(|line| if line.trim().is_empty() { line.clone() } else { format!("{margin}{line}") })
            .collect()
    }

    /// A mapping of this entry alone. Its aliases stand for the anchors of `document`.
    pub(super) fn mapping(&self, document: &str) -> Result<Node> {
        let text = self.0.join("\n") + "\n";
        yaml::parse("", &text).or_else(|fault| {
            let whole = yaml::parse("", &format!("{document}\n{text}"))?;
            let Content::Map(pairs) = &whole.content else { return Err(fault) };
            Ok(Node { content: Content::Map(pairs.last().cloned().into_iter().collect()), ..whole })
        })
    }

    pub(super) fn pair(&self, document: &str) -> Result<(Node, Node)> {
        match self.mapping(document)?.content {
            Content::Map(mut pairs) if pairs.len() == 1 => Ok(pairs.remove(0)),
            _ => Err(Fault::new("these lines are not one key with its value")),
        }
    }
}
