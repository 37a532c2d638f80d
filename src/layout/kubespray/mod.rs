//! What Kubespray adds to kubeadm.

pub mod etcd_service;
pub mod local_proxy;
pub mod member_names;

/// Its directory for the cluster's certificates. It links kubeadm's to this.
pub const KUBESPRAY_PKI: &str = "/etc/kubernetes/ssl";
pub const KUBESPRAY_KUBELET_ENV: &str = "/etc/kubernetes/kubelet.env";
pub const RENEWAL_TIMER: &str = "k8s-certs-renew.timer";

pub const ETCD_UNIT: &str = "etcd";
pub const ETCD_ENV_FILE: &str = "/etc/etcd.env";
/// The unit cannot start while its environment file has this name.
pub const DISABLED_ETCD_ENV_FILE: &str = "/etc/etcd.env.stopped";
/// That of a second etcd, for events.
pub const EVENTS_ENV_FILE: &str = "/etc/etcd-events.env";
pub const ETCD_SSL_DIR: &str = "/etc/ssl/etcd";
pub const KUBESPRAY_CA: &str = "/etc/kubernetes/ssl/ca.crt";
pub const RENEW_ETCD_CERTIFICATES: &str =
    "ansible-playbook -i INVENTORY --become cluster.yml -e force_etcd_cert_refresh=true";
/// They hold kubelet's address.
pub const KUBELET_SETTINGS: [&str; 2] = ["/etc/kubernetes/kubelet.env", "/etc/kubernetes/kubelet-config.yaml"];
