//! The worker from which a new Kubespray worker gets its proxy.

use std::sync::Arc;

use crate::cluster::collect::files;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::local_proxy::PROXY_FILES;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;

/// On Kubespray, a worker to copy.
pub async fn model(cx: &Reader<'_>, host: &HostName, donor: &HostFacts) -> Result<Option<(HostName, Vec<String>)>> {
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
