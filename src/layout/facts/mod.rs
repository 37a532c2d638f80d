//! What one host holds of a cluster.

pub mod api;
pub mod etcd;
pub mod host;
pub mod parse;
