//! The paths and unit names that kubeadm and Kubespray share.

pub const KUBERNETES_DIR: &str = "/etc/kubernetes";
pub const MANIFESTS_DIR: &str = "/etc/kubernetes/manifests";
/// kubelet loads every file in its own directory, whatever its extension, so a stopped pod's manifest waits here.
pub const DISABLED_MANIFESTS_DIR: &str = "/etc/kubernetes/stopped-manifests";
pub const KUBEADM_PKI: &str = "/etc/kubernetes/pki";
/// Where kubeadm keeps copies of etcd's data and of the manifests in an upgrade. It deletes none of them.
pub const KUBEADM_BACKUPS_DIR: &str = "/etc/kubernetes/tmp";
/// Where operators keep kubeadm's patches for the next upgrade.
pub const PATCHES_DIR: &str = "/etc/kubernetes/patches";
pub const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
/// Kubespray and kubeadm's guide both put a copy of admin.conf there.
pub const ROOT_KUBECONFIG: &str = "/root/.kube/config";
pub const SCHEDULER_KUBECONFIG: &str = "/etc/kubernetes/scheduler.conf";
pub const DEFAULT_ETCD_DIR: &str = "/var/lib/etcd";
pub const CNI_CONFIG_DIR: &str = "/etc/cni/net.d";
pub const CNI_PLUGIN_DIR: &str = "/opt/cni/bin";
pub const CNI_DIR: &str = "/etc/cni";
pub const CALICO_DIR: &str = "/etc/calico";
/// Where an administrator or Kubespray installs units, and no package does.
pub const ADMIN_UNITS: &str = "/etc/systemd/system/";

pub const KUBELET_UNIT: &str = "kubelet";
pub const KUBELET_DROP_INS: &str = "/etc/systemd/system/kubelet.service.d";
/// Kubernetes' guide to external etcd makes kubelet standalone with this drop-in.
pub const ETCD_HOST_DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/20-etcd-service-manager.conf";
pub const KUBELET_KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
pub const KUBELET_DIR: &str = "/var/lib/kubelet";
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
/// From 1.34, kubeadm keeps the runtime's socket here for an upgrade.
pub const KUBELET_INSTANCE_CONFIG: &str = "/var/lib/kubelet/instance-config.yaml";
/// kubeadm writes kubelet's flags here.
pub const KUBELET_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
/// The packages leave these to the operator, for one host's own flags.
pub const KUBELET_EXTRA_FLAGS: [&str; 2] = ["/etc/default/kubelet", "/etc/sysconfig/kubelet"];
pub const KUBELET_CLIENT_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
pub const KUBELET_SERVING_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet.crt";
/// The one that the cluster's CA has signed, with `serverTLSBootstrap`.
pub const KUBELET_SIGNED_SERVING_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-server-current.pem";
/// The command that shows why kubelet fails.
pub const KUBELET_LOG: &str = "`journalctl -u kubelet`";

pub fn manifest_path(pod: &str) -> String {
    format!("{MANIFESTS_DIR}/{pod}.yaml")
}

pub fn disabled_manifest_path(pod: &str) -> String {
    format!("{DISABLED_MANIFESTS_DIR}/{pod}.yaml")
}

pub const KEEPALIVED_DIR: &str = "/etc/keepalived";
pub const KEEPALIVED_CONFIG: &str = "/etc/keepalived/keepalived.conf";
