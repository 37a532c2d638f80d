//! One option, from a file or from `-o`.

use crate::model::document::require_no_stray_byte;
use crate::model::fault::{Fault, Result};

#[derive(Clone, Debug)]
pub struct Line {
    /// In lower case.
    pub key: String,
    pub spelled: String,
    pub words: Vec<String>,
    /// All after the key, for the options that hold a command.
    pub rest: String,
    pub origin: String,
}

impl Line {
    /// An option that the inventory or a flag stands for.
    pub fn of(key: &str, value: impl ToString, origin: &str) -> Self {
        let spelled = key.to_owned();
        let rest = value.to_string();
        Self { key: key.to_lowercase(), spelled, words: vec![rest.clone()], rest, origin: origin.to_owned() }
    }

    /// `None` for a comment or an empty line.
    pub fn parse(text: &str, origin: String) -> Result<Option<Self>> {
        let text = text.trim();
        if text.is_empty() || text.starts_with('#') {
            return Ok(None);
        }
        let (key, rest) = text.split_at(text.find([' ', '\t', '=']).unwrap_or(text.len()));
        let rest = rest.trim_start().strip_prefix('=').unwrap_or(rest).trim_start();
        let mut line = Self { origin, ..Self::of(key, rest, "") };
        line.words =
            words(rest).filter(|words| !words.is_empty()).ok_or_else(|| line.bad("a value, with its quotes closed"))?;
        require_no_stray_byte(&format!("{key} {}", line.words.concat())).map_err(|fault| fault.within(&line.origin))?;
        Ok(Some(line))
    }

    pub fn word(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn is_none(&self) -> bool {
        self.word().eq_ignore_ascii_case("none")
    }

    pub fn bad(&self, wanted: &str) -> Fault {
        Fault::new(format!("{}: {} is `{}`", self.origin, self.spelled, self.rest)).hint(format!("give it {wanted}"))
    }
}

/// Unlike a shell, OpenSSH keeps a backslash unless a quote, a space or another follows.
fn words(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut quote = None;
    let mut rest = text.chars().peekable();
    while let Some(character) = rest.next() {
        match (character, quote) {
            ('\\', _) => {
                word.get_or_insert_default().push(rest.next_if(|next| "\\'\" ".contains(*next)).unwrap_or('\\'))
            }
            ('#', None) if word.is_none() => break,
            (' ' | '\t', None) => words.extend(word.take()),
            ('"' | '\'', None) => {
                quote = Some(character);
                word = word.or(Some(String::new()));
            }
            (_, Some(open)) if open == character => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
