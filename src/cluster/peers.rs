//! Asks a host's peers whether they still reach it. A time-out from here is no proof of death.

use std::collections::BTreeSet;

use super::Cluster;
use crate::formats::address::Reach;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// etcd's peer and client ports, the API server's, kubelet's and sshd's.
const PORTS: [u16; 5] = [2380, 2379, 6443, 10250, 22];

/// Each peer that gets an answer, with the address and port that gave it.
pub async fn reached_by(
    cluster: &Cluster,
    peers: &[HostName],
    addresses: &BTreeSet<String>,
) -> Result<Vec<(HostName, String)>> {
    let attempts = peers.iter().flat_map(|peer| {
        addresses.iter().flat_map(|address| PORTS.iter().map(move |port| (address, *port))).map(move |to| (peer, to))
    });
    let reached = attempts.map(async |(peer, (address, port))| {
        let reach = cluster.fleet.host(peer)?.reach(address, port).await?;
        Ok::<_, Fault>((reach == Reach::Open).then(|| (peer.clone(), format!("{address}:{port}"))))
    });
    Ok(futures::future::try_join_all(reached).await?.into_iter().flatten().collect())
}
