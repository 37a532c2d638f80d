//! Reads which programs on a member's host could restore etcd.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::decide::etcd::restore_tool::{RestoreTools, image_restores};
use crate::formats::version::Version;
use crate::layout::facts::host::HostFacts;
use crate::model::duration::HumanDuration;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

/// A runtime that hangs must not hold up a diagnosis or a backup.
const TIMEOUT: HumanDuration = HumanDuration::seconds(30);

pub async fn read(cluster: &Cluster, host: &HostName, facts: &HostFacts) -> Result<RestoreTools> {
    let etcd = facts.member(host)?;
    let script = script!(
        "scripts/restore-tools.sh" for facts,
        IMAGE = etcd.image,
        TOOLS_DIR = facts.service().map(|service| service.directory()),
        IMAGE_RESTORES = image_restores(etcd),
        MINOR = Version::find(&etcd.version).map(|version| version.without_patch().to_string())
    );
    let sections = cluster.fleet.host(host)?.sections(script.timeout(TIMEOUT)).await?;
    Ok(RestoreTools::parse(&sections, etcd, &facts.architecture))
}

/// The same for those of these hosts that have a member.
pub async fn read_all(
    cluster: &Cluster,
    hosts: Vec<(HostName, Arc<HostFacts>)>,
) -> BTreeMap<HostName, Result<RestoreTools>> {
    let members = hosts.into_iter().filter(|(_, facts)| facts.etcd.is_some());
    let of_host = async |(host, facts): (HostName, Arc<HostFacts>)| {
        let tools = read(cluster, &host, &facts).await;
        (host, tools)
    };
    join_all(members.map(of_host)).await.into_iter().collect()
}
