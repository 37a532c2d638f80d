//! The group names that say what a host does in a cluster.

use crate::model::name::HostName;
use indexmap::IndexSet;

use super::Inventory;

/// Kubespray's names, each beside the one that it replaced.
const RENAMED: [(&str, &str); 4] = [
    ("kube_control_plane", "kube-master"),
    ("kube_node", "kube-node"),
    ("k8s_cluster", "k8s-cluster"),
    ("calico_rr", "calico-rr"),
];

const ETCD: &str = "etcd";
const CONTROL: [&str; 8] =
    ["kube_control_plane", "kube-master", ETCD, "control_plane", "controlplane", "control_planes", "masters", "master"];
const OTHERS: [&str; 11] = [
    "kube_node",
    "kube-node",
    "k8s_cluster",
    "k8s-cluster",
    "calico_rr",
    "calico-rr",
    "workers",
    "worker",
    "nodes",
    "agents",
    "rke2_agents",
];

/// The host that Kubespray reaches all others through.
pub(super) const BASTION: &str = "bastion";

/// Whether a group is one of the usual ones for workers, and not one that the site has put below those.
pub(super) fn is_of_all_workers(group: &str) -> bool {
    OTHERS.contains(&group) && !group.starts_with("calico")
}

pub(super) fn kubespray_groups<'a>() -> impl Iterator<Item = &'a str> {
    RENAMED.into_iter().flat_map(|(new, old)| [new, old])
}

/// What Kubespray counts into a group, whatever the inventory says.
pub(super) fn implied_children(group: &str) -> impl Iterator<Item = &str> {
    let spelling =
        RENAMED.iter().find_map(|&(new, old)| if group == new { Some(old) } else { (group == old).then_some(new) });
    let parts = (group == "k8s_cluster").then_some(["kube_control_plane", "kube_node", "calico_rr"]);
    spelling.into_iter().chain(parts.into_iter().flatten())
}

impl Inventory {
    fn hosts_of(&self, group: &str) -> Vec<HostName> {
        self.members(group).into_iter().map(HostName::new).collect()
    }

    /// The hosts that the inventory calls control planes or etcd members. Only the live cluster knows if they are.
    pub fn control_hosts(&self) -> IndexSet<HostName> {
        CONTROL.iter().flat_map(|group| self.hosts_of(group)).collect()
    }

    /// In the order that gives Kubespray's members their names.
    pub fn etcd_hosts(&self) -> Vec<HostName> {
        self.hosts_of(ETCD)
    }

    pub fn api_hosts(&self) -> IndexSet<HostName> {
        CONTROL.iter().filter(|group| **group != ETCD).flat_map(|group| self.hosts_of(group)).collect()
    }

    /// The hosts of the cluster's groups; all hosts, if no group is recognised as the control plane.
    pub fn cluster_hosts(&self) -> IndexSet<HostName> {
        match self.control_hosts() {
            none if none.is_empty() => {
                self.hosts.keys().filter(|host| *host != BASTION && !self.is_local(host)).map(HostName::new).collect()
            }
            control => control.into_iter().chain(OTHERS.iter().flat_map(|group| self.hosts_of(group))).collect(),
        }
    }

    pub(super) fn control_groups(&self) -> IndexSet<&str> {
        CONTROL.iter().flat_map(|group| self.with_descendants(group)).collect()
    }

    /// Every group that makes its hosts part of the cluster.
    pub(super) fn cluster_groups(&self) -> IndexSet<&str> {
        CONTROL.iter().chain(&OTHERS).flat_map(|group| self.with_descendants(group)).collect()
    }
}
