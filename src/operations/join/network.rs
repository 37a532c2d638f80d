//! Tries the connections that a join needs. It changes nothing.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::joining_node::JoiningNode;
use crate::cluster::collect::dns::resolve;
use crate::decide::node::firewall::{self, Connection, NewHost};
use crate::decide::node::roles::NodeRoles;
use crate::decide::node::setup::hosts_file::HOSTS_FILE;
use crate::decide::node::setup::plan::SetupPlan;
use crate::formats::address::{Address, Reach};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::shell::one_liner;

/// The connections that these peers will open to the new host.
pub async fn inbound(
    cx: &Reader<'_>,
    joining: &JoiningNode,
    roles: NodeRoles,
    peers: &BTreeSet<HostName>,
) -> Result<Vec<Connection>> {
    // A wrong address is a fault of its own, and may be another machine's.
    if !joining.preflight.has_address {
        return Ok(Vec::new());
    }
    let new = NewHost { roles, address: &joining.address, reached_at: &joining.reached_at, api_port: joining.api_port };
    let mut connections = Vec::new();
    for peer in peers {
        let facts = cx.cluster.facts(peer).await?;
        connections.extend(firewall::inbound(&facts, &new).into_iter().map(|to| Connection { from: peer.clone(), to }));
    }
    Ok(connections)
}

async fn reach(cx: &Reader<'_>, connection: &Connection) -> Result<Reach> {
    cx.cluster.fleet.host(&connection.from)?.reach(&connection.to.host, connection.to.port).await
}

pub async fn reach_all(cx: &Reader<'_>, connections: &[Connection]) -> Result<Vec<Reach>> {
    try_join_all(connections.iter().map(|connection| reach(cx, connection))).await
}

async fn resets(cx: &Reader<'_>, host: &HostName) -> Result<Option<usize>> {
    let counted = cx.cluster.fleet.host(host)?.inspect(one_liner!("tcp_resets")).await?;
    Ok(counted.stdout.trim().parse().ok())
}

async fn may_arrive(cx: &Reader<'_>, host: &HostName, connections: &[Connection]) -> Result<bool> {
    let before = resets(cx, host).await?;
    let results = reach_all(cx, connections).await?;
    let after = resets(cx, host).await?;
    let sent = before.zip(after).and_then(|(before, after)| after.checked_sub(before));
    Ok(firewall::may_have_arrived(&results, sent))
}

/// Those that certainly do not reach the host, on which nothing listens yet.
pub async fn blocked(cx: &Reader<'_>, host: &HostName, connections: &[Connection]) -> Result<Vec<Connection>> {
    let mut blocked = Vec::new();
    if connections.is_empty() || may_arrive(cx, host, connections).await? {
        return Ok(blocked);
    }
    // The host has one counter for all ports, so they are told apart one at a time.
    for connection in connections {
        if !may_arrive(cx, host, std::slice::from_ref(connection)).await? {
            blocked.push(connection.clone());
        }
    }
    Ok(blocked)
}

/// Why the host, once it is set up by `plan`, could not join through this endpoint.
/// One that leaves, or that fails for the donor too, is for `kubeadm.endpoint` to judge.
pub async fn endpoint_fault(
    cx: &Reader<'_>,
    host: &HostName,
    donor: &HostName,
    endpoint: &Address,
    plan: &SetupPlan,
    replacing: &[HostName],
) -> Result<Option<Fault>> {
    if endpoint.is_loopback() {
        return Ok(None);
    }
    let name = &endpoint.host;
    let on_host = cx.cluster.fleet.host(host)?;
    let on_donor = cx.cluster.fleet.host(donor)?;
    let (mut own, donors) = futures::try_join!(resolve(&on_host, name), resolve(&on_donor, name))?;
    for old in replacing {
        let identity = cx.cluster.identity(old).await?;
        if donors.iter().all(|address| identity.owns(address)) {
            return Ok(None);
        }
    }
    own.extend(plan.added_names.get(name).into_iter().flatten().cloned());
    for address in &own {
        if on_host.reach(address, endpoint.port).await? == Reach::Open {
            return Ok(None);
        }
    }
    if on_donor.reach(name, endpoint.port).await? != Reach::Open {
        return Ok(None);
    }
    Ok(Some(if own.is_empty() {
        Fault::new(format!("{host} cannot resolve {name}, the name of the API endpoint"))
            .hint(format!("add that name to DNS, or to {HOSTS_FILE} on {host}"))
    } else {
        Fault::new(format!("{host} cannot reach the API endpoint {endpoint}, and {donor} can"))
            .hint(format!("allow {host} in the firewall and the load balancer, and check what the name resolves to"))
    }))
}
