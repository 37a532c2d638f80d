//! Gives each new host the roles of the host that it replaces.

#[cfg(test)]
pub mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use k8s_openapi::api::core::v1::Node;
use schemars::JsonSchema;
use serde::Serialize;

use super::roles::NodeRoles;
use crate::decide::etcd::membership::{MemberState, Membership};
use crate::formats::nodes;
use crate::inventory::Inventory;
use crate::layout::etcd::{EtcdDeployment, EtcdTopology};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::etcd_service::CA_KEY;
use crate::layout::kubespray::member_names::{self, Names};
use crate::layout::kubespray::{ETCD_SSL_DIR, KUBESPRAY_PKI};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::model::text;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Assignment {
    /// The new hosts that will run an API server.
    pub api_servers: Vec<HostName>,
    /// The new hosts that will also run workloads.
    pub untainted: Vec<HostName>,
    /// The names of the new etcd members, by host.
    pub members: Names,
    /// The new etcd members that run as a systemd service. kubeadm does not add these.
    pub services: Names,
    /// The new hosts that will run only etcd, as a static pod.
    pub etcd_hosts: Vec<HostName>,
    /// The member that must be given the key of etcd's CA, because only hosts that leave have it.
    pub needs_ca_key: Vec<HostName>,
    /// The new hosts that must run keepalived, as their peers do.
    pub keepalived: Vec<HostName>,
    /// The member names that `inventory.replace` must write to the inventory, by host.
    #[serde(rename = "pins")]
    pub etcd_member_names: Names,
    /// The hosts whose groups `inventory.replace` gives to a new host.
    pub peers: Vec<HostName>,
    /// The hosts for `control_plane.server_lists`.
    #[serde(rename = "listers")]
    pub hosts_with_server_lists: Vec<HostName>,
    /// The address in the control-plane nodes' kubeconfigs, if it is a loopback address.
    pub loopback: Option<String>,
    /// The Kubespray command that joins the new hosts.
    pub command: String,
}

#[derive(Clone, Copy)]
pub struct JoinRequest<'a> {
    pub new: &'a [HostName],
    /// The hosts that they replace, in the same order, if any.
    pub replacing: &'a [HostName],
    pub by_kubespray: bool,
}

/// What is known of the cluster.
pub struct ClusterState<'a> {
    pub membership: &'a Membership,
    pub inventory: &'a Arc<Inventory>,
    /// By host; `None` for one that is unreachable.
    pub facts: IndexMap<HostName, Option<Arc<HostFacts>>>,
    /// By host, for the donor and each host that joins or leaves.
    pub nodes: BTreeMap<HostName, Node>,
    pub donor: &'a HostName,
    pub donor_facts: &'a HostFacts,
}

impl Assignment {
    pub fn decide(request: JoinRequest<'_>, state: &ClusterState<'_>) -> Result<Self> {
        let membership = state.membership;
        if request.by_kubespray {
            require_kubespray_can_join(request, state)?;
        }
        let mut assignment = Self::default();
        for (at, host) in request.new.iter().enumerate() {
            assignment.add(host, request.replacing.get(at).unwrap_or(host), state);
        }
        let loses_member = membership.members.iter().any(|entry| entry.is_among(request.replacing));
        if membership.deployment == EtcdDeployment::Systemd && (loses_member || !assignment.members.is_empty()) {
            require_first_member_has_ca(request, state)?;
            assignment.name_services(request, state);
        }
        if membership.deployment == EtcdDeployment::StandalonePod {
            assignment.etcd_hosts = assignment.members.keys().cloned().collect();
            assignment.needs_ca_key.extend(next_ca_keeper(request, state));
        }
        assignment.peers = inventory_peers(request, state);
        assignment.hosts_with_server_lists = hosts_with_server_lists(request, state);
        let loopback = state.donor_facts.endpoint.as_ref().filter(|server| server.is_loopback());
        assignment.loopback = loopback.map(ToString::to_string);
        let staying = membership.members.iter().filter(|entry| !entry.is_among(request.replacing)).count();
        assignment.command = kubespray_command(state.inventory, staying + assignment.members.len());
        Ok(assignment)
    }

    fn add(&mut self, host: &HostName, predecessor: &HostName, state: &ClusterState<'_>) {
        let node = state.nodes.get(predecessor);
        let roles = NodeRoles::of(predecessor, node, state.membership, state.inventory);
        // Where control-plane nodes run workloads, as in small clusters, kubeadm's taint would strand those.
        if node.or(state.nodes.get(state.donor)).is_some_and(nodes::runs_workloads) {
            self.untainted.push(host.to_owned());
        }
        if roles.api {
            self.api_servers.push(host.to_owned());
        }
        if roles.etcd {
            self.members.insert(host.to_owned(), host.to_string());
        }
    }

    fn name_services(&mut self, request: JoinRequest<'_>, state: &ClusterState<'_>) {
        let named = |entry: &MemberState| Some((entry.host.clone()?, entry.member.name.clone()));
        let present = state.membership.members.iter().filter_map(named).collect();
        let new: Vec<HostName> = self.members.keys().cloned().collect();
        self.members = member_names::choose(state.inventory, &present, request.replacing, &new);
        self.etcd_member_names = member_names::to_write(state.inventory, &present, request.replacing, &self.members);
        self.services = self.members.clone();
    }

