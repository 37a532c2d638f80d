//! Which of the hosts' files and settings go into a backup.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster::collect::{files, manifests, node_setup};
use crate::decide::node::identity::MatchesHost;
use crate::decide::rebuild::template::{SavedEtcdService, SavedHost, SavedNode};
use crate::formats::{manifest, nodes};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::manifest_patches::{host_paths, is_systems};
use crate::layout::paths::{
    ADMIN_KUBECONFIG, KEEPALIVED_CONFIG, KUBELET_CONFIG, KUBELET_INSTANCE_CONFIG, KUBERNETES_DIR, MANIFESTS_DIR,
    ROOT_KUBECONFIG,
};
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::yaml;
use crate::operations::context::{Reader, require};
use crate::operations::join::etcd_certificates::shared_names;
use crate::operations::join::preparation::daemon_set_mounts;
use crate::operations::kubeadm_config;
use crate::shell::one_liner;

/// The PKI and the encryption configuration, without which a snapshot is of no use.
pub fn key_files(facts: &HostFacts) -> Vec<String> {
    std::iter::once(facts.layout.pki_dir.to_owned()).chain(encryption_config(facts)).collect()
}

/// The flag names a path inside the API server's container.
pub fn encryption_config(facts: &HostFacts) -> Option<String> {
    let api = facts.api.as_ref()?;
    manifest::host_path(&api.manifest, api.flags.get("encryption-provider-config")?)
}

/// An external member's settings and CA, from which all its other certificates can be issued again.
pub fn etcd_files(facts: &HostFacts) -> Option<Vec<String>> {
    let etcd = facts.external_member()?;
    let ca = etcd.flags.get("trusted-ca-file")?;
    let ca = manifest::host_path(&etcd.settings, ca).unwrap_or(ca.to_owned());
    let key = etcd.has_ca_key.then(|| etcd.ca_key_path());
    Some([etcd.deployment.settings_path(), ca].into_iter().chain(key).collect())
}

/// A healthy member, and one with the key of an external etcd's CA if any has it.
pub async fn key_keeper(cx: &Reader<'_>) -> Result<(HostName, Arc<HostFacts>)> {
    for host in cx.cluster.membership().await?.healthy_hosts() {
        let facts = cx.cluster.facts(&host).await?;
        if facts.external_member().is_some_and(|etcd| etcd.has_ca_key) {
            return Ok((host, facts));
        }
    }
    cx.cluster.source(&[]).await
}

/// A control-plane node, and one with a running kubelet and a member if there is any.
pub async fn donor(cx: &Reader<'_>) -> Result<(HostName, Arc<HostFacts>)> {
    let hosts = cx.cluster.reachable(cx.cluster.control_hosts()).await;
    let lesser = hosts.into_iter().filter(|(_, facts)| facts.kubelet_command.is_empty() || facts.etcd.is_none());
    cx.cluster.donor(&lesser.map(|(host, _)| host).collect::<Vec<_>>()).await
}

