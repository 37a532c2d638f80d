//! What a step means to do, and what it gives back.

use serde::{Deserialize, Serialize};

use super::digest::sha256;
use super::impact::Impact;
use super::secrets::{self, FreeText, redact};
use super::traced::Traced;
use super::{Fields, Value, to_value};

pub const SECRET_CHANGES: &str = "a secret value changes";

const NEEDS_VERIFYING: &str = "needs_verifying";

/// What a step does to the world, which decides how it is planned and rolled back. The mildest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    ReadOnly,
    /// Writes only things of its own, such as a backup or a test object, so it is no change to the cluster.
    Contained,
    Reversible,
    /// Cannot be undone, yet does not bar undoing what came before: an eviction, a leader move.
    Residue,
    /// Undone if it fails; a point of no return once it has succeeded.
    Commits,
    Irreversible,
}

impl Effect {
    pub fn changes(self) -> bool {
        !matches!(self, Self::ReadOnly | Self::Contained)
    }

    pub fn ends_the_way_back(self) -> bool {
        matches!(self, Self::Commits | Self::Irreversible)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diff {
    pub target: String,
    pub unified: String,
    /// A hash of what is masked or not shown, so that a change to that is drift too.
    #[serde(skip)]
    pub hidden: Option<String>,
}

impl Diff {
    pub fn new(target: impl Into<String>, before: &str, after: &str) -> Self {
        // Redacted first: a hunk may show the middle of a key without the lines that give it away.
        let shown_before = redact(before);
        let shown_after = redact(after);
        let mut config = similar::TextDiff::configure();
        let diff = config.timeout(std::time::Duration::from_secs(2)).diff_lines(&shown_before, &shown_after);
        let unified = diff.unified_diff().context_radius(1).to_string();
        let is_masked = shown_before != before || shown_after != after;
        if unified.is_empty() && before != after {
            Self::unshown(target, SECRET_CHANGES, &[before, after])
        } else {
            Self { target: target.into(), unified, hidden: is_masked.then(|| hash_of(&[before, after])) }
        }
    }

    /// `states` are what it changes from and to.
    pub fn unshown(target: impl Into<String>, reason: &str, states: &[&str]) -> Self {
        Self { target: target.into(), unified: format!("({reason})\n"), hidden: Some(hash_of(states)) }
    }

    pub fn hide(&mut self, reason: &str) {
        *self = Self::unshown(&self.target, reason, &[&self.unified, self.hidden.as_deref().unwrap_or_default()]);
    }
}

fn hash_of(texts: &[&str]) -> String {
    sha256(to_value(texts).to_string())
}

/// etcd's voters before and after a change of membership.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Voters {
    pub before: usize,
    pub after: usize,
}

pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

impl std::fmt::Display for Voters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { before, after } = *self;
        let needed = quorum(self.after);
        write!(f, "etcd voters: {before} -> {after}, quorum {needed}; ")?;
        match after.saturating_sub(needed) {
            0 => f.write_str("all must stay up"),
            spare => write!(f, "{spare} may fail"),
        }
    }
}

/// A change that an action has found necessary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// Stable from one look to the next, so that a difference is drift.
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diffs: Vec<Diff>,
    /// Worth reading, but free to differ between looks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voters: Option<Voters>,
    /// Set if the inspection tells more of it than the arguments do.
    #[serde(skip)]
    pub impact: Option<Impact>,
}

impl Change {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    pub fn diff(mut self, diff: Diff) -> Self {
        self.diffs.push(diff);
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// What later steps see under `steps.ID`.
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub fields: Fields,
    /// The manual follow-up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outstanding: Vec<String>,
    /// The fields that hold a secret, as they may be shown. Redacting puts these in their place.
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub masked: Fields,
}

impl Output {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.to_owned(), to_value(value));
        self
    }

    pub fn with_traced(mut self, name: &str, traced: Traced) -> Self {
        if traced.is_secret() {
            self.masked.insert(name.to_owned(), traced.shown().clone());
        }
        self.with(name, traced.value)
    }

    pub fn traced_fields(&self) -> impl Iterator<Item = (String, Traced)> {
        self.fields.iter().map(|(name, value)| match self.masked.get(name) {
            Some(masked) => (name.clone(), Traced::with_mask(value.clone(), masked.clone())),
            None => (name.clone(), value.clone().into()),
        })
    }

    /// Marks an undo whose result can be judged only once the changes before it are undone too.
    pub fn awaiting_check(self) -> Self {
        self.with(NEEDS_VERIFYING, true)
    }

    pub fn needs_verifying(&self) -> bool {
        self.fields.contains_key(NEEDS_VERIFYING)
    }

    pub fn leaving(mut self, follow_ups: impl IntoIterator<Item = String>) -> Self {
        self.outstanding.extend(follow_ups);
        self
    }
}

/// The result of looking at the world on a step's behalf.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// Nothing needs changing.
    Settled(Output),
    /// The memo is all that is needed to make the change, finish it after a crash, or undo it.
    Needed(Change, Value),
}

impl FreeText for Change {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.summary.rewrite(edit);
        self.notes.rewrite(edit);
        for diff in &mut self.diffs {
            diff.target.rewrite(edit);
            diff.unified.rewrite(edit);
        }
    }
}

impl FreeText for Output {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.fields.append(&mut self.masked);
        for (name, value) in &mut self.fields {
            match value {
                Value::String(text) if name == "stdout" || name == "stderr" => *text = secrets::redact_output(text),
                _ => {
                    secrets::kubernetes::mask(value);
                    value.rewrite(edit);
                }
            }
        }
        self.summary.rewrite(edit);
        self.outstanding.rewrite(edit);
    }
}
