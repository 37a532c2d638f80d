//! Lists the workloads and ConfigMaps that may name an API server.

use crate::cluster::Cluster;
use crate::decide::endpoint::dependents::{CONFIG_MAP, Dependent, Object, WORKLOADS, find};
use crate::decide::endpoint::mention::Move;
use crate::model::fault::Result;

pub async fn read(cluster: &Cluster, change: &Move) -> Result<Vec<Dependent>> {
    let workloads = WORKLOADS.map(|kind| (kind, format!("/apis/apps/v1/{kind}s")));
    let mut objects = Vec::new();
    for (kind, path) in workloads.into_iter().chain([(CONFIG_MAP, "/api/v1/configmaps".to_owned())]) {
        objects.extend(cluster.list(&path).await?.into_iter().map(|body| Object { kind, body }));
    }
    Ok(find(&objects, change))
}
