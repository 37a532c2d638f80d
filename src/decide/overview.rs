//! The cluster at one moment, as templates see it under `cluster`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ca;
use super::etcd::membership::{MemberState, Membership};
use super::node::identity::MatchesHost;
use crate::formats::nodes;
use crate::layout::etcd::EtcdTopology;
use crate::layout::facts::host::HostFacts;
use crate::model::Fields;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};
use crate::model::name::{HostName, NodeName};

/// The field in which a step gives the ID of the etcd cluster that its run makes, or sides with.
pub const CLUSTER_ID: &str = "cluster_id";
/// The output in which a rotation journals the hash of the CA that it has made.
pub const NEW_CA: &str = "new_ca";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overview {
    /// etcd's cluster ID.
    pub id: Option<Id>,
    /// The hash of the CA's public key.
    pub ca: Option<String>,
    /// The Kubernetes version. Null while the API is down, as are `endpoint` and each host's `node`.
    pub version: Option<String>,
    pub endpoint: Option<String>,
    /// The kubeconfig's server, if the API is reached through a kubeconfig.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    pub leader: Option<HostName>,
    pub members: Vec<MemberOverview>,
    /// The control-plane nodes, including those that are down.
    pub control_planes: Vec<HostName>,
    /// The hosts that are nodes.
    pub nodes: Vec<HostName>,
    /// The nodes that are reachable, run kubelet, do not report NotReady, and do not have another cluster's CA.
    pub working_nodes: Vec<HostName>,
    /// The hosts of the API servers and of etcd's members, with etcd's leader last.
    pub leader_last: Vec<HostName>,
    /// The other nodes.
    pub workers: Vec<HostName>,
    pub unreachable: Vec<HostName>,
    /// The Nodes that match no host in the inventory.
    pub unlisted: Vec<NodeName>,
    /// The hosts whose etcd blocks connections from API servers that were left out of a restore.
    pub fencing: Vec<HostName>,
    pub hosts: BTreeMap<HostName, HostOverview>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MemberOverview {
    pub id: Id,
    pub name: String,
    pub host: Option<HostName>,
    pub learner: bool,
    pub healthy: bool,
}

impl MemberOverview {
    /// Its host, or else its own name.
    pub fn label(&self) -> &str {
        self.host.as_deref().unwrap_or(&self.name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostOverview {
    pub reachable: bool,
    /// Whether the host has kubelet credentials.
    pub joined: bool,
    pub node: Option<NodeName>,
    /// The address of its API server.
    pub api: Option<String>,
    /// The Node's Ready condition; null if its kubelet is not reporting.
    pub ready: Option<bool>,
    /// Whether its Node has the control-plane label, which it keeps when a restore leaves it out of etcd.
    #[serde(default)]
    pub has_control_plane_label: bool,
}

/// One host, as it was seen.
pub struct ObservedHost<'a> {
    pub host: HostName,
    /// `None` if it is unreachable.
    pub facts: Option<Arc<HostFacts>>,
    pub node: Option<&'a Node>,
}

impl ObservedHost<'_> {
    fn summary(&self) -> HostOverview {
        let facts = self.facts.as_deref();
        HostOverview {
            reachable: facts.is_some(),
            joined: facts.is_some_and(HostFacts::has_joined),
            api: facts.and_then(|facts| Some(facts.api.as_ref()?.address.to_string())),
            node: self.node.map(nodes::name_of),
            ready: self.node.and_then(nodes::is_ready),
            has_control_plane_label: self.node.is_some_and(nodes::is_control_plane),
        }
    }

    fn is_control_plane(&self, membership: &Membership) -> bool {
        match membership.topology {
            EtcdTopology::External => {
                membership.api_hosts.contains(&self.host) || self.node.is_some_and(nodes::is_control_plane)
            }
            EtcdTopology::Stacked => membership.member_on(&self.host).is_some(),
        }
    }

    fn is_working(&self, ca: Option<&str>) -> bool {
        let (Some(facts), Some(node)) = (&self.facts, self.node) else { return false };
        // Such a host's API server turns its own kubelet away.
        let has_foreign_ca = facts.api.is_some() && ca.is_some_and(|ca| !ca::holds(facts, ca));
        facts.kubelet_is_active && nodes::is_ready(node) != Some(false) && !has_foreign_ca
    }
}

impl Overview {
    /// `nodes` is `None` while the API is down, and `membership` while no member answers.
    pub fn of(
        hosts: &[ObservedHost<'_>],
        nodes: Option<&[Node]>,
        membership: Option<&Membership>,
        ca: Option<String>,
    ) -> Self {
        let those = |test: &dyn Fn(&ObservedHost<'_>) -> bool| {
            hosts.iter().filter(|seen| test(seen)).map(|seen| seen.host.clone()).collect()
        };
        let member = |entry: &MemberState| MemberOverview {
            id: entry.member.id,
            name: entry.member.name.clone(),
            host: entry.host.clone(),
            learner: entry.member.learner,
            healthy: entry.status.is_ok(),
        };
        let listed: BTreeSet<&str> = hosts.iter().filter_map(|seen| seen.node).map(MatchesHost::name).collect();
        let unlisted = nodes.into_iter().flatten().map(MatchesHost::name).filter(|name| !listed.contains(name));
        let mut overview = Self {
            id: membership.map(|membership| membership.cluster),
            leader: membership.and_then(|membership| membership.leader()?.0.host.clone()),
            members: membership.iter().flat_map(|membership| &membership.members).map(member).collect(),
            control_planes: those(&|seen| membership.is_some_and(|membership| seen.is_control_plane(membership))),
            nodes: those(&|seen| seen.node.is_some() || nodes.is_none() && seen.summary().joined),
            working_nodes: those(&|seen| seen.is_working(ca.as_deref())),
            fencing: those(&|seen| seen.facts.as_ref().is_some_and(|facts| !facts.etcd_fence.is_empty())),
            unlisted: unlisted.map(NodeName::new).collect(),
            hosts: hosts.iter().map(|seen| (seen.host.clone(), seen.summary())).collect(),
            ca,
            ..Self::default()
        };
        overview.sort_hosts();
        overview
    }

    /// `version` cannot tell: only kubeadm's clusters have one.
    pub fn has_api(&self) -> bool {
        self.version.is_some() || !self.unlisted.is_empty() || self.hosts.values().any(|host| host.node.is_some())
    }

    pub fn sort_hosts(&mut self) {
        let members = self.members.iter().filter_map(|member| member.host.clone());
        self.leader_last = BTreeSet::from_iter(members.chain(self.control_planes.clone())).into_iter().collect();
        self.leader_last.sort_by_key(|host| Some(host) == self.leader.as_ref());
        self.workers = self.nodes.iter().filter(|host| !self.leader_last.contains(host)).cloned().collect();
        self.unreachable = self.hosts.iter().filter(|(_, it)| !it.reachable).map(|(host, _)| host.clone()).collect();
    }

    /// The facts that a plan rests on. The leader and heartbeats are left out, as they change by themselves.
    pub fn lasting_facts(&self) -> Fields {
        let member = |member: &MemberOverview| {
            let marks = [(member.learner, ", learner"), (!member.healthy, ", down")]
                .map(|(is, mark)| if is { mark } else { "" });
            format!("{} ({}{})", member.label(), member.id, marks.concat())
        };
        let facts = [
            ("etcd cluster", self.id.map(String::from)),
            ("etcd members", Some(self.members.iter().map(member).collect::<Vec<_>>().join(", "))),
            ("CA", self.ca.clone()),
            ("Kubernetes", self.version.clone()),
            ("endpoint", self.endpoint.clone()),
            ("API server", self.server.clone()),
            ("nodes", Some(self.nodes.join(", "))),
            ("unreachable", Some(self.unreachable.join(", "))),
        ];
        facts
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value.filter(|value| !value.is_empty())?.into())))
            .collect()
    }

    /// Refuses unless this is the cluster that a run started on, or one whose ID or CA the run has journalled since.
    pub fn is_same_cluster(&self, started_on: &Self, journalled: &[&str]) -> Result<()> {
        let pairs = [
            ("CA", started_on.ca.clone(), self.ca.clone()),
            ("etcd cluster ID", started_on.id.map(String::from), self.id.map(String::from)),
            // Clusters behind one Rancher share its CA, or have none.
            ("API server", started_on.server.clone(), self.server.clone()),
        ];
        Fault::all(pairs.into_iter().filter_map(|(what, then, now)| {
            match (then?, now) {
                (then, Some(now)) if then == now || journalled.contains(&now.as_str()) => None,
                (then, Some(now)) => Some(
                    Fault::new(format!("this is another cluster: its {what} is {now}, and the run started on {then}"))
                        .hint(
                            "check that the addresses in the inventory or kubeconfig reach the right cluster from this \
                             machine",
                        ),
                ),
                (_, None) if self.ca.is_some() => None,
                (_, None) => Some(
                    Fault::new(format!("the cluster's {what} cannot be read, so this may be another cluster"))
                        .hint("make a healthy control-plane node reachable, then try again"),
                ),
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{CA, FOREIGN_CA, facts, membership, node};
    use crate::formats::certificate::key_pins;

    /// cp1 is off, cp3 holds another cluster's CA, and the inventory lacks the Node cp4.
    fn overview(is_api_up: bool) -> Overview {
        let nodes = [1, 2, 3, 4].map(|n| node(n, true));
        let host = |n: u64, ca: Option<&str>| ObservedHost {
            host: HostName::new(format!("cp{n}")),
            facts: ca.map(|ca| Arc::new(HostFacts { ca: ca.into(), kubelet_is_active: true, ..facts(n, "3.5.16-0") })),
            node: is_api_up.then(|| &nodes[n as usize - 1]),
        };
        let hosts = [host(1, None), host(2, Some(CA)), host(3, Some(FOREIGN_CA))];
        let membership = is_api_up.then(|| membership(&[true, true, false]));
        Overview::of(&hosts, is_api_up.then_some(&nodes[..]), membership.as_ref(), key_pins(CA).pop())
    }

    #[test]
    fn dead_hosts_stay_nodes_and_only_reachable_ones_with_the_clusters_ca_work() {
        let overview = overview(true);
        assert_eq!(overview.nodes, ["cp1", "cp2", "cp3"]);
        assert_eq!(overview.control_planes, overview.nodes);
        assert_eq!(overview.working_nodes, ["cp2"]);
        assert_eq!(overview.leader_last, ["cp1", "cp3", "cp2"]);
        assert_eq!(overview.unreachable, ["cp1"]);
        assert_eq!(overview.unlisted, ["cp4"]);
    }

    #[test]
    fn without_the_api_a_host_with_a_kubelets_credentials_counts_as_a_node() {
        let overview = overview(false);
        assert_eq!(overview.nodes, ["cp2", "cp3"]);
        assert!(overview.working_nodes.is_empty() && overview.id.is_none());
    }
}
