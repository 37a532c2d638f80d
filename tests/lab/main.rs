//! The product against a real kubeadm cluster, judged by kubectl and etcdctl. `make test` runs these.

mod actions;
mod backup;
mod customised;
mod harness;
mod judge;
mod kubespray;
mod old;
mod replace;
mod restore;
mod restore_soak;
mod sizes;
mod soak;
mod status;
#[path = "../support/mod.rs"]
mod support;
mod survive;
