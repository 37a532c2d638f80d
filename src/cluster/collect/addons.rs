//! Reads the objects of CoreDNS and kube-proxy.

use crate::cluster::Cluster;
use crate::decide::hand_edits::addons::Addons;
use crate::layout::kubeadm::config_maps::KUBE_PROXY;
use crate::model::Value;
use crate::model::fault::Result;

impl Addons {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let get = async |path: &str| cluster.get::<Value>(path).await.map(Option::unwrap_or_default);
        Ok(Self {
            dns_config: get("/api/v1/namespaces/kube-system/configmaps/coredns").await?,
            dns_deployment: get("/apis/apps/v1/namespaces/kube-system/deployments/coredns").await?,
            dns_role: get("/apis/rbac.authorization.k8s.io/v1/clusterroles/system:coredns").await?,
            dns_service: get("/api/v1/namespaces/kube-system/services/kube-dns").await?,
            proxy_config: get(KUBE_PROXY).await?,
            proxy_daemon_set: get("/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy").await?,
        })
    }
}
