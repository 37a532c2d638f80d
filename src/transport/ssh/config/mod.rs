//! OpenSSH's client configuration: its files, and the same options as arguments.

pub mod arguments;
mod line;
mod support;
mod tokens;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use line::Line;
pub use tokens::Tokens;

use crate::local::program;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::locked;
use crate::model::text::{self, expand_home, glob_matches};

const USER_FILE: &str = "~/.ssh/config";
const SYSTEM_FILE: &str = "/etc/ssh/ssh_config";
const DEEPEST_INCLUDE: usize = 16;

/// The options for one host. The first value of each wins, as in OpenSSH.
#[derive(Clone, Default)]
pub struct Settings {
    lines: Vec<Line>,
    /// `-F`
    pub file: Option<PathBuf>,
}

impl Settings {
    pub fn offer(&mut self, line: Line) {
        let is_proxy = |line: &Line| matches!(&*line.key, "proxyjump" | "proxycommand");
        let adds_up = matches!(&*line.key, "identityfile" | "certificatefile");
        let shadows =
            |it: &Line| it.key == line.key && (!adds_up || it.words == line.words) || is_proxy(it) && is_proxy(&line);
        if !self.lines.iter().any(shadows) {
            self.lines.push(line);
        }
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Line> {
        self.lines.iter().filter(move |line| line.key.eq_ignore_ascii_case(key))
    }

    pub fn line<'a>(&'a self, key: &'a str) -> Option<&'a Line> {
        self.all(key).next()
    }

    pub fn word<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.line(key).map(Line::word)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.line(key).map(|line| text::boolean(line.word()).ok_or_else(|| line.bad("yes or no"))).transpose()
    }

    /// What the `%` tokens stand for, as far as the options go.
    pub fn tokens(&self, alias: &str) -> Result<Tokens> {
        let port = self
            .line("Port")
            .map(|line| line.word().parse().ok().filter(|it| *it > 0).ok_or_else(|| line.bad("a port")));
        Ok(Tokens {
            alias: alias.to_owned(),
            address: self
                .word("HostName")
                .map_or(alias.to_owned(), |name| name.replace("%h", alias).replace("%%", "%")),
            port: port.transpose()?.unwrap_or(22),
            user: self.word("User").map_or_else(tokens::local_user, str::to_owned),
            key_alias: self.word("HostKeyAlias").map(str::to_owned),
        })
    }
}

/// The files, each read once.
#[derive(Default)]
pub struct Files(Mutex<HashMap<(PathBuf, bool), Entries>>);

type Entries = Arc<Vec<Entry>>;

enum Entry {
    Line(Line),
    Included(Entries),
}

impl Files {
    /// Adds what the files say of `alias` to what the arguments have said.
    pub fn complete(&self, alias: &str, mut settings: Settings) -> Result<Settings> {
        let files = match settings.file.clone() {
            Some(file) if file == Path::new("none") => Vec::new(),
            Some(file) => vec![self.read(&file, true, 0)?],
            None => [(expand_home(USER_FILE), true), (SYSTEM_FILE.into(), false)]
                .iter()
                .filter(|(path, _)| path.exists())
                .map(|(path, is_users)| self.read(path, *is_users, 0))
                .collect::<Result<_>>()?,
        };
        let mut pass =
            Pass { alias, name: alias.to_owned(), settings: &mut settings, is_final: false, wants_final: false };
        files.iter().try_for_each(|entries| pass.through(entries))?;
        if pass.wants_final {
            pass.is_final = true;
            pass.name = pass.settings.tokens(alias)?.address;
            files.iter().try_for_each(|entries| pass.through(entries))?;
        }
        support::check_supported(&settings).map(|()| settings)
    }

