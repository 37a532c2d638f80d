//! What a host script prints: named sections of text.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Clone, Debug, Default)]
pub struct Sections(BTreeMap<String, String>);

impl Sections {
    /// Each section starts with a line that holds `mark` and its name.
    pub fn parse(output: &str, mark: &str) -> Self {
        let start = format!("\n{mark} ");
        output.split(&start).skip(1).filter_map(|section| section.split_once('\n')).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The text as it was printed.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The text without the space around it. It is empty if there is no such section.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default().trim()
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.get(name).unwrap_or_default().lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    /// A number of KiB, in bytes.
    pub fn kib(&self, name: &str) -> Option<i64> {
        self.text(name).parse::<i64>().ok().map(|kib| kib.saturating_mul(1024))
    }

    /// Names and texts, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Sections {
    fn from_iter<T: IntoIterator<Item = (&'a str, &'a str)>>(sections: T) -> Self {
        Self(sections.into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())).collect())
    }
}

/// What the `base64` program has printed; empty if it is something else.
pub fn from_base64(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).unwrap_or_default()
}
