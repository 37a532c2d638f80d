//! The cluster at one moment, as templates see it under `cluster`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::Fields;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};

/// The field in which a step gives the ID of the etcd cluster that its run makes, or sides with.
pub const CLUSTER_ID: &str = "cluster_id";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Overview {
    /// etcd's cluster ID.
    pub id: Option<Id>,
    /// The hash of the CA's public key.
    pub ca: Option<String>,
    /// `None`, like `endpoint` and each host's `node`, while the API is down.
    pub version: Option<String>,
    pub endpoint: Option<String>,
    /// The kubeconfig's server, if that is the way to the API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    pub leader: Option<String>,
    pub members: Vec<MemberOverview>,
    /// The hosts of the API servers, dead ones too.
    pub control_planes: Vec<String>,
    /// The hosts that are nodes.
    pub nodes: Vec<String>,
    /// Those of them that are reachable, with a running kubelet that does not call them unready, and no foreign CA.
    pub working_nodes: Vec<String>,
    /// The hosts of the API servers and of etcd's members, with etcd's leader last.
    pub leader_last: Vec<String>,
    /// The other nodes.
    pub workers: Vec<String>,
    pub unreachable: Vec<String>,
    /// The Nodes that no host of the inventory is.
    pub unlisted: Vec<String>,
    /// The hosts whose etcd turns away API servers from before a restore.
    pub fencing: Vec<String>,
    pub hosts: BTreeMap<String, HostOverview>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberOverview {
    pub id: Id,
    pub name: String,
    pub host: Option<String>,
    pub learner: bool,
    pub healthy: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostOverview {
    pub reachable: bool,
    /// Whether it holds a kubelet's credentials.
    pub joined: bool,
    pub node: Option<String>,
    /// The address of its API server.
    pub api: Option<String>,
    /// The Node's own word; `None` if its kubelet is silent.
    pub ready: Option<bool>,
}

impl Overview {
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
            format!("{} ({}{})", member.host.as_ref().unwrap_or(&member.name), member.id, marks.concat())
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

    /// Refuses unless this is the cluster that a run started on, or one whose ID the run has journalled since.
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
                        .hint("check where the inventory's or the kubeconfig's addresses lead from this machine"),
                ),
                (_, None) if self.ca.is_some() => None,
                (_, None) => Some(
                    Fault::new(format!("the cluster's {what} cannot be read, so this may be another cluster"))
                        .hint("make a healthy control plane reachable, then try again"),
                ),
            }
        }))
    }
}
