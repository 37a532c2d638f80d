//! A run's record: its events, the state that follows from them, and their files.

pub mod chain;
pub mod event;
pub mod next;
pub mod private;
pub mod run_directory;
pub mod state;
pub mod store;
mod undo_order;

use crate::model::fault::Result;
use event::Event;

/// Where events go.
pub trait Journal {
    fn append(&mut self, event: &Event) -> Result<()>;

    /// Once this returns, all that was appended survives a power cut.
    fn sync(&mut self) -> Result<()>;
}
