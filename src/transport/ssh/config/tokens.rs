//! `%h` and its kin.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::Line;
use crate::model::fault::Result;
use crate::model::text::expand_home;

pub struct Tokens {
    /// The name as it was asked for.
    pub alias: String,
    pub address: String,
    pub port: u16,
    pub user: String,
    pub key_alias: Option<String>,
}

pub fn local_user() -> String {
    static NAME: LazyLock<String> = LazyLock::new(|| whoami::username().unwrap_or_default());
    NAME.clone()
}

impl Tokens {
    fn fill(&self, line: &Line, text: &str, accepts: fn(&str) -> bool) -> Result<String> {
        let mut filled = String::new();
        let mut rest = text.chars();
        let machine = || whoami::hostname().unwrap_or_default();
        while let Some(character) = rest.next() {
            let value = match (character == '%').then(|| rest.next()) {
                None | Some(Some('%')) => {
                    filled.push(character);
                    continue;
                }
                Some(Some('h')) => self.address.clone(),
                Some(Some('n')) => self.alias.clone(),
                Some(Some('k')) => self.key_alias.clone().unwrap_or(self.alias.clone()),
                Some(Some('p')) => self.port.to_string(),
                Some(Some('r')) => self.user.clone(),
                Some(Some('u')) => local_user(),
                Some(Some('i')) => std::fs::metadata("/proc/self")
                    .map(|it| std::os::unix::fs::MetadataExt::uid(&it))
                    .unwrap_or(0)
                    .to_string(),
                Some(Some('d')) => expand_home("~").display().to_string(),
                Some(Some('l')) => machine(),
                Some(Some('L')) => machine().split('.').next().unwrap_or_default().to_owned(),
                Some(_) => return Err(line.bad("only the tokens %h %n %k %p %r %u %i %d %l %L and %%")),
            };
            filled += &Some(value)
                .filter(|it| accepts(it))
                .ok_or_else(|| line.bad("a host name and a user name that need no shell quoting"))?;
        }
        Ok(filled)
    }

    /// A token may stand in quotes or bare, so a value that would need quoting is refused.
    pub fn in_command(&self, line: &Line, text: &str) -> Result<String> {
        self.fill(line, text, |value| {
            !value.starts_with('-') && value.chars().all(|it| it.is_alphanumeric() || "._-:@%/+=".contains(it))
        })
    }

    pub fn in_path(&self, line: &Line, text: &str) -> Result<PathBuf> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, (name, after))) = rest.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?)))
        {
            expanded += &self.fill(line, before, |_| true)?;
            expanded +=
                &std::env::var(name).map_err(|_| line.bad(&format!("a path without ${name}, which is not set")))?;
            rest = after;
        }
        Ok(expand_home(&(expanded + &self.fill(line, rest, |_| true)?)))
    }
}
