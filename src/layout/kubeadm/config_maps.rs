//! The API paths of the ConfigMaps that kubeadm writes.

use crate::formats::address::Address;
use crate::formats::version::Version;
use crate::model::Value;
use crate::model::fault::{Fault, Result};

pub const KUBEADM_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config";
pub const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
/// Aggregated API servers trust the CAs in it. The API servers add theirs, and remove only expired ones.
pub const EXTENSION_AUTHENTICATION: &str =
    "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
pub const KUBE_PROXY: &str = "/api/v1/namespaces/kube-system/configmaps/kube-proxy";

/// The ConfigMap that holds the kubelets' configuration.
pub fn kubelet_config_path(version: Version) -> String {
    let path = "/api/v1/namespaces/kube-system/configmaps/kubelet-config";
    if version < Version::minor(1, 24) { format!("{path}-{}", version.without_patch()) } else { path.to_owned() }
}

/// The `controlPlaneEndpoint` of a ClusterConfiguration.
pub fn configured_endpoint(configuration: &Value) -> Option<Address> {
    Address::parse(configuration["controlPlaneEndpoint"].as_str()?).ok()
}

/// Requires that each component's part of a ClusterConfiguration is a mapping, if it is there.
pub fn require_sections(configuration: &Value) -> Result<()> {
    let places = ["/apiServer", "/controllerManager", "/scheduler", "/etcd", "/etcd/local"];
    let is_wrong = |place: &&str| configuration.pointer(place).is_some_and(|it| !it.is_object() && !it.is_null());
    Fault::all(places.into_iter().filter(is_wrong).map(|place| {
        Fault::new(format!("{} in kubeadm-config is not a mapping", place[1..].replace('/', ".")))
            .hint("fix it with `kubectl -n kube-system edit configmap kubeadm-config`")
    }))
}
