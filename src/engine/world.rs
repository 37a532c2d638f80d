//! All that the engine asks of the outside. A plan is given `Look` alone, and so cannot write.

use crate::journal::event::Intent;
use crate::model::fault::Result;
use crate::model::request::{Request, TaskId};
use crate::model::work::{Finding, Output};

pub trait Look {
    /// Whether the task's host lets us in, with the rights that the request needs.
    async fn reach(&self, task: &TaskId, request: &Request) -> Result<()>;

    /// Carries out a read-only request.
    async fn read(&self, task: &TaskId, request: &Request) -> Result<Output>;

    /// Finds what a changing request would change.
    async fn inspect(&self, task: &TaskId, request: &Request) -> Result<Finding>;

    /// Tells the operator what a task is waiting for.
    fn say(&self, task: &TaskId, text: &str);
}

/// What became of a change whose outcome was unknown.
pub enum Settlement {
    NeverStarted,
    Ended(Output),
    /// It is no longer running, and may have come any part of the way.
    Stopped,
}

pub trait Act: Look {
    /// Locks those of the hosts that answer.
    async fn lock(&self, hosts: &[String]) -> Result<()>;

    /// Fails if the run no longer holds its locks.
    async fn confirm_locks(&self, host: Option<&str>) -> Result<()>;

    async fn unlock(&self, hosts: &[String]);

    /// With an attempt that was used before, this finishes that attempt and starts nothing twice.
    async fn apply(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output>;

    /// Waits until nothing of the attempt is running, without starting it.
    async fn settle(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Settlement>;

    async fn undo(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output>;

    /// Whether a person says to go on. With nobody there, the answer is no.
    async fn go_on(&self, message: &str) -> bool;
}
