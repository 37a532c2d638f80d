//! What a host does for the control plane. Only where etcd is a service can a host have one duty without the other.

use std::collections::BTreeSet;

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

/// Kubespray's name for the member at this position of the group, counted from 1.
pub fn name_at(position: usize) -> String {
    format!("etcd{position}")
}

/// Whether a member's name tells a position, and so nothing about its host.
pub fn is_positional(name: &str) -> bool {
    name.strip_prefix("etcd").is_some_and(|number| number.parse::<usize>().is_ok())
}

/// The names that a new member must not take: Kubespray gives a survivor that of its position, before or after the
/// `leaving` hosts are out of the group, wherever it does not look at the pin.
pub fn positional_names(group: &[String], leaving: &[String]) -> BTreeSet<String> {
    let survivors: Vec<usize> =
        (1..).zip(group).filter(|(_, host)| !leaving.contains(host)).map(|(at, _)| at).collect();
    (1..=survivors.len()).chain(survivors).map(name_at).collect()
}

pub fn free_name(taken: &BTreeSet<String>) -> String {
    (1..=taken.len() + 1).map(name_at).find(|name| !taken.contains(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_is_no_survivors_position_before_or_after() {
        let group = ["a", "b", "c"].map(str::to_owned);
        let name = |leaving: usize| free_name(&positional_names(&group, &group[leaving..=leaving]));
        assert_eq!([name(0), name(1), name(2)], ["etcd4", "etcd4", "etcd3"]);
    }
}
