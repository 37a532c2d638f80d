//! Whether the nodes and the elected leaders still report to the API.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;

use crate::decide::node::identity::{Identity, MatchesHost};
use crate::formats::objects::name;
use crate::formats::{leases, nodes};
use crate::model::name::HostName;

/// A standby takes an expired Lease over within this many seconds.
const TAKEOVER_SECONDS: f64 = 10.0;

#[derive(Clone, Default)]
pub struct Heartbeats {
    pub nodes: Vec<Node>,
    /// The names of the nodes whose Lease has expired.
    pub overdue: BTreeSet<String>,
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
            _ if self.overdue.contains(node.name()) => NodeState::Silent,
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

/// The earliest of the clocks and the last renewal. Any one clock may be ahead, which must not make every node look silent.
pub fn earliest_now<'a>(all: impl Iterator<Item = &'a Lease>, clocks: [f64; 2]) -> f64 {
    let last_renewal = all.filter_map(leases::last_renewal).reduce(f64::max);
    clocks.into_iter().chain(last_renewal).fold(f64::MAX, f64::min)
}

pub fn overdue(node_leases: &[Lease], now: f64) -> BTreeSet<String> {
    let is_expired = |lease: &&Lease| leases::last_renewal(lease).is_some_and(|at| now - at > leases::duration(lease));
    node_leases.iter().filter(is_expired).map(|lease| name(&lease.metadata).to_owned()).collect()
}

/// A clock that is off gives the same result, so such a Lease must be read again.
pub fn may_have_no_leader(lease: &Lease, now: f64) -> bool {
    leases::last_renewal(lease).is_none_or(|at| (now - at).abs() > leases::duration(lease) + TAKEOVER_SECONDS)
}
