//! Who a node is, and whether it may join or leave.

pub mod credentials;
pub mod customizations;
pub mod identity;
pub mod join_checks;
pub mod kubelet;
pub mod liveness;
pub mod roles;
pub mod setup;
pub mod static_pod;
