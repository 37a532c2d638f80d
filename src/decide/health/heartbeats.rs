//! Whether the nodes and the elected leaders still report to the API.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::Node;

use crate::decide::node::identity::{Identity, MatchesHost};
use crate::formats::nodes;
use crate::model::name::HostName;

#[derive(Clone, Default)]
pub struct Heartbeats {
    pub nodes: Vec<Node>,
    /// How many seconds ago each expired Lease of a node was renewed, by the node's name.
    pub overdue: BTreeMap<String, f64>,
    /// Of the components that have a Lease.
    pub leaders: Vec<Leader>,
    /// By the cluster's clock, in seconds since 1970.
    pub now: f64,
}

#[derive(Clone, Debug)]
pub struct Leader {
    pub component: &'static str,
    /// The hostname of the Lease's holder.
    pub holder: String,
    /// When it was last renewed, if it has expired and nobody has taken it over.
    pub stale_since: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Ready,
    NotReady,
    /// Its kubelet does not report. Without a controller-manager, its Node stays Ready all the same.
    Silent,
}

impl Heartbeats {
    pub fn state(&self, node: &Node) -> NodeState {
        match nodes::is_ready(node) {
            _ if self.overdue.contains_key(node.name()) => NodeState::Silent,
            None => NodeState::Silent,
            Some(false) => NodeState::NotReady,
            Some(true) => NodeState::Ready,
        }
    }

    /// A name counts before an address, because a host may hold a floating one.
    pub fn by_host<'a>(&self, identities: impl Iterator<Item = &'a Identity>) -> BTreeMap<HostName, &Node> {
        let by_name: HashMap<&str, &Node> = self.nodes.iter().map(|node| (node.name(), node)).collect();
        let by_address: HashMap<String, &Node> =
            self.nodes.iter().flat_map(|node| node.addresses().into_iter().map(move |it| (it, node))).collect();
        let find = |identity: &Identity| {
            let mut names = std::iter::once(identity.host.as_str()).chain(identity.names.iter().map(String::as_str));
            let mut addresses = identity.addresses.iter().chain(&identity.interfaces);
            let node = names.find_map(|name| by_name.get(name)).or_else(|| addresses.find_map(|it| by_address.get(it)));
            Some((identity.host.clone(), *node?))
        };
        identities.filter_map(find).collect()
    }
}
