//! The names of Kubespray's etcd members, which follow the hosts' positions in the inventory unless they are pinned.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::inventory::Inventory;
use crate::inventory::edit::MEMBER_NAME;
use crate::model::name::HostName;

/// Members' names by host.
pub type Names = IndexMap<HostName, String>;

fn name_at(position: usize) -> String {
    format!("etcd{position}")
}

/// Whether a member's name tells a position, and so nothing about its host.
pub fn is_positional(name: &str) -> bool {
    name.strip_prefix("etcd").is_some_and(|number| number.parse::<usize>().is_ok())
}

fn pin(inventory: &Arc<Inventory>, host: &HostName) -> Option<String> {
    inventory.setting(host, &[MEMBER_NAME]).ok().flatten()
}

/// The names in a cluster of only these hosts, in this order, and those of them that must be pinned.
pub fn by_position(inventory: &Arc<Inventory>, hosts: &[HostName]) -> (Names, Names) {
    let mut taken: BTreeSet<String> = hosts.iter().filter_map(|host| pin(inventory, host)).collect();
    let (mut names, mut pins) = (Names::new(), Names::new());
    for (position, host) in (1..).zip(hosts) {
        let free = || std::iter::once(position).chain(1..).map(name_at).find(|name| !taken.contains(name));
        let name = pin(inventory, host).or_else(free).unwrap_or_default();
        if taken.insert(name.clone()) && name != name_at(position) {
            pins.insert(host.clone(), name.clone());
        }
        names.insert(host.clone(), name);
    }
    (names, pins)
}

/// A name for each `new` host: its own pin if that is free, else the first that no member, no pin and no survivor's
/// position uses, before or after the group has changed. Kubespray's join goes by position even where there is a pin.
pub fn choose(inventory: &Arc<Inventory>, members: &Names, leaving: &[HostName], new: &[HostName]) -> Names {
    let stays = |(_, host): &(usize, HostName)| !leaving.contains(host) && !new.contains(host);
    let before: Vec<usize> = (1..).zip(inventory.etcd_hosts()).filter(stays).map(|(position, _)| position).collect();
    let positions: BTreeSet<String> = (1..=before.len()).chain(before).map(name_at).collect();
    let mut chosen = Names::new();
    for host in new {
        let mut taken = positions.clone();
        taken.extend(members.iter().chain(&chosen).filter(|(other, _)| *other != host).map(|(_, name)| name.clone()));
        taken.extend(
            inventory
                .hosts
                .keys()
                .map(HostName::new)
                .filter(|other| other != host)
                .filter_map(|other| pin(inventory, &other)),
        );
        let mut candidates = pin(inventory, host).into_iter().chain((1..=taken.len() + 1).map(name_at));
        chosen.insert(host.clone(), candidates.find(|name| !taken.contains(name)).unwrap_or_default());
    }
    chosen
}

/// What the inventory must say before its order changes: the names of the members that stay, and the `chosen` ones.
pub fn to_write(inventory: &Arc<Inventory>, members: &Names, leaving: &[HostName], chosen: &Names) -> Names {
    let unpinned = members.iter().filter(|(host, _)| !leaving.contains(host) && pin(inventory, host).is_none());
    unpinned.chain(chosen).map(|(host, name)| (host.clone(), name.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pinned(inventory: &str, old: &str, new: &str) -> String {
        let inventory = Inventory::parse("/nowhere/i.ini".as_ref(), inventory).unwrap();
        let members = (1..).zip(["a", "b", "c"]).map(|(at, host)| (host.into(), name_at(at))).collect();
        let old = [old.into()];
        let new = [new.into()];
        let etcd_member_names = to_write(&inventory, &members, &old, &choose(&inventory, &members, &old, &new));
        etcd_member_names.iter().map(|(host, name)| format!("{host}={name} ")).collect()
    }

    #[test]
    fn a_new_name_is_no_members_no_pin_and_no_survivors_position() {
        assert_eq!(pinned("[etcd]\na\nb\nc", "a", "a"), "b=etcd2 c=etcd3 a=etcd4 ");
        assert_eq!(pinned("[etcd]\na\nb\nc", "c", "c"), "a=etcd1 b=etcd2 c=etcd3 ");
        assert_eq!(pinned("n\n[etcd]\na\nb\nc", "c", "n"), "a=etcd1 b=etcd2 n=etcd4 ");
        assert_eq!(
            pinned("x etcd_member_name=etcd4\n[etcd]\na etcd_member_name=etcd1\nb\nc", "a", "a"),
            "b=etcd2 c=etcd3 a=etcd5 "
        );
        assert_eq!(
            pinned("n etcd_member_name=own\n[etcd]\na\nb etcd_member_name=etcd2\nc", "a", "n"),
            "c=etcd3 n=own "
        );
    }
}
