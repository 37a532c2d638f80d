//! What went wrong, where, and what to do next.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text;

/// A position in a file that the user wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: Arc<str>,
    pub line: usize,
    pub column: usize,
    /// The whole file, if its lines may be quoted. A journal does not keep it.
    #[serde(skip)]
    pub source: SourceText,
}

#[derive(Clone, Default)]
pub struct SourceText(pub Option<Arc<str>>);

impl Location {
    pub fn new(file: impl Into<Arc<str>>, line: usize, column: usize) -> Self {
        Self { file: file.into(), line, column, source: SourceText::default() }
    }
}

/// A location that was read from a journal equals the one that was written there.
impl PartialEq for SourceText {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for SourceText {}

impl fmt::Debug for SourceText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// What a fault says about the world; the engine reacts differently to each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// The answer is known, and it is no.
    #[default]
    Failed,
    /// The host has not answered at all.
    Unreachable,
    /// A link that worked has broken, so the outcome is unknown.
    LinkLost,
}

/// The parameter in which the operator declares hosts off.
pub const FENCED: &str = "fenced";

/// A declaration that only a person can make, by typing a host's name into a parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declaration {
    pub param: String,
    pub host: String,
    pub question: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Box<Location>>,
    #[serde(default)]
    pub kind: FaultKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waived_by: Option<Box<Declaration>>,
    /// Further faults found in the same look, so that the operator gets one list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Fault>,
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn kind(mut self, kind: FaultKind) -> Self {
        self.kind = kind;
        self
    }

    pub fn waived_by(mut self, declaration: Declaration) -> Self {
        self.waived_by = Some(Box::new(declaration));
        self
    }

    /// Sets the place, unless a more exact one is known.
    pub fn at(mut self, place: &Location) -> Self {
        self.place.get_or_insert_with(|| Box::new(place.clone()));
        self
    }

    /// Lets the report quote the line of `text` that this fault is at.
    pub fn quoting(mut self, file: &str, text: &str) -> Self {
        if let Some(place) = self.place.as_mut().filter(|place| *place.file == *file) {
            place.source = SourceText(Some(text.into()));
        }
        self
    }

    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Whether this is `cause`, perhaps with context that `within` has added. No wording is assumed of either.
    pub fn repeats(&self, cause: &Fault) -> bool {
        self.message.ends_with(&cause.message)
    }

    /// A name that is not among those known, with the nearest of them as the hint.
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let hint = match text::nearest(name, &known) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => format!("no {what} is available here"),
            None => format!("use one of: {}", text::list_some(&known, 40)),
        };
        Self::new(format!("unknown {what} `{name}`")).hint(hint)
    }

    pub fn io(doing: &str, path: &std::path::Path, error: &std::io::Error) -> Self {
        Self::new(format!("cannot {doing} {}: {error}", path.display())).hint(match error.kind() {
            std::io::ErrorKind::NotFound => "check the path",
            std::io::ErrorKind::StorageFull => "free some space on that disk",
            _ => "check the path and its permissions",
        })
    }

    /// `Ok` if there is no fault, else all of them as one. A lost link leads, since it casts doubt on the rest.
    pub fn all(faults: impl IntoIterator<Item = Fault>) -> Result<()> {
        let mut faults: Vec<Fault> = faults.into_iter().flat_map(Fault::into_list).collect();
        faults.sort_by_key(|fault| fault.kind != FaultKind::LinkLost);
        let mut faults = faults.into_iter();
        faults.next().map_or(Ok(()), |first| Err(Fault { others: faults.collect(), ..first }))
    }

    pub fn into_list(mut self) -> Vec<Fault> {
        let others = std::mem::take(&mut self.others);
        std::iter::once(self).chain(others).collect()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        self.others.iter().try_for_each(|other| write!(f, "; {other}"))
    }
}

impl std::error::Error for Fault {}
