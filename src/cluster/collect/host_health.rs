//! Reads the state of a host's disks, runtime, kubelet and control-plane components.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::kubelet;
use crate::cluster::Cluster;
use crate::decide::controller_manager::UNIT;
use crate::decide::health::host::{HostHealth, NamedFile};
use crate::decide::health::shared;
use crate::decide::node::kubelet::Kubelet;
use crate::layout::kubeadm::PODS;
use crate::layout::paths::ADMIN_KUBECONFIG;
use crate::layout::runtime::STORAGE_DIRECTORIES;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

/// A healthy component listens by then, and one with a bad setting has ended.
const START_TIME: Duration = Duration::from_secs(2);

pub async fn read(cluster: &Cluster, host: &HostName, deadline: Option<Instant>) -> Result<HostHealth> {
    let mut health = look(cluster, host).await?;
    if health.is_unsettled() && deadline.is_none_or(|deadline| Instant::now() + 2 * START_TIME < deadline) {
        tokio::time::sleep(START_TIME).await;
        health = look(cluster, host).await?;
    }
    let references = health.all_references();
    let mut paths: BTreeSet<&str> = references.iter().filter_map(|it| it.host_path.as_deref()).collect();
    paths.extend(health.facts.is_control_plane().then_some(ADMIN_KUBECONFIG));
    if paths.is_empty() {
        return Ok(health);
    }
    let of_keys = references.iter().filter(|it| shared::names_keys(&it.flag)).filter_map(|it| it.host_path.as_ref());
    let script = script!(
        "scripts/named-files.sh",
        PATHS = Vec::from_iter(paths).join("\n"),
        KEY_PATHS = of_keys.map(|path| format!(" {path}")).collect::<String>()
    );
    let files = cluster.fleet.host(host)?.sections(script).await?;
    health.files = files.iter().map(|(path, text)| (path.to_owned(), NamedFile::parse(text))).collect();
    Ok(health)
}

async fn look(cluster: &Cluster, host: &HostName) -> Result<HostHealth> {
    let facts = cluster.facts(host).await?;
    let has_pods = facts.is_control_plane() || facts.etcd.is_some();
    let own = script!(
        "scripts/host-health.sh" for facts,
        PODS = has_pods.then(|| PODS.join(" ")),
        RUNTIME_DIRECTORIES = STORAGE_DIRECTORIES.join(" "),
        CONTROLLER_MANAGER_UNIT = UNIT
    );
    let script = own.then(script!("scripts/manifests.sh")).then(kubelet::script(&facts, 4));
    let sections = cluster.fleet.host(host)?.sections(script).await?;
    let kubelet = Kubelet::parse(&sections, facts.clock());
    Ok(HostHealth::parse(facts, kubelet, &sections))
}
