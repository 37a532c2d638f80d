//! How each distribution lays a host out. Its paths and unit names stand here and nowhere else.

pub mod distribution;
pub mod facts;
pub mod kubeadm;
pub mod kubespray;
pub mod paths;
pub mod rke1;
pub mod rke2;
