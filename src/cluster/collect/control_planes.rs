//! Lists the control-plane nodes with all their addresses.

use crate::cluster::Cluster;
use crate::decide::endpoint::owner::{ControlPlane, Owner};
use crate::decide::node::identity::MatchesHost;
use crate::formats::nodes;
use crate::model::fault::{FaultKind, Result};

/// Those of the inventory, and the Nodes of control planes that have left it and are not Ready.
pub async fn read(cluster: &Cluster) -> Result<Vec<ControlPlane>> {
    let (membership, nodes) = futures::try_join!(cluster.membership(), cluster.nodes())?;
    let listed = cluster.fleet.inventory.control_hosts();
    let mut found = Vec::new();
    for identity in cluster.identities(&cluster.control_hosts()).await? {
        let node = identity.find(&nodes)?;
        let entry = membership.member_on(&identity.host);
        let facts = cluster.facts(&identity.host).await;
        let api = facts.as_ref().ok().and_then(|facts| facts.api.as_ref());
        if !listed.contains(&identity.host)
            && entry.is_none()
            && api.is_none()
            && !node.is_some_and(nodes::is_control_plane)
        {
            continue;
        }
        let mut addresses = identity.addresses;
        addresses.extend(identity.names);
        addresses.extend(node.iter().flat_map(|node| node.addresses()));
        addresses.extend(entry.iter().flat_map(|entry| entry.member.addresses()));
        addresses.extend(api.map(|api| api.address.host.clone()));
        let is_gone = match &facts {
            Ok(facts) => facts.is_blank(),
            Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault.clone()),
            Err(fault) => fault.kind == FaultKind::Unreachable,
        };
        let owner = if is_gone { Owner::Gone } else { Owner::Reachable(identity.host) };
        found.push(ControlPlane { owner, addresses });
    }
    for node in nodes.iter().filter(|node| nodes::is_control_plane(node) && nodes::is_ready(node).is_none()) {
        let addresses = node.addresses().into_iter().collect();
        found.push(ControlPlane { owner: Owner::Gone, addresses });
    }
    Ok(found)
}
