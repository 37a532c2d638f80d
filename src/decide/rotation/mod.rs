//! The rotation of a cluster's CAs and of its service-account key.

pub mod dependents;
pub mod files;
pub mod obstacles;
pub mod tokens;
