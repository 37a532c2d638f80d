//! What kubeadm makes. Kubespray runs kubeadm, so this holds for it too.

pub mod api_version;
pub mod certificates;
pub mod cluster_status;
pub mod config_maps;
pub mod manifest_patches;
pub mod peer_manifest;

use super::paths::KUBERNETES_DIR;

/// In the order of starting.
pub const PODS: [&str; 4] = [ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER];
pub const ETCD: &str = "etcd";
pub const API_SERVER: &str = "kube-apiserver";
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";
pub const SCHEDULER: &str = "kube-scheduler";
/// What all control-plane nodes share, in the PKI directory.
pub const SHARED_KEYS: [&str; 6] = ["ca.crt", "ca.key", "sa.key", "sa.pub", "front-proxy-ca.crt", "front-proxy-ca.key"];
pub const STACKED_ETCD_CA: [&str; 2] = ["etcd/ca.crt", "etcd/ca.key"];
/// The end of a key that kubeadm writes once. An API server fills an empty store with much, but never with this.
pub const KUBEADM_KEY: &str = "/configmaps/kube-system/kubeadm-config";

/// What kubeadm's commands call the certificate in this file. `None` if kubeadm has not made it.
pub fn certificate_name(path: &str) -> Option<String> {
    let (_, name) = path.strip_prefix(KUBERNETES_DIR)?.split_once('/')?;
    let certificate = || Some(name.split_once('/')?.1.strip_suffix(".crt")?.replace('/', "-"));
    if name.ends_with(".conf") { Some(name.to_owned()) } else { certificate() }
}
