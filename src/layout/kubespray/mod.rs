//! What Kubespray adds to kubeadm.

pub mod etcd_service;
pub mod local_proxy;
pub mod member_names;
