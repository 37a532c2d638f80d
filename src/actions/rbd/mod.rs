//! Questions about claims that wait for Kubernetes' own rbd provisioner.

pub mod bound;
pub mod claims;
pub mod host;
pub mod supported;
