//! The addresses at which the cluster's settings expect an API server or an etcd member, and whether one is there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};

use super::control_planes;
use super::dns::resolve;
use crate::cluster::Cluster;
use crate::decide::endpoint::owner::Owner;
use crate::decide::endpoint::references::{Endpoints, Reference, Use, references};
use crate::formats::address::{Address, Reach};
use crate::formats::kubeconfig::Kubeconfig;
use crate::formats::{certificate, repoint, server_lists};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::config_maps::{CLUSTER_INFO, KUBE_PROXY, configured_endpoint};
use crate::layout::kubespray::local_proxy;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::script;

/// Some load balancers are out of their own backends' reach, so workers are asked too.
const WITNESSES: usize = 6;

pub async fn read(cluster: &Cluster) -> Result<Endpoints> {
    let (via, donor) = cluster.donor(&[]).await?;
    let nodes = working_nodes(cluster).await;
    let text = async |path, key: &str| {
        Ok::<_, Fault>(
            cluster.get::<Value>(path).await?.unwrap_or_default()["data"][key].as_str().unwrap_or_default().to_owned(),
        )
    };
    let (info, proxy, config) = futures::try_join!(
        text(CLUSTER_INFO, "kubeconfig"),
        text(KUBE_PROXY, "kubeconfig.conf"),
        cluster.configuration()
    )?;
    let endpoint = configured_endpoint(&config);
    let shared = [
        ("cluster-info", repoint::servers(&info)),
        ("kubeadm-config", Vec::from_iter(endpoint.clone())),
        ("kube-proxy", repoint::servers(&proxy)),
    ];
    let shared =
        shared.into_iter().flat_map(|(name, servers)| references(format!("ConfigMap {name}"), servers, Use::Endpoint));
    let witnesses: Vec<&HostName> = nodes.iter().map(|(host, _)| host).take(WITNESSES).collect();
    let own = nodes
        .iter()
        .map(async |(host, facts)| silent_among(cluster, references_on(cluster, host, facts).await?, &[host]).await);
    let (shared, own) = futures::try_join!(silent_among(cluster, shared.collect(), &witnesses), try_join_all(own))?;
    let held = certificate::key_pins(&Kubeconfig::parse(&info).ca());
    let has_foreign_ca = !info.is_empty() && !certificate::key_pins(&donor.ca).iter().all(|pin| held.contains(pin));
    let silent = [shared, own.concat()].concat();
    let owners = owners(cluster, &via, silent.iter().map(|it| &it.address.host).collect()).await?;
    Ok(Endpoints { silent, owners, endpoint, has_foreign_ca })
}

/// Workers first.
pub async fn working_nodes(cluster: &Cluster) -> Vec<(HostName, Arc<HostFacts>)> {
    let mut nodes = cluster.reachable(cluster.hosts()).await;
    nodes.retain(|(_, facts)| facts.has_joined() && facts.kubelet_is_active);
    nodes.sort_by_key(|(_, facts)| facts.api.is_some());
    nodes
}

/// The nodes to ask whether an endpoint answers.
pub async fn witnesses(cluster: &Cluster) -> Vec<HostName> {
    working_nodes(cluster).await.into_iter().map(|(host, _)| host).take(WITNESSES).collect()
}

pub async fn owners(cluster: &Cluster, via: &HostName, hosts: BTreeSet<&String>) -> Result<BTreeMap<String, Owner>> {
    let mut owners = BTreeMap::new();
    if hosts.is_empty() {
        return Ok(owners);
    }
    let control_planes = control_planes::read(cluster).await?;
    for host in hosts {
        let resolved = resolve(&*cluster.fleet.host(via)?, host).await?;
        owners.insert(host.clone(), Owner::of(host, &resolved, &control_planes));
    }
    Ok(owners)
}

pub async fn references_on(cluster: &Cluster, host: &HostName, facts: &HostFacts) -> Result<Vec<Reference>> {
    let machine = cluster.fleet.host(host)?;
    let mut found = Vec::new();
    for (path, lines) in machine.sections(script!("scripts/kubeconfig-servers.sh")).await?.iter() {
        found.extend(references(
            format!("{host}:{path}"),
            lines.lines().flat_map(repoint::servers).collect(),
            Use::Endpoint,
        ));
    }

    let members = facts.api.iter().flat_map(|api| api.etcd_servers()).collect();
    found.extend(references(format!("--etcd-servers on {host}"), members, Use::Listed));
    if let Some(proxy) = facts.proxy.as_deref().and_then(local_proxy::LocalProxy::of) {
        let config = machine.read(&proxy.path).await?.unwrap_or_default();
        found.extend(references(format!("{host}:{}", proxy.path), server_lists::upstreams(&config), Use::Listed));
    }
    Ok(found)
}

pub async fn silent_among(
    cluster: &Cluster,
    mut references: Vec<Reference>,
    askers: &[&HostName],
) -> Result<Vec<Reference>> {
    let is_silent = async |(address, port): (String, u16)| {
        let asked = askers.iter().map(async |host| cluster.fleet.host(host)?.reach(&address, port).await);
        let answers = try_join_all(asked).await?;
        Ok((!answers.is_empty() && !answers.contains(&Reach::Open)).then_some(Address { host: address, port }))
    };
    let distinct: BTreeSet<_> = references.iter().map(|it| (it.address.host.clone(), it.address.port)).collect();
    let silent: Vec<Option<Address>> =
        join_all(distinct.into_iter().map(is_silent)).await.into_iter().collect::<Result<_>>()?;
    references.retain(|reference| silent.iter().flatten().any(|address| *address == reference.address));
    Ok(references)
}
