//! The API endpoint, and what depends on it.

pub mod dependents;
pub mod keepalived;
pub mod kube_proxy;
pub mod mention;
pub mod outdated;
pub mod owner;
pub mod references;
pub mod unreached;
