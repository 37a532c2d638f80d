//! Command-line flags.

/// A program's `--name=value` arguments.
#[derive(Clone, Debug, Default)]
pub struct Flags(pub Vec<(String, String)>);

impl Flags {
    pub fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let pairs = words.filter_map(|word| word.split_once("--")?.1.split_once('='));
        Self(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Those in a unit or an environment file.
    pub fn of_text(text: &str) -> Self {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        Self::of(lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || c == '"' || c == '\'')))
    }

    /// Those of a process. A value may be the next argument, and a flag without one is true.
    pub fn of_command(command: &[String]) -> Self {
        let flag = |(at, word): (usize, &String)| {
            let word = word.strip_prefix("--")?;
            let next = command.get(at + 1).filter(|next| !next.starts_with('-'));
            let (name, value) = word.split_once('=').unwrap_or((word, next.map_or("true", String::as_str)));
            Some((name.to_owned(), value.to_owned()))
        };
        Self(command.iter().enumerate().filter_map(flag).collect())
    }

    /// Each value of a flag that may be given several times.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(flag, _)| flag == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(flag, _)| flag == name).map(|(_, value)| value.as_str())
    }
}
