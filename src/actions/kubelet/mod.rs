//! Actions on a node's kubelet.

pub mod allow;
pub mod can_start;
pub mod matches_peers;
pub mod repairable;
