//! Tests TCP connections from one host to another.

use futures::future::try_join_all;

use crate::cluster::Cluster;
use crate::decide::health::ports::Connection;
use crate::formats::address::{Address, Reach};
use crate::model::fault::Result;
use crate::model::name::HostName;

/// A busy host may miss the short deadline once.
pub async fn is_open(cluster: &Cluster, from: &HostName, to: &Address) -> Result<bool> {
    let host = cluster.fleet.host(from)?;
    Ok(host.reach(&to.host, to.port).await? == Reach::Open || host.reach(&to.host, to.port).await? == Reach::Open)
}

pub async fn closed_among(cluster: &Cluster, connections: Vec<Connection>) -> Result<Vec<Connection>> {
    let results = try_join_all(connections.iter().map(|it| is_open(cluster, &it.from, &it.address))).await?;
    Ok(connections.into_iter().zip(results).filter(|(_, is_open)| !is_open).map(|(it, _)| it).collect())
}
