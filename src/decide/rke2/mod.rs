//! An RKE2 cluster whose machines were registered with Rancher by hand, seen from those machines alone.

pub mod causes;
pub mod cluster_agent;
pub mod machine;
pub mod rancher;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;

use super::node::identity::MatchesHost;
use crate::formats::address::{API_PORT, Address};
use crate::formats::nodes;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use cluster_agent::ClusterAgent;
use machine::Machine;
use rancher::Answer;

const SUPERVISOR_PORT: u16 = 9345;

#[derive(Clone)]
pub struct Rke2 {
    pub machines: BTreeMap<HostName, Machine>,
    /// Hosts that may be machines too.
    pub unseen: BTreeMap<HostName, Fault>,
    pub nodes: Result<Vec<Node>>,
    pub agent: Result<Option<ClusterAgent>>,
    /// What a server gets from the cluster agent's Rancher.
    pub agents_rancher: Option<(HostName, Result<Answer>)>,
    /// For each machine that waits: whether the cluster would take its node password.
    pub passwords: BTreeMap<HostName, Result<bool>>,
}

impl Rke2 {
    /// The Node that has the machine's name, whoever's it is.
    pub fn namesake(&self, machine: &Machine) -> Option<&Node> {
        self.nodes.iter().flatten().find(|node| machine.node_name == node.name())
    }

    pub fn owns(machine: &Machine, node: &Node) -> bool {
        node.addresses().iter().any(|address| machine.addresses.contains(address))
    }

    pub fn has_joined(&self, machine: &Machine) -> bool {
        self.namesake(machine).is_some_and(|node| Self::owns(machine, node) && nodes::is_ready(node) == Some(true))
    }

    /// Its plan's server, or else those that Rancher will choose from.
    pub fn ports_for(&self, machine: &Machine) -> Vec<Address> {
        let control_planes = self
            .nodes
            .iter()
            .flatten()
            .filter(|node| nodes::is_control_plane(node) && nodes::is_ready(node) == Some(true));
        let supervisors: Vec<Address> = match &machine.plan {
            Some(plan) => plan.server.iter().cloned().collect(),
            None => control_planes
                .filter_map(|node| Some(Address { host: node.addresses().first()?.clone(), port: SUPERVISOR_PORT }))
                .collect(),
        };
        // A server may be joining one that has only etcd.
        let api =
            |supervisor: &Address| (!machine.is_server()).then(|| Address { port: API_PORT, ..supervisor.clone() });
        supervisors.iter().flat_map(|supervisor| [Some(supervisor.clone()), api(supervisor)]).flatten().collect()
    }
}
