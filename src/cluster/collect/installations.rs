//! Finds out which distribution each host has, without root where it can.

use std::time::Duration;

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::layout::distribution::{Installation, Installations, marker_script};
use crate::model::fault::Result;
use crate::model::name::HostName;

/// A host that is slower than `timeout` is left out.
pub async fn read(cluster: &Cluster, hosts: impl IntoIterator<Item = HostName>, timeout: Duration) -> Installations {
    let in_time = async |host: HostName| {
        Some((host.clone(), tokio::time::timeout(timeout, read_one(cluster, &host)).await.ok()?))
    };
    let seen = join_all(hosts.into_iter().map(in_time)).await;
    Installations { is_partial: seen.iter().any(Option::is_none), hosts: seen.into_iter().flatten().collect() }
}

/// RKE's login may have no sudo, so root is used only where a directory is closed to it.
async fn read_one(cluster: &Cluster, host: &HostName) -> Result<Option<Installation>> {
    let machine = cluster.fleet.host(host)?;
    let without_root = machine.sections(marker_script().with_root(false)).await?;
    if cluster.fleet.inventory.is_rke {
        return Ok(Some(Installation::OF_CLUSTER_YML));
    }
    let found = Installation::detect(&without_root.lines("paths"));
    if found.is_some() || !without_root.has("closed") {
        return Ok(found);
    }
    Ok(Installation::detect(&machine.sections(marker_script()).await?.lines("paths")))
}
