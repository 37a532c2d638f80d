//! Adds, replaces or removes a host in an inventory file, leaving every other byte alone.

mod file;
mod ini;
mod member_names;
mod rke;
mod yaml;

pub use file::File;
pub use member_names::{describe_member_names, set_member_names};
pub use rke::set_proxy_image;

use super::{Format, Inventory};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// Keeps a replaced host's address and variables, outside the cluster's groups.
pub const RETIRED: &str = "retired";

/// The variable that pins the name of a host's member for Kubespray.
pub const MEMBER_NAME: &str = "etcd_member_name";

struct Swap<'a> {
    old: &'a str,
    new: &'a str,
    /// The groups that list `old` itself, and that `new` joins in its stead.
    groups: Vec<&'a str>,
}

/// The file's text with `new` last in the cluster's groups of `old`, and `old` out of them.
///
/// A group with a name of the site's own counts as the cluster's if it also holds all the `peers`.
pub fn replace_host(file: &File, text: &str, old: &str, new: &str, peers: &[HostName]) -> Result<String> {
    let before = file.read(text)?;
    before.vars(old).and(before.vars(new))?;
    let cluster_groups = before.cluster_groups();
    let holds_peers =
        |group: &str| !peers.is_empty() && peers.iter().all(|peer| before.members(group).contains(&peer.to_string()));
    let groups = (before.groups.iter())
        .filter(|(name, group)| group.hosts.contains(old) && !matches!(name.as_str(), "all" | "ungrouped" | RETIRED))
        .map(|(name, _)| name.as_str())
        .filter(|name| cluster_groups.contains(name) || holds_peers(name));
    edit(file, text, &before, &Swap { old, new, groups: groups.collect() })
}

/// The file's text with `new` last in each group of its kind that lists one of the `peers` and not yet `new`.
pub fn add_host(file: &File, text: &str, new: &str, peers: &[HostName], as_worker: bool) -> Result<String> {
    let before = file.read(text)?;
    before.vars(new)?;
    let control_groups = before.control_groups();
    let cluster_groups = before.cluster_groups();
    let is_its_kind = |name: &str| cluster_groups.contains(name) && control_groups.contains(name) != as_worker;
    let mut groups: Vec<&str> = (before.groups.iter())
        .filter(|(name, group)| is_its_kind(name) && peers.iter().any(|peer| group.hosts.contains(peer.as_str())))
        .map(|(name, _)| name.as_str())
        .collect();
    groups.retain(|name| !before.members(name).iter().any(|host| host == new));
    // Workers may be sorted into groups that say more of them than this can know.
    if as_worker && before.cluster_hosts().contains(new) {
        groups.clear();
    } else if as_worker && groups.len() != 1 {
        groups.retain(|name| super::roles::is_of_all_workers(name));
        if groups.is_empty() {
            return Err(Fault::new("no single group lists the workers"));
        }
    }
    edit(file, text, &before, &Swap { old: new, new, groups })
}

/// The file's text with `old` out of the cluster's groups.
pub fn remove_host(file: &File, text: &str, old: &str) -> Result<String> {
    let before = file.read(text)?;
    let mut groups = before.cluster_groups();
    groups.retain(|name| before.groups.get(*name).is_some_and(|group| group.hosts.contains(old)));
    let groups = Vec::from_iter(groups);
    let edited = match Format::of(file.path(), text) {
        Format::Ini => Ok(ini::remove(text, old, &groups)),
        Format::Yaml => yaml::remove(text, old, &groups),
    };
    checked(file, edited, &before, &Swap { old, new: old, groups }, false)
}

fn edit(file: &File, text: &str, before: &Inventory, swap: &Swap) -> Result<String> {
    let edited = match Format::of(file.path(), text) {
        Format::Ini => Ok(ini::apply(text, swap)),
        Format::Yaml => yaml::apply(text, swap),
    };
    checked(file, edited, before, swap, true)
}

/// Reads the whole inventory back, since groups and variables also come from ranges, aliases and other files.
fn checked(file: &File, edited: Result<String>, before: &Inventory, swap: &Swap, adds_new: bool) -> Result<String> {
    match edited {
        Ok(text) if file.read(&text).is_ok_and(|after| is_as_intended(before, &after, swap, adds_new)) => Ok(text),
        _ => Err(Fault::new(format!("its layout cannot be edited safely (groups: {})", swap.groups.join(", ")))),
    }
}

fn is_as_intended(before: &Inventory, after: &Inventory, swap: &Swap, adds_new: bool) -> bool {
    let listed = |(name, group): (&String, &super::Group)| {
        let mut wanted: Vec<&str> = group.hosts.iter().map(String::as_str).collect();
        if swap.groups.contains(&name.as_str()) {
            wanted.retain(|host| *host != swap.old && *host != swap.new);
            if adds_new {
                wanted.push(swap.new);
            }
        }
        matches!(name.as_str(), "ungrouped" | RETIRED)
            || after.groups.get(name).is_some_and(|group| group.hosts.iter().eq(wanted))
    };
    let same_vars = |(host, vars): (&String, &crate::model::Fields)| match after.hosts.get(host) {
        Some(now) if host == swap.old || host == swap.new => now.get("ansible_host") == vars.get("ansible_host"),
        now => now == Some(vars),
    };
    before.groups.iter().all(listed) && before.hosts.iter().all(same_vars)
}
