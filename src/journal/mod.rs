//! A run's record: its events, the state that follows from them, and their files.

pub mod chain;
pub mod event;
pub mod folder;
pub mod state;
pub mod store;
mod undo_order;

use crate::model::fault::Result;
use event::Event;

/// Where events go. Once this returns, an event that announces a change must survive a crash.
pub trait Journal: Send {
    fn append(&mut self, event: &Event) -> Result<()>;
}
