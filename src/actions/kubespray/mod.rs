//! Actions on what Kubespray adds to kubeadm.

pub mod join_etcd;
pub mod joined;
pub mod put_last;
