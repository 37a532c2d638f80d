//! `address.find`

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::decide::node::address_change::configured;
use crate::decide::node::identity::MatchesHost;
use crate::formats::address::Address;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::quorum;
use crate::operations::context::{Reader, require};
use crate::operations::kubeadm_config;
use crate::operations::output::Output;

/// Finds the address that a node was set up with and the one that the inventory gives it, and requires that it can
/// move. It needs no API.
#[derive(Deserialize, JsonSchema)]
pub struct Find {
    /// The node's host.
    host: HostName,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The old address; null if nothing has another than the new one.
    old: Option<String>,
    /// The inventory's address.
    new: String,
    /// Whether it is a control-plane node.
    is_control_plane: bool,
    /// The name of its etcd member, if it has one.
    member: Option<String>,
    /// Whether that member is part of a quorum now.
    member_works: bool,
    /// The cluster's API endpoint afterwards.
    endpoint: Option<String>,
}

impl Find {
    async fn new_address(&self, cx: &Reader<'_>, facts: &HostFacts) -> Result<IpAddr> {
        let host = &self.host;
        let listed: Vec<String> = match cx.cluster.fleet.inventory.setting(host, &["ip"])? {
            Some(address) => vec![address],
            None => cx.cluster.identity(host).await?.addresses.into_iter().collect(),
        };
        let own: Vec<IpAddr> = facts.addresses.iter().filter_map(|address| address.parse().ok()).collect();
        let mut usable = listed.iter().filter_map(|address| address.parse().ok()).filter(|it| own.contains(it));
        match (usable.next(), usable.next()) {
            (Some(address), None) => Ok(address),
            (None, _) => {
                Err(Fault::new(format!("{host} has no interface with the inventory's {}", text::list(&listed)))
                    .hint("give the host its new address first, and set `ip` to that in the inventory"))
            }
            _ => Err(Fault::new(format!("the inventory gives {host} several addresses: {}", text::list(&listed)))
                .hint("set `ip` to the one that the cluster is to use")),
        }
    }

    /// A member that has moved can dial its peers, but two that have moved cannot find each other.
    async fn require_quorum_afterwards(&self, cx: &Reader<'_>) -> Result<()> {
        let mut members = cx.cluster.reachable(cx.cluster.control_hosts()).await;
        members.retain(|(_, facts)| facts.etcd.is_some());
        let has_moved =
            |facts: &HostFacts| configured(facts).first().is_some_and(|it| facts.lacks_address(&it.to_string()));
        let others = members.iter().filter(|(host, facts)| *host != self.host && has_moved(facts));
        let others: Vec<&HostName> = others.map(|(host, _)| host).collect();
        require(members.len() - others.len() >= quorum(members.len()), || {
            format!("the address of {} has changed too, so etcd would still have no quorum", text::list(&others))
        })
        .map_err(|fault| fault.hint("add their old addresses to their interfaces for now, and move one node at a time"))
    }
}

impl Query for Find {
    const NAME: &str = "address.find";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let host = &self.host;
        let facts = cx.cluster.facts(host).await?;
        let is_control_plane = facts.is_control_plane();
        if facts.external_member().is_some() || is_control_plane && facts.layout.is_kubespray() {
            let hint = if facts.layout.is_kubespray() {
                "set `ip` and `access_ip` in the inventory, then use remove-node and add-control-plane"
            } else {
                "replace it with replace-master"
            };
            return Err(Fault::new(format!("kubeadm alone does not manage the certificates of {host}")).hint(hint));
        }
        require(facts.has_joined(), || format!("{host} is not a node"))
            .map_err(|fault| fault.hint("check its address in the inventory"))?;
        let new = self.new_address(cx, &facts).await?;
        let status = async { cx.cluster.etcd(host).await?.status().await }.await.ok();
        let listed = status.iter().flat_map(|it| it.members.iter().filter(|member| member.id == it.member));
        let node = cx.cluster.node(host).await.ok().flatten();
        let in_cluster = listed.flat_map(MatchesHost::addresses).chain(node.iter().flat_map(MatchesHost::addresses));
        let known: Vec<IpAddr> =
            configured(&facts).into_iter().chain(in_cluster.filter_map(|it| it.parse().ok())).collect();
        require(known.is_empty() || known.iter().any(|it| it.is_ipv4() == new.is_ipv4()), || {
            format!("{new} is of another IP family than the address of {host}")
        })
        .map_err(|fault| fault.hint("set `ip` in the inventory to an address of the cluster's family"))?;
        let old = known.into_iter().find(|it| *it != new && it.is_ipv4() == new.is_ipv4()).map(|it| it.to_string());
        let new = new.to_string();

        let mut follow_ups = Vec::new();
        let mut endpoint = None;
        if let Some(old) = &old {
            follow_ups.push(format!(
                "Restart the CNI's pod on {host}. Replace {old} with {new} in DNS, /etc/hosts, known_hosts, \
                 firewalls, load balancers and kubeconfigs outside the nodes."
            ));
        }
        if is_control_plane && old.is_some() {
            self.require_quorum_afterwards(cx).await?;
            let configuration = kubeadm_config::of_cluster(cx, &facts).await;
            endpoint = configured_endpoint(&configuration).or(facts.endpoint.clone()).map(|it| {
                if Some(&it.host) == old.as_ref() { Address { host: new.clone(), ..it } } else { it }.to_string()
            });
        }
        let summary = old
            .as_ref()
            .map_or(format!("{host} already uses {new}"), |old| format!("{host} moves from {old} to {new}"));
        let member = facts.etcd.as_ref().map(|etcd| etcd.name.clone());
        let member_works = status.is_some_and(|status| status.leader.is_some());
        let outputs = Outputs { old, new, is_control_plane, member, member_works, endpoint };
        Ok(Output::new(summary).with(outputs).leaving(follow_ups))
    }
}
