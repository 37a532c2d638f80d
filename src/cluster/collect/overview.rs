//! Reads the overview that templates see as `cluster`.

use std::collections::BTreeSet;

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::decide::ca;
use crate::decide::node::identity::{Identity, MatchesHost};
use crate::decide::overview::{HostOverview, MemberOverview, Overview};
use crate::formats::{certificate, nodes};
use crate::layout::etcd::EtcdTopology;
use crate::model::fault::{Fault, FaultKind};

/// Looks at every host. The faults are those of hosts that answer but do not let us in.
pub async fn read(cluster: &Cluster) -> (Overview, Vec<Fault>) {
    let hosts = cluster.hosts();
    let mut membership = cluster.membership().await;
    // An etcd that does not answer has no working API server, and asking each of them is slow.
    let facts = join_all(hosts.iter().map(|host| cluster.facts(host))).await;
    let is_down = membership.is_err() && facts.iter().flatten().any(|facts| facts.etcd.is_some());
    let nodes = if is_down { None } else { cluster.nodes().await.ok() };
    if discover(cluster, nodes.as_deref().unwrap_or_default()) {
        membership = cluster.membership().await;
    }
    let (mut overview, mut faults) = (Overview::default(), Vec::new());
    for host in cluster.hosts() {
        let facts = cluster
            .facts(&host)
            .await
            .map_err(|fault| faults.extend((fault.kind != FaultKind::Unreachable).then_some(fault)))
            .ok();
        let node = cluster.identity(&host).await.and_then(|identity| identity.find(nodes.iter().flatten()));
        let node = node.map_err(|fault| faults.push(fault)).ok().flatten();
        if membership.as_ref().is_ok_and(|membership| match membership.topology {
            EtcdTopology::External => membership.api_hosts.contains(&host) || node.is_some_and(nodes::is_control_plane),
            EtcdTopology::Stacked => membership.member_on(&host).is_some(),
        }) {
            overview.control_planes.push(host.clone());
        }
        if facts.as_ref().is_some_and(|facts| !facts.etcd_fence.is_empty()) {
            overview.fencing.push(host.clone());
        }
        let joined = facts.as_ref().is_some_and(|facts| facts.has_joined());
        overview.nodes.extend((node.is_some() || joined && nodes.is_none()).then(|| host.clone()));
        let summary = HostOverview {
            reachable: facts.is_some(),
            joined,
            api: facts.as_ref().and_then(|facts| Some(facts.api.as_ref()?.address.to_string())),
            node: node.map(|node| node.name().to_owned()),
            ready: node.and_then(nodes::is_ready),
        };
        overview.working_nodes.extend(
            (facts.is_some_and(|facts| facts.kubelet_is_active) && node.is_some() && summary.ready != Some(false))
                .then(|| host.clone()),
        );
        overview.hosts.insert(host, summary);
    }
    let listed: BTreeSet<&str> = overview.hosts.values().filter_map(|host| host.node.as_deref()).collect();
    overview.unlisted = nodes
        .iter()
        .flatten()
        .map(MatchesHost::name)
        .filter(|name| !listed.contains(name))
        .map(str::to_owned)
        .collect();
    let mut holders = cluster.control_hosts();
    if let Ok(membership) = membership {
        // Without a donor, a run that has stopped etcd must still know its cluster.
        holders = cluster.donor_among(&membership, &[]).await.map_or(holders, |(donor, _)| [donor].into());
        overview.id = Some(membership.cluster);
        overview.leader = membership.leader().and_then(|(entry, _)| entry.host.clone());
        for entry in membership.members {
            let (member, healthy) = (entry.member, entry.status.is_ok());
            overview.members.push(MemberOverview {
                id: member.id,
                name: member.name,
                host: entry.host,
                learner: member.learner,
                healthy,
            });
        }
    }
    overview.sort_hosts();
    overview.ca = cluster.trusted_ca(&Vec::from_iter(holders)).await;
    if let Some(kubeconfig) = cluster.kubeconfig().await {
        overview.ca = overview.ca.or(certificate::key_pins(&kubeconfig.ca).into_iter().next());
        overview.server = Some(kubeconfig.server.clone());
    } else if cluster.fleet.kubeconfig.is_some() {
        tracing::warn!("the kubeconfig is not used: the API is reached through the inventory's hosts");
    }
    // Such a host's API server turns its own kubelet away.
    for (host, facts) in hosts.iter().zip(&facts).filter_map(|(host, facts)| Some((host, facts.as_ref().ok()?))) {
        if facts.api.is_some() && overview.ca.as_ref().is_some_and(|ca| !ca::holds(facts, ca)) {
            overview.working_nodes.retain(|other| other != host);
        }
    }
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
    let (inventory, control, all) = (&cluster.fleet.inventory, cluster.control_hosts(), cluster.hosts());
    let declared = |host: &String| Identity::declared(inventory, host).ok()?.find(nodes).ok().flatten();
    let claimed: Vec<&str> = control.iter().filter_map(declared).map(MatchesHost::name).collect();
    for host in inventory.hosts.keys().filter(|host| !control.contains(*host)) {
        if declared(host).is_some_and(|node| {
            !claimed.contains(&node.name()) && (nodes::is_control_plane(node) || !all.contains(host))
        }) {
            cluster.include([host.clone()]);
        }
    }
    cluster.control_hosts() != control
}
