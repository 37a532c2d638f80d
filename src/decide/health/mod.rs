//! Whether the parts of a cluster work. `status`, `diagnose` and the runbooks' preconditions go by the same data.

pub mod admission;
pub mod heartbeats;
pub mod host;
pub mod majority;
pub mod pods;
pub mod ports;
#[cfg(test)]
pub mod sample;
pub mod shared;
