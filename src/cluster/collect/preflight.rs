//! Reads what decides whether a host can join.

use super::manifests;
use crate::cluster::Cluster;
use crate::decide::node::customizations::SharedFiles;
use crate::decide::node::join_checks::PreflightFacts;
use crate::formats::sections::Sections;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

pub async fn read(
    cluster: &Cluster,
    host: &HostName,
    donor_host: &HostName,
    donor: &HostFacts,
) -> Result<PreflightFacts> {
    let shared =
        async { manifests::shared_files(cluster, donor_host, &manifests::read(cluster, donor_host).await?).await };
    let (shared, sections) = futures::try_join!(shared, read_host(cluster, host, donor))?;
    parse(cluster, host, donor, &sections, &shared).await
}

/// The same for a donor that need not be reachable.
pub async fn read_beside(
    cluster: &Cluster,
    host: &HostName,
    donor: &HostFacts,
    shared: &SharedFiles,
) -> Result<PreflightFacts> {
    parse(cluster, host, donor, &read_host(cluster, host, donor).await?, shared).await
}

async fn read_host(cluster: &Cluster, host: &HostName, donor: &HostFacts) -> Result<Sections> {
    let peer = donor.etcd.iter().map(|etcd| &etcd.client).chain(donor.api.iter().map(|api| &api.address)).next();
    let script = script!("scripts/preflight.sh" for donor, PEER = peer.map(|address| &address.host));
    cluster.fleet.host(host)?.sections(script).await
}

async fn parse(
    cluster: &Cluster,
    host: &HostName,
    donor: &HostFacts,
    sections: &Sections,
    shared: &SharedFiles,
) -> Result<PreflightFacts> {
    let facts = cluster.facts(host).await?;
    let declared_address = cluster.fleet.inventory.setting(host, &["ip"]).ok().flatten();
    Ok(PreflightFacts::parse(sections, &facts, donor, declared_address, shared))
}
