//! The API paths of the ConfigMaps that kubeadm writes.

use crate::formats::address::Address;
use crate::model::Value;

use crate::formats::version::Version;

pub const KUBEADM_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config";
pub const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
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