    pub fn describe(&self, host: &HostName) -> String {
        let api = self.api_servers.contains(host).then(|| "an API server".to_owned());
        let kind = if self.etcd_hosts.contains(host) { "external" } else { "stacked" };
        let pod = self.members.contains_key(host).then(|| format!("{kind} etcd"));
        let etcd = self.services.get(host).map(|name| format!("the etcd service {name}")).or(pod);
        format!("{host} will run {}", api.into_iter().chain(etcd).collect::<Vec<_>>().join(" and "))
    }
}

impl ClusterState<'_> {
    fn facts_of(&self, host: &HostName) -> Option<&HostFacts> {
        self.facts.get(host)?.as_deref()
    }
}

fn require_kubespray_can_join(request: JoinRequest<'_>, state: &ClusterState<'_>) -> Result<()> {
    if !state.donor_facts.layout.is_kubespray() {
        let problem = format!("this cluster was not set up by Kubespray: {} has no {KUBESPRAY_PKI}", state.donor);
        return Err(Fault::new(problem).hint("omit `join`"));
    }
    if state.membership.grows_first(request.replacing) {
        let old = text::list(request.replacing);
        return Err(Fault::new(format!(
            "{old} must stay until the replacement has joined, but Kubespray joins new hosts only after the old ones \
             are removed"
        ))
        .hint("replace one host at a time; in a cluster of one or two members, omit `join`"));
    }
    Ok(())
}

/// Kubespray makes a new CA if the group's first host lacks the key.
fn require_first_member_has_ca(request: JoinRequest<'_>, state: &ClusterState<'_>) -> Result<()> {
    let group = state.inventory.etcd_hosts();
    let Some(first) = group.iter().find(|host| !request.replacing.contains(host) && !request.new.contains(host)) else {
        return Ok(());
    };
    let has_key = state.facts_of(first).is_some_and(HostFacts::has_etcd_ca_key);
    if has_key || request.replacing.is_empty() && !request.by_kubespray {
        return Ok(());
    }
    Err(Fault::new(format!(
        "{first} would be first in the group `etcd` but does not have the CA's key, so Kubespray would generate a new \
         CA"
    ))
    .hint(format!("put a healthy member that has {ETCD_SSL_DIR}/ssl/{CA_KEY} first in that group")))
}

/// Kubernetes' guide leaves the CA's key on the first etcd host alone.
fn next_ca_keeper(request: JoinRequest<'_>, state: &ClusterState<'_>) -> Option<HostName> {
    let has_key = |host: &HostName| state.facts_of(host).is_some_and(HostFacts::has_etcd_ca_key);
    let mut staying = state.membership.healthy_hosts();
    staying.retain(|host| !request.replacing.contains(host));
    let would_be_lost = request.replacing.iter().any(has_key) && !staying.iter().any(has_key);
    staying.into_iter().next().filter(|_| would_be_lost)
}

/// Where roles can differ, a host that the inventory has placed is put in no further group.
fn inventory_peers(request: JoinRequest<'_>, state: &ClusterState<'_>) -> Vec<HostName> {
    let placed = state.inventory.control_hosts();
    let is_placed = request.replacing.is_empty() && request.new.iter().all(|host| placed.contains(host));
    let mut peers = match state.membership.topology {
        EtcdTopology::External if is_placed => Vec::new(),
        EtcdTopology::External => state.membership.api_hosts.clone(),
        EtcdTopology::Stacked => state.membership.hosts().cloned().collect(),
    };
    peers.retain(|host| !request.replacing.contains(host));
    peers
}

/// If any host has a list, a new or unreachable one may too. The step that skips an unreachable host names it.
fn hosts_with_server_lists(request: JoinRequest<'_>, state: &ClusterState<'_>) -> Vec<HostName> {
    if !state.facts.values().flatten().any(|facts| facts.has_server_list()) {
        return Vec::new();
    }
    let staying = state.facts.keys().filter(|host| !request.replacing.contains(host));
    let is_etcd_host = |host: &HostName| {
        state.membership.deployment == EtcdDeployment::StandalonePod && state.inventory.etcd_hosts().contains(host)
    };
    let listing = staying.filter(|host| state.facts_of(host).map_or(!is_etcd_host(host), HostFacts::has_server_list));
    BTreeSet::from_iter(listing.chain(request.new).cloned()).into_iter().collect()
}

fn kubespray_command(inventory: &Inventory, members: usize) -> String {
    let paths: Vec<String> = inventory.paths().iter().map(|path| quote(&path.to_string_lossy()).to_string()).collect();
    // Kubespray asserts an odd number of members.
    let extra = if members.is_multiple_of(2) { " -e ignore_assert_errors=yes" } else { "" };
    format!("ansible-playbook -i {} --become cluster.yml{extra}", paths.join(" -i "))
}
