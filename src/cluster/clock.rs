//! The time, here and on a host.

use crate::layout::facts::host::HostFacts;

impl HostFacts {
    /// Seconds since 1970, by this host's clock.
    pub fn clock(&self) -> f64 {
        local_clock() + self.clock_offset
    }
}

pub fn local_clock() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}
