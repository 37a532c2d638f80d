//! The API endpoint, and what depends on it.

pub mod dependents;
pub mod mention;
pub mod owner;
pub mod references;
