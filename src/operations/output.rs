//! What an action gives back, with the types of its outputs. The catalogue turns it into what the journal stores.

use serde::Serialize;

use crate::model::work::{self, Change};
use crate::model::{Value, to_value};

/// `T` holds what later steps see under `steps.ID`.
pub struct Output<T = ()> {
    untyped: work::Output,
    outputs: Option<T>,
}

/// The result of looking at the world on a step's behalf.
pub enum Finding<Memo, T = ()> {
    /// Nothing needs changing.
    Settled(Output<T>),
    /// The memo is all that is needed to make the change, finish it after a crash, or undo it.
    Needed(Change, Memo),
}

impl<T> Output<T> {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { untyped: work::Output::new(summary), outputs: None }
    }

    pub fn summary(&self) -> &str {
        &self.untyped.summary
    }

    pub fn with(self, outputs: T) -> Self {
        Self { outputs: Some(outputs), ..self }
    }

    /// Marks an output as a secret, and gives the form in which it may be shown.
    pub fn masking(mut self, name: &str, shown: String) -> Self {
        self.untyped.masked.insert(name.to_owned(), Value::from(shown));
        self
    }

    /// Adds what is left for a person to do.
    pub fn leaving(self, follow_ups: impl IntoIterator<Item = String>) -> Self {
        Self { untyped: self.untyped.leaving(follow_ups), ..self }
    }

    /// Marks an undo whose result can be judged only once the changes before it are undone too.
    pub fn awaiting_check(self) -> Self {
        Self { untyped: self.untyped.awaiting_check(), ..self }
    }
}

impl<T: Serialize> From<Output<T>> for work::Output {
    fn from(output: Output<T>) -> Self {
        let mut untyped = output.untyped;
        if let Value::Object(fields) = to_value(output.outputs) {
            untyped.fields.extend(fields);
        }
        untyped
    }
}

impl<Memo, T> Finding<Memo, T> {
    pub fn settled(summary: impl Into<String>) -> Self {
        Self::Settled(Output::new(summary))
    }
}

impl<Memo: Serialize, T: Serialize> From<Finding<Memo, T>> for work::Finding {
    fn from(finding: Finding<Memo, T>) -> Self {
        match finding {
            Finding::Settled(output) => Self::Settled(output.into()),
            Finding::Needed(change, memo) => Self::Needed(change, to_value(memo)),
        }
    }
}
