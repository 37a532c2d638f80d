//! What a host does for the control plane. Only with external etcd can a host have one role without the other.

use k8s_openapi::api::core::v1::Node;

use crate::decide::etcd::membership::Membership;
use crate::formats::nodes;
use crate::inventory::Inventory;
use crate::model::name::HostName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeRoles {
    pub etcd: bool,
    pub api: bool,
}

impl NodeRoles {
    pub const BOTH: Self = Self { etcd: true, api: true };
    pub const WORKER: Self = Self { etcd: false, api: false };

    /// By the live cluster or the inventory's groups. A host that neither knows is to be like the control-plane nodes.
    pub fn of(host: &HostName, node: Option<&Node>, membership: &Membership, inventory: &Inventory) -> Self {
        if membership.topology.is_stacked() {
            return Self::BOTH;
        }
        let etcd = membership.member_on(host).is_some() || inventory.etcd_hosts().iter().any(|other| other == host);
        let api = node.is_some_and(nodes::is_control_plane) || inventory.api_hosts().contains(host);
        if etcd || api {
            return Self { etcd, api };
        }
        Self { etcd: membership.api_hosts.iter().all(|host| membership.member_on(host).is_some()), api: true }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{external_membership, inventory, membership, node};

    #[test]
    fn roles_come_from_the_cluster_or_the_groups_and_else_from_the_other_control_plane_nodes() {
        let inventory = inventory("spare\n[etcd]\ncp1\ncp2\nnew-etcd\n[kube_control_plane]\napi1\n");
        let stacked = membership(&[true; 3]);
        let apart = external_membership(&[true; 3], "api1");
        let together = external_membership(&[true; 3], "cp1,cp2");
        let cases = [
            (&stacked, "api1", None, (true, true)),
            (&apart, "cp3", None, (true, false)),
            (&apart, "new-etcd", None, (true, false)),
            (&apart, "api1", None, (false, true)),
            (&apart, "spare", None, (false, true)),
            (&together, "cp1", Some(node(1, true)), (true, true)),
            (&together, "spare", None, (true, true)),
        ];
        for (membership, host, node, (etcd, api)) in cases {
            assert_eq!(
                NodeRoles::of(&host.into(), node.as_ref(), membership, &inventory),
                NodeRoles { etcd, api },
                "{host}"
            );
        }
    }
}
