//! Reads how the controller-manager runs on each host.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::decide::controller_manager::{Instance, POD, UNIT, UNIT_PATH};
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

pub async fn read(cluster: &Cluster, host: &HostName) -> Result<Instance> {
    let facts = cluster.facts(host).await?;
    let script = script!("scripts/controller-manager.sh" for facts, POD = POD, UNIT = UNIT, UNIT_PATH = UNIT_PATH);
    Ok(Instance::parse(&cluster.fleet.host(host)?.sections(script).await?))
}

/// Those of the working control planes that let us in. One that was stopped whole must not be woken.
pub async fn read_all(cluster: &Cluster) -> BTreeMap<HostName, Instance> {
    let look = async |host: HostName| Some((read(cluster, &host).await.ok()?, host));
    let seen = join_all(cluster.control_hosts().into_iter().map(look)).await.into_iter().flatten();
    seen.filter(|(it, _)| it.has_api_server && !it.manifest.is_empty()).map(|(it, host)| (host, it)).collect()
}
