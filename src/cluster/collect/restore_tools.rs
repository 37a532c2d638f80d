//! Reads which programs on a member's host could restore etcd.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::decide::etcd::restore_tool::{RestoreTool, RestoreTools, image_restores};
use crate::formats::version::Version;
use crate::layout::facts::host::HostFacts;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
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

/// A file on the operator's machine.
pub fn read_program(path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Fault::io("read", path.as_ref(), &error))
}

/// The program that restores on this host. `etcdutl` is the operator's file.
pub async fn choose(
    cluster: &Cluster,
    host: &HostName,
    facts: &HostFacts,
    etcdutl: Option<&str>,
) -> Result<RestoreTool> {
    let tools = read(cluster, host, facts).await?;
    let tool = tools.choose(host, etcdutl.filter(|path| !path.is_empty()))?;
    if let RestoreTool::Upload(path) = &tool {
        tools.check_upload(host, path, &read_program(path)?)?;
    }
    Ok(tool)
}