/// All that a rebuild needs of a control-plane node beyond its keys, and the paths of the files that go with it.
pub async fn node(cx: &Reader<'_>, host: &HostName, facts: &HostFacts) -> Result<(SavedNode, Vec<String>)> {
    require(!facts.kubelet_command.is_empty(), || format!("kubelet is not running on {host}"))?;
    let cluster = cx.cluster;
    let (own, setup) = futures::try_join!(manifests::read(cluster, host), node_setup::read(cluster, host, None))?;
    let shared = manifests::shared_files(cluster, host, &own).await?;
    let mut optional = Vec::from([KUBELET_CONFIG, KUBELET_INSTANCE_CONFIG, KEEPALIVED_CONFIG].map(str::to_owned));
    for name in &own.extra {
        let text = cluster.fleet.host(host)?.read(&format!("{MANIFESTS_DIR}/{name}")).await?.unwrap_or_default();
        let pod = yaml::parse("", &text).map(|pod| pod.value()).unwrap_or_default();
        optional.extend(
            host_paths(&pod["spec"]).map(|(path, _)| path).filter(|path| is_configuration(path)).map(str::to_owned),
        );
    }
    let existing = one_liner!(
        r#"echo "$PATHS" | while read -r path; do [ ! -e "$path" ] || echo "$path"; done"#,
        PATHS = optional.join("\n")
    );
    let present = cluster.fleet.host(host)?.inspect(existing).await?.stdout;
    // It may hold other clusters' credentials, so only the fact is kept that it is a copy of admin.conf.
    let hashes = files::hashes(cluster, host, &[ADMIN_KUBECONFIG, ROOT_KUBECONFIG]).await?;
    let has_root_kubeconfig =
        hashes.get(ROOT_KUBECONFIG).is_some_and(|hash| Some(hash) == hashes.get(ADMIN_KUBECONFIG));
    let paths = [MANIFESTS_DIR, ADMIN_KUBECONFIG].into_iter().chain(present.lines()).map(str::to_owned);
    let paths = paths.chain(shared.hashes.keys().cloned()).collect();

    let (keeper, member) = key_keeper(cx).await?;
    let mut etcd_service = None;
    if let Some((etcd, service)) = member.service_member().zip(member.service()) {
        let certificate_names = shared_names(cx, &keeper, etcd).await?;
        let version = etcd.version.clone();
        etcd_service = Some(SavedEtcdService { host: keeper, service: service.clone(), version, certificate_names });
    }
    let control_planes = cluster.reachable(cluster.control_hosts()).await.into_iter().map(|(_, facts)| facts);
    let commands = control_planes.filter(|it| it.api.is_some()).map(|it| it.kubelet_command.clone());
    let node = SavedNode {
        host: host.clone(),
        setup,
        kubelet_flags: facts.kubelet_flags.0.clone(),
        kubelet_commands: commands.filter(|command| !command.is_empty()).collect(),
        configuration: kubeadm_config::of_cluster(cx, facts).await,
        // A backup does not need the API.
        daemon_set_mounts: daemon_set_mounts(cx).await.ok(),
        shared_files: shared.hashes.into_keys().collect(),
        hosts_own_files: shared.hosts_own,
        sockets: shared.sockets,
        has_root_kubeconfig,
        has_member: facts.etcd.is_some(),
        etcd_service,
        hosts: control_plane_hosts(cx).await?,
    };
    Ok((node, paths))
}

/// A static pod may also mount its data, the system's CAs or all of Kubernetes' directory.
fn is_configuration(path: &str) -> bool {
    let path = path.trim_end_matches('/');
    path.starts_with("/etc/") && path != KUBERNETES_DIR && !is_systems(path)
}

/// The hosts of the members and of the API servers, those that are down included.
async fn control_plane_hosts(cx: &Reader<'_>) -> Result<Vec<SavedHost>> {
    let membership = cx.cluster.membership().await?;
    let all_nodes = cx.cluster.nodes().await.unwrap_or_default();
    let mut hosts = Vec::new();
    for identity in cx.cluster.identities(&cx.cluster.control_hosts()).await? {
        let host = &identity.host;
        let member = membership.member_on(host).map(|entry| &entry.member);
        let node = identity.find(&all_nodes).ok().flatten().filter(|node| nodes::is_control_plane(node));
        if member.is_some() || node.is_some() || membership.api_hosts.contains(host) {
            let mut addresses: BTreeSet<String> = identity.addresses.clone();
            addresses.extend(member.into_iter().flat_map(MatchesHost::addresses));
            let api =
                cx.cluster.facts(host).await.ok().and_then(|facts| Some(facts.api.as_ref()?.address.host.clone()));
            addresses.extend(api);
            hosts.push(SavedHost { host: host.clone(), names: identity.names.clone(), addresses });
        }
    }
    Ok(hosts)
}
