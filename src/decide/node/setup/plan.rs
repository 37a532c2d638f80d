//! What a new host must be given to equal a peer, and what it cannot be given.

use std::collections::BTreeMap;

use super::host_setup::{Content, NodeSetup, file_name};
use super::kubelet_flags::NewNode;
use crate::formats::flags::Flags;
use crate::model::Value;
use crate::model::fault::Fault;

/// All that the plan is made from.
pub struct Comparison<'a> {
    pub new: NewNode<'a>,
    pub host: &'a NodeSetup,
    pub peer_name: &'a str,
    pub peer: &'a NodeSetup,
    /// The kubelet flags of every peer in the same role, this one's included.
    pub all_peers: &'a [Flags],
    /// The kubelet configuration that kubeadm gives a new node; null for a standalone kubelet.
    pub shared_config: &'a Value,
    /// The paths of the hosts that DaemonSets mount.
    pub daemon_set_mounts: &'a [String],
    /// The API endpoint's name, if the host cannot resolve it.
    pub unresolved_endpoint: Option<&'a str>,
    /// Whether the host's kubeadm takes patches for kubelet's configuration.
    pub can_patch_kubelet: bool,
    pub is_control_plane: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    Write {
        path: String,
        mode: String,
        text: String,
    },
    /// From the same path on the peer.
    Copy {
        path: String,
        mode: String,
    },
    Link {
        path: String,
        target: String,
    },
    LoadModule(String),
    SetSysctl {
        key: String,
        value: String,
    },
    EnableTimer(String),
}

#[derive(Debug, Default)]
pub struct SetupPlan {
    /// In the order in which they are made.
    pub items: Vec<Item>,
    /// For the join to give kubelet.
    pub kubelet_args: BTreeMap<String, String>,
    /// A JSON patch of the configuration that kubeadm writes for kubelet.
    pub config_patch: Vec<Value>,
    /// The names that the items add to the hosts file, with their addresses.
    pub added_names: BTreeMap<String, Vec<String>>,
    /// Whether kubelet will start on a host that has swap.
    pub allows_swap: bool,
    /// What only the operator can make equal, each with the command that does.
    pub differences: Vec<Fault>,
    pub follow_ups: Vec<String>,
}

impl std::fmt::Display for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Write { path, .. } => write!(f, "write {path}"),
            Self::Copy { path, .. } => write!(f, "copy {path}"),
            Self::Link { path, target } => write!(f, "link {path} to {target}"),
            Self::LoadModule(name) => write!(f, "load the kernel module {name}"),
            Self::SetSysctl { key, value } => write!(f, "set {key} to {value}"),
            Self::EnableTimer(name) => write!(f, "enable {name}"),
        }
    }
}

impl SetupPlan {
    pub fn differs(&mut self, seen: &Comparison<'_>, problem: String, fix: String) {
        let host = seen.new.host;
        self.differences.push(Fault::new(format!("{host} would differ from {}: {problem}", seen.peer_name)).hint(fix));
    }

    pub fn write(&mut self, seen: &Comparison<'_>, path: &str, mode: &str, text: String) {
        // Kubernetes' guide to external etcd keeps kubelet's configuration among the unit's drop-ins.
        let is_planned = self.items.iter().any(|item| matches!(item, Item::Write { path: other, .. } if other == path));
        if !is_planned && seen.host.text(path) != Some(&text) {
            self.items.push(Item::Write { path: path.to_owned(), mode: mode.to_owned(), text });
        }
    }

    /// Gives the host one of the peer's files as it is.
    pub fn bring(&mut self, seen: &Comparison<'_>, path: &str) {
        let Some(file) = seen.peer.files.get(path) else { return };
        let is_there = seen.host.files.get(path).is_some_and(|own| own.content == file.content);
        match &file.content {
            Content::Text(text) => self.write(seen, path, &file.mode, text.clone()),
            Content::Binary { .. } if is_there => {}
            // The host's own build for its processor will do.
            Content::Binary { .. } if seen.host.files.contains_key(path) && !seen.has_same_processor() => {}
            Content::Binary { .. } => self.copy_binary(seen, path, &file.mode),
        }
    }

    pub fn copy_binary(&mut self, seen: &Comparison<'_>, path: &str, mode: &str) {
        if seen.has_same_processor() {
            self.items.push(Item::Copy { path: path.to_owned(), mode: mode.to_owned() });
        } else {
            let problem = format!("{path} is missing, and the peer's binary is built for {}", seen.peer.architecture);
            self.differs(seen, problem, format!("install a build for {} at {path}", seen.host.architecture));
        }
    }

    /// Makes one of Kubernetes' binaries available where the peer's units and scripts look for it.
    pub fn provide_binary(&mut self, seen: &Comparison<'_>, path: &str) {
        let is_planned = |item: &Item| matches!(item, Item::Link { path: other, .. } | Item::Copy { path: other, .. } if other == path);
        if seen.host.binaries.iter().any(|own| own == path) || self.items.iter().any(is_planned) {
            return;
        }
        match seen.host.binaries.iter().find(|own| file_name(own) == file_name(path)) {
            Some(own) => self.items.push(Item::Link { path: path.to_owned(), target: own.clone() }),
            None => self.copy_binary(seen, path, "755"),
        }
    }
}

impl Comparison<'_> {
    fn has_same_processor(&self) -> bool {
        self.host.architecture == self.peer.architecture
    }
}
