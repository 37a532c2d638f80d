//! What the latest job on a host has reported about its lock.

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use crate::model::locked;

/// A job's report also says whether the host's lock is still this process's, which saves a round trip before the next.
#[derive(Default)]
pub struct LockWatch {
    /// The word by which the lock is known.
    pub session: OnceLock<String>,
    latest: Mutex<Option<LockReport>>,
}

#[derive(Clone, Copy)]
pub struct LockReport {
    pub at: Instant,
    pub is_ours: bool,
}

impl LockWatch {
    pub fn latest(&self) -> Option<LockReport> {
        *locked(&self.latest)
    }

    pub(super) fn record(&self, is_ours: bool) {
        *locked(&self.latest) = Some(LockReport { at: Instant::now(), is_ours });
    }
}
