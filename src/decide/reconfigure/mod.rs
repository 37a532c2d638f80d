//! Changes to kubeadm's ClusterConfiguration, and what they do to a node's manifests.

pub mod manifests;
pub mod patch;
