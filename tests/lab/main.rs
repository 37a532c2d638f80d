//! The product against a real kubeadm cluster, judged by kubectl and etcdctl. `make test` runs these.

mod actions;
mod harness;
mod judge;
mod replace;
mod soak;
#[path = "../support/mod.rs"]
mod support;
mod survive;
