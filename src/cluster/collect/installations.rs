//! Finds out which distribution each host has, without root where it can.

use std::time::Duration;

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::layout::distribution::{Distribution, Installation, Installations, MARKERS};
use crate::model::fault::Result;
use crate::transport::host::Command;

const LOOK: &str = r#"for path in $markers; do [ ! -e "$path" ] || echo "$path"; done
for path in /etc/kubernetes /etc/rancher; do [ ! -d "$path" ] || [ -x "$path" ] || echo "$closed"; done"#;
/// Printed for a directory that this login may not enter.
const CLOSED: &str = "closed";

/// A host that is slower than `patience` is left out.
pub async fn read(cluster: &Cluster, hosts: impl IntoIterator<Item = String>, timeout: Duration) -> Installations {
    let in_time =
        async |host: String| Some((host.clone(), tokio::time::timeout(timeout, read_one(cluster, &host)).await.ok()?));
    let seen = join_all(hosts.into_iter().map(in_time)).await;
    Installations { is_partial: seen.iter().any(Option::is_none), hosts: seen.into_iter().flatten().collect() }
}

/// RKE's login may have no sudo, so root is used only where a directory is closed to it.
pub async fn read_one(cluster: &Cluster, host: &str) -> Result<Option<Installation>> {
    let machine = cluster.fleet.host(host)?;
    let markers = MARKERS.map(|(marker, _)| marker).join(" ");
    let look = async |root: bool| {
        let command = Command::script(LOOK, &[("markers", &markers), ("closed", CLOSED)]).with_root(root);
        machine.probe(&command).await?.ok(&format!("{host}: looking for its layout"))
    };
    let mut paths = look(false).await?;
    if cluster.fleet.inventory.is_rke {
        return Ok(Some(Installation { distribution: Distribution::Rke, marker: "the inventory is a cluster.yml" }));
    }
    if Installation::of(&paths).is_none() && paths.lines().any(|line| line == CLOSED) {
        paths = look(true).await?;
    }
    Ok(Installation::of(&paths))
}
