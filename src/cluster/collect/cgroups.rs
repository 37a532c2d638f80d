//! Reads which version of cgroups a host uses.

use crate::cluster::Cluster;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::one_liner;

/// Only cgroup v2 has this file at the root. kubelet counts the hybrid layout as v1 too.
pub async fn is_v1(cluster: &Cluster, host: &HostName) -> Result<bool> {
    let look = one_liner!("[ -e /sys/fs/cgroup/cgroup.controllers ] || echo v1");
    let said = cluster.fleet.host(host)?.inspect(look).await?.ok(&format!("{host}: looking at its cgroups"))?;
    Ok(said.trim() == "v1")
}
