//! Reads the overview that templates see as `cluster`.

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::decide::node::identity::{Identity, MatchesHost};
use crate::decide::overview::{ObservedHost, Overview};
use crate::formats::{certificate, nodes};
use crate::model::fault::{Fault, FaultKind};
use crate::model::name::HostName;

/// Looks at every host. The faults are those of hosts that answer but do not let us in.
pub async fn read(cluster: &Cluster) -> (Overview, Vec<Fault>) {
    let mut membership = cluster.membership().await;
    // An etcd that does not answer has no working API server, and asking each of them is slow.
    let facts = join_all(cluster.hosts().iter().map(|host| cluster.facts(host))).await;
    let is_down = membership.is_err() && facts.iter().flatten().any(|facts| facts.etcd.is_some());
    let nodes = if is_down { None } else { cluster.nodes().await.ok() };
    if discover(cluster, nodes.as_deref().unwrap_or_default()) {
        membership = cluster.membership().await;
    }
    let membership = membership.ok();

    let mut hosts = Vec::new();
    let mut faults = Vec::new();
    for host in cluster.hosts() {
        let facts = cluster.facts(&host).await;
        faults.extend(facts.clone().err().filter(|fault| fault.kind != FaultKind::Unreachable));
        let node = cluster.identity(&host).await.and_then(|identity| identity.find(nodes.iter().flatten()));
        faults.extend(node.clone().err());
        hosts.push(ObservedHost { host, facts: facts.ok(), node: node.ok().flatten() });
    }

    // Without a donor, a run that has stopped etcd must still know its cluster.
    let mut ca_holders = Vec::from_iter(cluster.control_hosts());
    if let Some(membership) = &membership
        && let Ok((donor, _)) = cluster.donor_among(membership, &[]).await
    {
        ca_holders = vec![donor];
    }
    let kubeconfig = cluster.kubeconfig().await;
    if kubeconfig.is_none() && cluster.fleet.kubeconfig.is_some() {
        tracing::warn!("the kubeconfig is not used: the API is reached through the inventory's hosts");
    }
    let kubeconfig_ca = kubeconfig.as_ref().and_then(|it| certificate::key_pins(&it.ca).into_iter().next());
    let ca = cluster.trusted_ca(&ca_holders).await.or(kubeconfig_ca);

    let mut overview = Overview::of(&hosts, nodes.as_deref(), membership.as_ref(), ca);
    overview.server = kubeconfig.map(|kubeconfig| kubeconfig.server.clone());
    if nodes.is_some()
        && let Ok(config) = cluster.configuration().await
    {
        overview.version = config["kubernetesVersion"].as_str().map(str::to_owned);
        overview.endpoint = config["controlPlaneEndpoint"].as_str().map(str::to_owned);
    }
    (overview, faults)
}

/// Takes in hosts from any other group that the cluster knows as nodes. Says whether there were any.
pub fn discover(cluster: &Cluster, nodes: &[k8s_openapi::api::core::v1::Node]) -> bool {
    let inventory = &cluster.fleet.inventory;
    let control = cluster.control_hosts();
    let all = cluster.hosts();
    let declared = |host: &HostName| Identity::declared(inventory, host).ok()?.find(nodes).ok().flatten();
    let claimed: Vec<&str> = control.iter().filter_map(declared).map(MatchesHost::name).collect();
    for host in inventory.hosts.keys().map(HostName::new).filter(|host| !control.contains(host)) {
        if declared(&host).is_some_and(|node| {
            !claimed.contains(&node.name()) && (nodes::is_control_plane(node) || !all.contains(&host))
        }) {
            cluster.include([host]);
        }
    }
    cluster.control_hosts() != control
}
