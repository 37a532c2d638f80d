//! Adds or replaces a host in an inventory file, leaving every other byte alone.

mod file;
mod ini;
mod pins;
mod rke;
mod yaml;

pub use file::File;
pub use pins::{describe_pins, pin_members};
pub use rke::set_proxy_image;

use super::{Format, Inventory};
use crate::model::fault::{Fault, Result};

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
pub fn replace_host(file: &File, text: &str, old: &str, new: &str, peers: &[String]) -> Result<String> {
    let before = file.read(text)?;
    before.vars(old).and(before.vars(new))?;
    let cluster_groups = before.cluster_groups();
    let holds_peers = |group: &str| !peers.is_empty() && peers.iter().all(|peer| before.members(group).contains(peer));
    let groups = (before.groups.iter())
        .filter(|(name, group)| group.hosts.contains(old) && !matches!(name.as_str(), "all" | "ungrouped" | RETIRED))
        .map(|(name, _)| name.as_str())
        .filter(|name| cluster_groups.contains(name) || holds_peers(name));
    edit(file, text, &before, &Swap { old, new, groups: groups.collect() })
}

/// The file's text with `new` last in each control-plane group that lists one of the `peers` and not yet `new`.
pub fn add_control_plane(file: &File, text: &str, new: &str, peers: &[String]) -> Result<String> {
    let before = file.read(text)?;
    before.vars(new)?;
    let control_groups = before.control_groups();
    let groups = (before.groups.iter())
        .filter(|(name, group)| {
            control_groups.contains(name.as_str()) && peers.iter().any(|peer| group.hosts.contains(peer))
        })
        .filter(|(name, _)| !before.members(name).iter().any(|host| host == new))
        .map(|(name, _)| name.as_str());
    edit(file, text, &before, &Swap { old: new, new, groups: groups.collect() })
}

fn edit(file: &File, text: &str, before: &Inventory, swap: &Swap) -> Result<String> {
    let mut lines = Lines::of(text);
    match Format::of(file.path(), text) {
        Format::Ini => ini::apply(&mut lines, swap),
        Format::Yaml => yaml::apply(&mut lines, swap),
    }
    let edited = lines.lines.concat();
    match file.read(&edited) {
        Ok(after) if is_faithful(before, &after, swap) => Ok(edited),
        _ => Err(Fault::new(format!("its layout cannot be edited safely (groups: {})", swap.groups.join(", ")))),
    }
}

/// The editors work on lines, so their result is read back and held against what was meant.
fn is_faithful(before: &Inventory, after: &Inventory, swap: &Swap) -> bool {
    let listed = |(name, group): (&String, &super::Group)| {
        let mut wanted: Vec<&str> = group.hosts.iter().map(String::as_str).collect();
        if swap.groups.contains(&name.as_str()) {
            wanted.retain(|host| *host != swap.old && *host != swap.new);
            wanted.push(swap.new);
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

/// A file's lines, each with its own line end.
struct Lines {
    lines: Vec<String>,
    end: &'static str,
}

impl Lines {
    fn of(text: &str) -> Self {
        let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        Self { lines: text.split_inclusive('\n').map(str::to_owned).collect(), end }
    }

    fn insert(&mut self, at: usize, added: impl IntoIterator<Item = String>) {
        let end = self.end;
        if let Some(unfinished) = self.lines[..at].last_mut().filter(|line| !line.ends_with('\n')) {
            unfinished.push_str(end);
        }
        self.lines
            .splice(at..at, added.into_iter().map(|line| format!("{}{end}", line.trim_end_matches(['\r', '\n']))));
    }

    fn append(&mut self, added: impl IntoIterator<Item = String>) {
        self.insert(self.lines.len(), added);
    }
}
