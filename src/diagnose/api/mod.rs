//! The rules that go by what the Kubernetes API says. They apply to any layout.

pub mod admission;
pub mod aggregated;
pub mod answers;
pub mod leaders;
pub mod nodes;
pub mod pods;

use super::Finding;
use crate::cluster::collect::health::Health;
use crate::decide::health::heartbeats::Heartbeats;

/// `health` is `None` where the hosts were not checked.
pub fn check_heartbeats(heartbeats: &Heartbeats, health: Option<&Health>) -> Vec<Finding> {
    [nodes::check(heartbeats, health), leaders::check(heartbeats, health)].concat()
}
