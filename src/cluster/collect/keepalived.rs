//! Reads keepalived on the control-plane nodes.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::dns::resolve;
use crate::cluster::Cluster;
use crate::decide::endpoint::keepalived::{Comparison, Keepalived};
use crate::formats::address::Address;
use crate::layout::paths::{KEEPALIVED_CONFIG, KEEPALIVED_DIR};
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

pub async fn read(cluster: &Cluster, host: &HostName, port: u16, programs: &[String]) -> Result<Keepalived> {
    let script = script!(
        "scripts/keepalived.sh",
        DIRECTORY = KEEPALIVED_DIR,
        CONFIG = KEEPALIVED_CONFIG,
        PORT = port,
        PROGRAMS = programs.join("\n")
    );
    Ok(Keepalived::parse(&cluster.fleet.host(host)?.sections(script).await?))
}

/// The reachable control-plane nodes, apart from `without`, that can hold one of these addresses.
pub async fn holders(
    cluster: &Cluster,
    addresses: &BTreeSet<String>,
    port: u16,
    without: &[HostName],
) -> Result<Vec<(HostName, Keepalived)>> {
    let mut hosts = cluster.reachable(cluster.control_hosts()).await;
    hosts.retain(|(host, facts)| facts.api.is_some() && !without.contains(host));
    let found = try_join_all(hosts.iter().map(|(host, _)| read(cluster, host, port, &[]))).await?;
    let all = hosts.into_iter().map(|(host, _)| host).zip(found);
    Ok(all.filter(|(_, keepalived)| keepalived.can_hold(addresses)).collect())
}

/// `None` if no other control-plane node holds the endpoint's address with keepalived.
pub async fn compare(cluster: &Cluster, host: &HostName, endpoint: &Address) -> Result<Option<Comparison>> {
    let others = std::slice::from_ref(host);
    let (donor, _) = cluster.donor(others).await?;
    let addresses = resolve(&*cluster.fleet.host(&donor)?, &endpoint.host).await?;
    let holders = holders(cluster, &addresses, endpoint.port, others).await?;
    // With the lowest priority, the copy takes the address from no healthy node.
    let Some((peer, peers)) = holders.into_iter().min_by_key(|(_, keepalived)| keepalived.config().priority) else {
        return Ok(None);
    };
    let own = read(cluster, host, endpoint.port, &peers.config().scripts).await?;
    let api_port = cluster.facts(&peer).await?.api.as_ref().map(|api| api.address.port);
    let proxy_port = Some(endpoint.port).filter(|port| Some(*port) != api_port);
    Ok(Some(Comparison { host: host.clone(), own, peer, peers, addresses, proxy_port }))
}
