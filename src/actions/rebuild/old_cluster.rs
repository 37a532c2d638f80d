//! Looks at what is left of the cluster: its workers, its old control-plane hosts and its endpoint.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::{join_all, try_join_all};

use crate::cluster::api::SERVICE_NAME;
use crate::cluster::collect::{dns, kubelet};
use crate::cluster::store::backup::Backup;
use crate::decide::ca;
use crate::decide::rebuild::endpoint::Candidate;
use crate::decide::rebuild::old_hosts::SeenHost;
use crate::decide::rebuild::template::Template;
use crate::formats::address::{Address, Reach};
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::transport::tls::Dialer;

/// The cluster's hosts, and the others of the inventory that the backup names.
pub async fn see_hosts(cx: &Reader<'_>, template: &Template) -> Result<Vec<SeenHost>> {
    let inventory = &cx.cluster.fleet.inventory;
    let saved =
        template.node.hosts.iter().map(|it| it.host.clone()).filter(|host| inventory.hosts.contains_key(host.as_str()));
    let hosts: BTreeSet<HostName> = cx.cluster.hosts().into_iter().chain(saved).collect();
    let listed = inventory.control_hosts();
    let see = async |host: &HostName| {
        let facts = match cx.cluster.facts(host).await {
            Err(fault) if fault.kind == FaultKind::Unreachable => None,
            facts => Some(facts?),
        };
        Ok(SeenHost { identity: cx.cluster.identity(host).await?, is_listed: listed.contains(host), facts })
    };
    try_join_all(hosts.iter().map(see)).await
}

/// The nodes that trust the backup's CA, and whose kubelet runs. It refuses if all nodes trust another.
pub fn workers(seen: &[SeenHost], template: &Template, backup: &Backup) -> Result<Vec<HostName>> {
    let nodes =
        seen.iter().filter_map(|host| Some((&host.identity.host, host.facts.as_ref().filter(|it| it.has_joined())?)));
    let (own, foreign): (Vec<_>, Vec<_>) =
        nodes.partition(|(_, facts)| ca::overlap(&facts.kubelet_ca, &template.facts.ca));
    if let Some((host, _)) = foreign.first().filter(|_| own.is_empty()) {
        return Err(Fault::new(format!(
            "{} is from another cluster: the kubelet on {host} does not trust its CA",
            backup.location
        ))
        .hint("use a backup of this cluster"));
    }
    Ok(own.into_iter().filter(|(_, facts)| facts.kubelet_is_active).map(|(host, _)| host.clone()).collect())
}

/// An inventory can be out of date, so this also tries the ways by which the nodes themselves reach the API.
/// An old address that no inventory host has may be another machine's by now, so only the cluster's CAs count there.
pub async fn require_no_server(
    cx: &Reader<'_>,
    template: &Template,
    witnesses: &[HostName],
    old_addresses: &[String],
) -> Result<()> {
    let etcd = template.etcd()?;
    let answers = async |host: &HostName, server: Address, name: &str, ca: &str| {
        let dialer = Dialer::anonymous(cx.cluster.fleet.host(host).ok()?, (&server.host, server.port), name, ca);
        tokio::time::timeout(Duration::from_secs(3), dialer.ok()?.dial()).await.ok()?.ok()?;
        Some(
            Fault::new(format!("a server of this cluster still answers {host} at {server}"))
                .hint("add its host to the inventory, and run `runbook status`"),
        )
    };
    let from_one = async |host: &HostName| {
        let own = kubelet::read(cx.cluster, host).await.ok().and_then(|kubelet| kubelet.server);
        let at = |port| old_addresses.iter().map(move |address| Address { host: address.clone(), port });
        let api_servers =
            own.or(configured_endpoint(&template.node.configuration)).into_iter().chain(at(template.api.address.port));
        let of_api = join_all(api_servers.map(|server| answers(host, server, SERVICE_NAME, &template.facts.ca)));
        let of_etcd =
            join_all(at(etcd.client.port).map(|server| answers(host, server, "localhost", &etcd.credentials.ca)));
        let (of_api, of_etcd) = futures::join!(of_api, of_etcd);
        of_api.into_iter().chain(of_etcd).flatten().next()
    };
    Fault::all(join_all(witnesses.iter().map(from_one)).await.into_iter().flatten().take(1))
}

pub async fn candidate(cx: &Reader<'_>, via: &HostName, address: Option<Address>) -> Result<Option<Candidate>> {
    let Some(address) = address else { return Ok(None) };
    let host = cx.cluster.fleet.host(via)?;
    let (resolved, reach) =
        futures::try_join!(dns::resolve(&host, &address.host), host.reach(&address.host, address.port))?;
    Ok(Some(Candidate { address, resolved, is_open: reach == Reach::Open }))
}
