//! SSH, and the etcd and Kubernetes clients that travel through it.

pub mod bucket;
pub mod etcd;
pub mod fleet;
pub mod host;
pub mod job;
pub mod kube;
pub mod kubeconfig;
pub mod local;
mod lock_watch;
mod script;
pub mod ssh;
pub mod tls;

/// The right to change things. Every method that writes asks for one, and planning never holds one.
pub struct Permit(());

impl Permit {
    /// Once the operator has agreed to the changes.
    pub fn grant() -> Self {
        Self(())
    }
}
