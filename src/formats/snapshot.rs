//! What is known of a snapshot of etcd.

use super::version::Version;
use crate::model::etcd::Status;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Its path or URL.
    pub location: String,
    pub sha256: String,
    /// Without IDs, which a snapshot does not hold.
    pub status: Status,
    /// The minor version of the cluster that wrote it.
    pub etcd: Option<Version>,
    /// The version in kubeadm's configuration, unless ConfigMaps are encrypted.
    pub kubernetes: Option<String>,
    pub has_alarm: bool,
    pub keys: usize,
    pub kube_system_uid: Option<String>,
    pub ca_pins: Vec<String>,
    /// The latest heartbeat of any node in it.
    pub taken: Option<jiff::Timestamp>,
}
