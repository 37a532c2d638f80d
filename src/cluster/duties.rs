//! What a host does for the control plane. Only where etcd is a service can a host have one duty without the other.

use super::membership::Membership;
use super::{Cluster, nodes};
use crate::model::fault::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duties {
    pub etcd: bool,
    pub api: bool,
}

impl Duties {
    pub const BOTH: Self = Self { etcd: true, api: true };
    pub const WORKER: Self = Self { etcd: false, api: false };
}

impl Cluster {
    /// By the live cluster or the inventory's groups. A host that neither knows is to be like the control planes.
    pub async fn duties(&self, membership: &Membership, host: &str) -> Result<Duties> {
        if !membership.is_service {
            return Ok(Duties::BOTH);
        }
        let (inventory, node) = (&self.fleet.inventory, self.node(host).await?);
        let etcd = membership.seat_of(host).is_some() || inventory.etcd_hosts().iter().any(|other| other == host);
        let api = node.as_ref().is_some_and(nodes::is_control_plane) || inventory.api_hosts().contains(host);
        Ok(match etcd || api {
            true => Duties { etcd, api },
            false => {
                Duties { etcd: membership.api_hosts.iter().all(|host| membership.seat_of(host).is_some()), api: true }
            }
        })
    }
}
