//! The edits that put the new hosts in the old ones' place in the inventory.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::name::HostName;

/// The arguments of one `inventory.replace`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct InventoryChange {
    pub old: Option<HostName>,
    pub new: Option<HostName>,
    pub peers: Vec<HostName>,
}

/// Additions come first, while the old hosts still show which groups are meant.
pub fn changes(listed: &[HostName], new: &[HostName]) -> Vec<InventoryChange> {
    let leaving: Vec<&HostName> = listed.iter().filter(|host| !new.contains(host)).collect();
    let mut coming: Vec<&HostName> = new.iter().filter(|host| !listed.contains(host)).collect();
    let added: Vec<&HostName> = coming.drain(..coming.len().saturating_sub(leaving.len())).collect();
    let add = |host: &HostName| InventoryChange { old: None, new: Some(host.clone()), peers: listed.to_vec() };
    let replace = |(at, old): (usize, &HostName)| InventoryChange {
        old: Some(old.clone()),
        new: coming.get(at).copied().cloned(),
        peers: Vec::new(),
    };
    added.into_iter().map(add).chain(leaving.into_iter().enumerate().map(replace)).collect()
}

/// The order in which the groups then list the new hosts. Kubespray names etcd's members by it.
pub fn order_afterwards(listed: &[HostName], new: &[HostName]) -> Vec<HostName> {
    let staying = listed.iter().filter(|host| new.contains(host)).cloned();
    staying.chain(changes(listed, new).into_iter().filter_map(|change| change.new)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::names;

    #[test]
    fn any_number_of_new_hosts_takes_the_place_of_any_number_of_old_ones() {
        let cases = [
            ("a,b,c", "x,y,z", "a>x b>y c>z", "x,y,z"),
            ("a,b,c", "x,b", "a>x c>", "b,x"),
            ("a", "x,y,z", ">x >y a>z", "x,y,z"),
        ];
        for (listed, new, expected, order) in cases {
            let words = |it: InventoryChange| format!("{}>{}", it.old.unwrap_or_default(), it.new.unwrap_or_default());
            assert_eq!(Vec::from_iter(changes(&names(listed), &names(new)).into_iter().map(words)).join(" "), expected);
            assert_eq!(order_afterwards(&names(listed), &names(new)), names(order));
        }
    }
}
