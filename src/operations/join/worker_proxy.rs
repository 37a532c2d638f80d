//! The worker from which a new Kubespray worker gets its proxy.

use std::sync::Arc;

use crate::cluster::collect::files;
use crate::layout::facts::host::HostFacts;
use crate::layout::paths::KUBEADM_PKI;
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;

/// Each manifest of a proxy to the API servers, with its configuration.
pub const PROXIES: [[&str; 2]; 2] = [
    ["/etc/nginx/nginx.conf", "/etc/kubernetes/manifests/nginx-proxy.yml"],
    ["/etc/haproxy/haproxy.cfg", "/etc/kubernetes/manifests/haproxy.yml"],
];

/// On Kubespray, a worker to copy.
pub async fn model(cx: &Reader<'_>, host: &str, donor: &HostFacts) -> Result<Option<(String, Vec<String>)>> {
    if donor.pki_dir == KUBEADM_PKI {
        return Ok(None);
    }
    let is_worker = |(other, facts): &(String, Arc<HostFacts>)| {
        other != host && facts.api.is_none() && facts.kubelet_is_active && facts.kubelet_ca == donor.kubelet_ca
    };
    let (worker, _) = cx.cluster.reachable(cx.cluster.hosts()).await.into_iter().find(is_worker).ok_or_else(|| {
        Fault::new("this is Kubespray's layout, and no worker is there to copy")
            .hint("add the first with Kubespray's scale.yml")
    })?;
    let present = files::hashes(cx.cluster, &worker, &PROXIES.concat()).await?;
    let proxy = PROXIES.into_iter().filter(|[_, manifest]| present.contains_key(*manifest)).flatten();
    Ok(Some((worker, proxy.filter(|path| present.contains_key(*path)).map(str::to_owned).collect())))
}
