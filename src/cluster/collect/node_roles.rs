//! Finds out whether a host runs etcd, an API server or both.

use crate::cluster::Cluster;
use crate::decide::etcd::membership::Membership;
use crate::decide::node::roles::NodeRoles;
use crate::formats::nodes;
use crate::model::fault::Result;

/// By the live cluster or the inventory's groups. A host that neither knows is to be like the control planes.
pub async fn read(cluster: &Cluster, membership: &Membership, host: &str) -> Result<NodeRoles> {
    if membership.topology.is_stacked() {
        return Ok(NodeRoles::BOTH);
    }
    let (inventory, node) = (&cluster.fleet.inventory, cluster.node(host).await?);
    let etcd = membership.member_on(host).is_some() || inventory.etcd_hosts().iter().any(|other| other == host);
    let api = node.as_ref().is_some_and(nodes::is_control_plane) || inventory.api_hosts().contains(host);
    Ok(match etcd || api {
        true => NodeRoles { etcd, api },
        false => {
            NodeRoles { etcd: membership.api_hosts.iter().all(|host| membership.member_on(host).is_some()), api: true }
        }
    })
}
