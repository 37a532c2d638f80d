//! What installed each host, as far as a login without root can tell.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;

use super::Cluster;
use crate::model::fault::Result;
use crate::transport::host::Command;

/// A machine that is being moved to Rancher may still have kubeadm's files, so Rancher's come first.
const LOOK: &str = "if [ -e /etc/rancher/agent ] || [ -e /etc/rancher/rke2 ]; then echo rke2
elif [ -e /etc/kubernetes/kubelet.conf ] || [ -e /etc/kubernetes/admin.conf ] || [ -e /etc/etcd.env ]; then echo kubeadm
elif [ -e /etc/kubernetes/ssl/kube-ca.pem ] || [ -e /opt/rke/etc/kubernetes ]; then echo rke; fi";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Kubespray too.
    Kubeadm,
    Rke,
    Rke2,
    Unknown,
}

impl Cluster {
    /// A host that is slower than `patience` is left out.
    pub async fn distributions(&self, patience: Duration) -> BTreeMap<String, Result<Distribution>> {
        let look = async |host: &str| {
            let seen = self.fleet.host(host)?.probe(&Command::script(LOOK, &[]).with_root(false)).await?;
            Ok(match seen.stdout.trim() {
                _ if self.fleet.inventory.is_rke => Distribution::Rke,
                "rke" => Distribution::Rke,
                "rke2" => Distribution::Rke2,
                "kubeadm" => Distribution::Kubeadm,
                _ => Distribution::Unknown,
            })
        };
        let in_time =
            async |host: String| Some((host.clone(), tokio::time::timeout(patience, look(&host)).await.ok()?));
        join_all(self.hosts().into_iter().map(in_time)).await.into_iter().flatten().collect()
    }
}
