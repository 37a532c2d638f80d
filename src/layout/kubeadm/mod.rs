//! What kubeadm makes. Kubespray runs kubeadm, so this holds for it too.

pub mod api_version;
pub mod cluster_status;
pub mod config_maps;
pub mod etcd_manifest;
pub mod manifest_patches;

/// In the order of starting.
pub const PODS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
/// The end of a key that kubeadm writes once. An API server fills an empty store with much, but never with this.
pub const KUBEADM_KEY: &str = "/configmaps/kube-system/kubeadm-config";
