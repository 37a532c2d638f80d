//! All that the engine asks of the outside. A plan is given `Inspect` alone, and so cannot write.

use futures::{FutureExt, StreamExt};

use crate::journal::event::{Intent, Outcome};
use crate::journal::state::{RunState, Unverified};
use crate::model::fault::Result;
use crate::model::request::{Request, TaskId};
use crate::model::work::{Finding, Output};

pub trait Inspect {
    /// Whether we can log in to the task's host, with the rights that the request needs.
    async fn reach(&self, task: &TaskId, request: &Request) -> Result<()>;

    /// Carries out a read-only request.
    async fn read(&self, task: &TaskId, request: &Request) -> Result<Output>;

    /// Finds what a changing request would change.
    async fn inspect(&self, task: &TaskId, request: &Request) -> Result<Finding>;

    /// Tells the operator what a task is waiting for.
    fn say(&self, task: &TaskId, text: &str);

    /// How many hosts a step works on at once.
    fn forks(&self) -> usize {
        usize::MAX
    }

    /// Each host's work, with its results in the same order.
    async fn side_by_side<T>(&self, work: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
        let numbered = work.into_iter().enumerate().map(|(at, work)| work.map(move |result| (at, result)));
        let mut results: Vec<_> = futures::stream::iter(numbered).buffer_unordered(self.forks()).collect().await;
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// What became of a change whose outcome was unknown.
pub enum Settlement {
    NeverStarted,
    Ended(Output),
    /// It is no longer running, and may have come any part of the way.
    Stopped,
}

/// How a run gives up its locks, for the hosts' history.
#[derive(Clone, Copy, Debug)]
pub struct Closing {
    /// How long its journal is.
    pub records: usize,
    pub leaves_changes: bool,
}

impl Closing {
    pub fn new(state: &RunState, outcome: Outcome) -> Self {
        Self { records: state.records, leaves_changes: state.has_changed && outcome != Outcome::RolledBack }
    }
}

pub trait Execute: Inspect {
    /// Locks those of the hosts that answer.
    async fn lock(&self, hosts: &[String]) -> Result<()>;

    /// Fails if the run no longer holds its locks.
    async fn confirm_locks(&self, host: Option<&str>) -> Result<()>;

    async fn unlock(&self, hosts: &[String], closing: Closing);

    /// With an attempt that was used before, this finishes that attempt and starts nothing twice.
    async fn apply(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output>;

    /// Waits until nothing of the attempt is running, without starting it.
    async fn settle(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Settlement>;

    async fn undo(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output>;

    /// Requires that what ran before an undone task runs again.
    async fn verify_undo(&self, task: &TaskId, attempt: u32, undone: &Unverified) -> Result<Output>;

    /// Whether a person says to go on. With nobody there, the answer is no.
    async fn ask_to_continue(&self, message: &str) -> bool;
}
