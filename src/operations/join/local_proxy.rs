//! Copies Kubespray's proxy to the API servers from a peer to a new node.

use std::sync::Arc;

use crate::cluster::collect::files;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::local_proxy::PROXY_FILES;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::shell::{Script, one_liner};

/// On Kubespray, a worker to copy.
pub async fn worker_model(
    cx: &Reader<'_>,
    host: &HostName,
    donor: &HostFacts,
) -> Result<Option<(HostName, Vec<String>)>> {
    if !donor.layout.is_kubespray() {
        return Ok(None);
    }
    let is_worker = |(other, facts): &(HostName, Arc<HostFacts>)| {
        other != host && facts.api.is_none() && facts.kubelet_is_active && facts.kubelet_ca == donor.kubelet_ca
    };
    let (worker, _) = cx.cluster.reachable(cx.cluster.hosts()).await.into_iter().find(is_worker).ok_or_else(|| {
        Fault::new("this Kubespray cluster has no reachable, running worker to copy the API proxy from")
            .hint("add the first worker with Kubespray's scale.yml")
    })?;
    let present = files::hashes(cx.cluster, &worker, &PROXY_FILES.concat()).await?;
    let proxy = PROXY_FILES.into_iter().filter(|[_, manifest]| present.contains_key(*manifest)).flatten();
    Ok(Some((worker, proxy.filter(|path| present.contains_key(*path)).map(str::to_owned).collect())))
}

/// The scripts for before the join and for after it: kubeadm wants the directory of manifests empty, and the API's port
/// free.
pub async fn scripts(cx: &Reader<'_>, peer: &HostName, paths: &[String]) -> Result<[Script; 2]> {
    let peer = cx.cluster.fleet.host(peer)?;
    let mut before = Script::default();
    let mut after = Script::default();
    for path in paths {
        let text = peer.read(path).await?.unwrap_or_default();
        before = before.then(one_liner!(r#"record_path "$FILE"; rm -f "$FILE""#, FILE = path));
        after = after.then(one_liner!(r#"printf %s "$TEXT" | put_file "$FILE" 644"#, FILE = path, TEXT = text));
    }
    Ok([before, after])
}
