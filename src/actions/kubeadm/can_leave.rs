//! `kubeadm.can_leave`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::peers;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::liveness::{self, LivenessEvidence};
use crate::formats::nodes;
use crate::layout::etcd::EtcdTopology;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::liveness::lease_renews;
use crate::operations::output::Output;
use crate::operations::reset;

/// Requires that a control-plane node is reachable, blank, or verified dead: no peer reaches it and its Lease is not
/// renewed.
#[derive(Deserialize, JsonSchema)]
pub struct CanLeave {
    /// The host to remove.
    host: HostName,
    /// Hosts that you confirm are off. Required for a dead node with StatefulSet pods or volumes.
    #[serde(default)]
    fenced: Vec<HostName>,
    /// Also accept a worker.
    #[serde(default)]
    may_be_worker: bool,
}

impl Query for CanLeave {
    const NAME: &str = "kubeadm.can_leave";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = &self.host;
        let cluster = cx.cluster;
        let (membership, node, identity) =
            futures::try_join!(cluster.membership(), cluster.node(host), cluster.identity(host))?;
        let entry = identity
            .find(membership.members.iter().map(|entry| &entry.member))?
            .and_then(|member| membership.members.iter().find(|entry| entry.member == *member));
        if let Some(twin) = entry.and_then(|entry| entry.host.as_ref()).filter(|owner| *owner != host) {
            return Err(Fault::new(format!("{host} has the address of {twin}"))
                .hint("name the host as the cluster knows it, or fix the inventory"));
        }
        let is_control_plane = entry.is_some()
            || node.as_ref().map_or(cluster.fleet.inventory.control_hosts().contains(host), nodes::is_control_plane);
        require(is_control_plane || self.may_be_worker, || {
            format!("{host} is not a control-plane node of this cluster")
        })
        .map_err(|fault| {
            fault.hint(format!(
                "name one of: {}",
                Vec::from_iter(BTreeSet::from_iter(membership.hosts().chain(&membership.api_hosts).cloned()))
                    .join(", ")
            ))
        })?;

        if let (None, Some(entry), EtcdTopology::Stacked) = (&node, entry, membership.topology)
            && cluster.nodes().await?.iter().any(|node| node.name() == entry.member.name)
        {
            return Err(Fault::new(format!(
                "{host} is the etcd member {0}, but does not match the Node {0}",
                entry.member.name
            ))
            .hint(format!("set kube_override_hostname={} on it in the inventory", entry.member.name)));
        }

        let facts = match cluster.facts(host).await {
            Ok(_) if cluster.is_foreign(host).await? => {
                return Err(Fault::new(format!("{host} has the CA of another cluster"))
                    .hint("check its address in the inventory; if that is right, power it off"));
            }
            Ok(facts)
                if (facts.has_joined() || facts.external_member().is_some()) && (entry.is_some() || node.is_some()) =>
            {
                reset::require_room(cx, host, &facts).await?;
                reset::require_kubeadm(cx, host, &facts).await?;
                return Ok(Output::new(format!("{host} is alive, and will be drained and reset")));
            }
            Ok(facts) => Some(facts),
            Err(fault) if fault.kind == FaultKind::Unreachable => None,
            Err(fault) => return Err(fault),
        };
        let mut seen = LivenessEvidence::default();
        let addresses = node
            .iter()
            .flat_map(MatchesHost::addresses)
            .chain(entry.iter().flat_map(|entry| entry.member.addresses()))
            .chain(identity.addresses.clone())
            .collect::<BTreeSet<_>>();
        let peers = if facts.is_none() { membership.healthy_hosts() } else { Vec::new() };
        (seen.reached_by, seen.lease_renews) = futures::try_join!(
            peers::reached_by(cluster, &peers, &addresses),
            lease_renews(cx, node.as_ref().map(MatchesHost::name))
        )?;
        if let (Some(node), None) = (&node, &facts) {
            seen.stateful = liveness::stateful_workloads(node, &cluster.pods_on(&nodes::name_of(node)).await?);
        }
        Fault::all(liveness::objections(host, &seen, self.fenced.contains(host)))?;
        let state = if facts.is_some() { "runs no kubelet of this cluster" } else { "is dead: no peer reaches it" };
        let lease = if node.is_some() { ", and its Lease is not being renewed" } else { "" };
        Ok(Output::new(format!("{host} {state}{lease}")))
    }
}