    fn read(&self, path: &Path, is_users: bool, depth: usize) -> Result<Arc<Vec<Entry>>> {
        if let Some(known) = locked(&self.0).get(&(path.to_owned(), is_users)) {
            return Ok(known.clone());
        }
        let mut entries = Vec::new();
        for (index, text) in Document::read(path)?.text.lines().enumerate() {
            let Some(line) = Line::parse(text, format!("{}:{}", path.display(), index + 1))? else { continue };
            if line.key != "include" {
                entries.push(Entry::Line(line));
                continue;
            }
            if depth >= DEEPEST_INCLUDE {
                return Err(line.bad("a file that does not include this one"));
            }
            let directory = if is_users { expand_home("~/.ssh") } else { "/etc/ssh".into() };
            for pattern in line.words.iter().map(|word| directory.join(expand_home(word))) {
                let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
                for file in glob::glob_with(&pattern.to_string_lossy(), options).into_iter().flatten().flatten() {
                    if file.is_file() {
                        entries.push(Entry::Included(self.read(&file, is_users, depth + 1)?));
                    }
                }
            }
        }
        Ok(locked(&self.0).entry((path.to_owned(), is_users)).or_insert(Arc::new(entries)).clone())
    }
}

/// Whether some pattern matches, and none that starts with `!` does.
pub fn matches_list<'a>(patterns: impl Iterator<Item = &'a str> + Clone, name: &str) -> bool {
    let matches = |pattern: &str| {
        if pattern.contains(['*', '?']) {
            glob_matches(&pattern.to_lowercase(), &name.to_lowercase())
        } else {
            pattern.eq_ignore_ascii_case(name)
        }
    };
    patterns.clone().any(matches) && !patterns.filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}

/// One reading of the files for one host. `Match final` asks for a second.
struct Pass<'a> {
    alias: &'a str,
    /// What `Host` is compared with.
    name: String,
    settings: &'a mut Settings,
    is_final: bool,
    wants_final: bool,
}

impl Pass<'_> {
    fn through(&mut self, entries: &[Entry]) -> Result<()> {
        let mut applies = true;
        for entry in entries {
            match entry {
                Entry::Line(line) if line.key == "host" => {
                    applies = matches_list(line.words.iter().map(String::as_str), &self.name)
                }
                Entry::Line(line) if line.key == "match" => applies = self.holds(line)?,
                _ if !applies => {}
                Entry::Line(line) => self.settings.offer(line.clone()),
                Entry::Included(entries) => self.through(entries)?,
            }
        }
        Ok(())
    }

    fn holds(&mut self, line: &Line) -> Result<bool> {
        let mut words = line.words.iter();
        let mut holds = true;
        let tokens = self.settings.tokens(self.alias)?;
        while let Some(word) = words.next() {
            let (word, attached) = word.split_once('=').map_or((&**word, None), |(word, value)| (word, Some(value)));
            let criterion = word.trim_start_matches('!').to_lowercase();
            let mut value = || {
                attached
                    .or_else(|| words.next().map(String::as_str))
                    .ok_or_else(|| line.bad("a value for each criterion"))
            };
            self.wants_final |= criterion == "final";
            let is_met = match &*criterion {
                "all" => true,
                "final" | "canonical" => self.is_final,
                "host" => matches_list(value()?.split(','), &tokens.address),
                "originalhost" => matches_list(value()?.split(','), self.alias),
                "user" => matches_list(value()?.split(','), &tokens.user),
                "localuser" => matches_list(value()?.split(','), &tokens::local_user()),
                "tagged" => matches_list(value()?.split(','), self.settings.word("Tag").unwrap_or_default()),
                "sessiontype" => matches_list(value()?.split(','), "exec"),
                "exec" => {
                    let script = tokens.in_command(line, value()?)?;
                    holds && program::output(std::process::Command::new("sh").args(["-c", &script]), "").is_ok()
                }
                _ if !holds => return Ok(false),
                _ => {
                    return Err(Fault::new(format!("{}: `Match {word}` is not supported", line.origin)).hint(
                        "put `host` before it, so that it skips these hosts; or \
                         name another file with --ssh-common-args '-F FILE'",
                    ));
                }
            };
            holds &= is_met != word.starts_with('!');
        }
        Ok(holds)
    }
}
