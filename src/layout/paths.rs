//! The paths and unit names that kubeadm and Kubespray share.

pub const KUBERNETES_DIR: &str = "/etc/kubernetes";
pub const KUBEADM_PKI: &str = "/etc/kubernetes/pki";
pub const DEFAULT_ETCD_DIR: &str = "/var/lib/etcd";
/// kubeadm tells Docker by this very path.
pub const DOCKERSHIM: &str = "/var/run/dockershim.sock";
pub const KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
/// Shell functions that find, stop and start static pods.
pub const FUNCTIONS: &str = include_str!("../cluster/scripts/static-pod.sh");
/// Where an administrator or Kubespray installs units, and no package does.
pub const ADMIN_UNITS: &str = "/etc/systemd/system/";
