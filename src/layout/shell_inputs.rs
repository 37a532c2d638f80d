//! The paths and unit names that every script may read. Those that differ by host come from `HostFacts::shell_inputs`.

use super::{kubespray, paths, rke1};

pub const SHELL_INPUTS: &[(&str, &str)] = &[
    ("KUBERNETES_DIR", paths::KUBERNETES_DIR),
    ("MANIFESTS_DIR", paths::MANIFESTS_DIR),
    ("DISABLED_MANIFESTS_DIR", paths::DISABLED_MANIFESTS_DIR),
    ("KUBEADM_PKI", paths::KUBEADM_PKI),
    ("KUBEADM_BACKUPS_DIR", paths::KUBEADM_BACKUPS_DIR),
    ("ADMIN_KUBECONFIG", paths::ADMIN_KUBECONFIG),
    ("DEFAULT_ETCD_DIR", paths::DEFAULT_ETCD_DIR),
    ("CNI_CONFIG_DIR", paths::CNI_CONFIG_DIR),
    ("CNI_PLUGIN_DIR", paths::CNI_PLUGIN_DIR),
    ("CALICO_DIR", paths::CALICO_DIR),
    ("KUBELET_UNIT", paths::KUBELET_UNIT),
    ("ETCD_HOST_DROP_IN", paths::ETCD_HOST_DROP_IN),
    ("KUBELET_KUBECONFIG", paths::KUBELET_KUBECONFIG),
    ("KUBELET_DIR", paths::KUBELET_DIR),
    ("KUBELET_CONFIG", paths::KUBELET_CONFIG),
    ("KUBELET_CLIENT_CERTIFICATE", paths::KUBELET_CLIENT_CERTIFICATE),
    ("KUBELET_SERVING_CERTIFICATE", paths::KUBELET_SERVING_CERTIFICATE),
    ("KUBESPRAY_PKI", kubespray::KUBESPRAY_PKI),
    ("RENEWAL_TIMER", kubespray::RENEWAL_TIMER),
    ("ETCD_UNIT", kubespray::ETCD_UNIT),
    ("ETCD_ENV_FILE", kubespray::ETCD_ENV_FILE),
    ("DISABLED_ETCD_ENV_FILE", kubespray::DISABLED_ETCD_ENV_FILE),
    ("EVENTS_ENV_FILE", kubespray::EVENTS_ENV_FILE),
    ("ETCD_SSL_DIR", kubespray::ETCD_SSL_DIR),
    ("RKE_PROXY", rke1::PROXY_CONTAINER),
    ("RKE_CONFD", rke1::CONFD),
    ("RKE_NGINX_CONFIG", rke1::NGINX_CONFIG),
];
