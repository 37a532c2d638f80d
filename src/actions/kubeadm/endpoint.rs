//! `kubeadm.endpoint`

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Node, Pod};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::endpoint_trial::{Objection, Trial};
use crate::actions::{Query, Scope};
use crate::cluster::lists;
use crate::decide::endpoint::owner::Owner;
use crate::decide::endpoint::unreached::EndpointMove;
use crate::decide::node::identity::MatchesHost;
use crate::formats::address::Address;
use crate::formats::certificate::covers;
use crate::formats::nodes;
use crate::formats::pods::is_mirror;
use crate::layout::kubeadm::certificates::Server;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::output::Output;

/// Chooses the API endpoint that the cluster will use without some hosts.
#[derive(Deserialize, JsonSchema)]
pub struct Endpoint {
    /// The hosts that leave.
    without: Vec<HostName>,
    /// The endpoint to use. By default the current one, unless its node is being removed or is gone.
    prefer: Option<String>,
    /// Hosts that will have joined by then. One is used if requested, or if no other remains.
    #[serde(default)]
    successors: Vec<HostName>,
    /// Other addresses to stop using. That of a reachable control-plane node needs `prefer`.
    #[serde(default)]
    giving_up: Vec<String>,
    /// Accept a `prefer` that the API servers' certificates do not name yet.
    #[serde(default)]
    adding_name: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The endpoint to use.
    address: String,
    /// Whether the endpoint changes.
    moves: bool,
    /// The names and addresses that clients must no longer use.
    stale: BTreeSet<String>,
    /// The new host that has the address, if it has yet to join.
    awaits: Option<HostName>,
    /// With `adding_name`: the patch that adds the name to the certificates, if one of them lacks it.
    name_patch: Option<Value>,
}

struct Choice {
    address: Address,
    reason: String,
    awaits: Option<HostName>,
}

impl Query for Endpoint {
    const NAME: &str = "kubeadm.endpoint";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let cluster = cx.cluster;
        let (membership, nodes, config) =
            futures::try_join!(cluster.membership(), cluster.nodes(), cluster.configuration())?;
        let mut trial = Trial::new(cx, &self.without, &membership, &nodes).await?;
        let missing_name = self.missing_name(cx, &trial, &membership.api_hosts).await?;
        trial.ignores_name = missing_name.is_some();
        let current = configured_endpoint(&config);
        let Choice { address, reason, awaits } =
            self.choose(cx, &trial, current.as_ref(), &membership.api_hosts).await?;
        let mut stale = trial.own.clone();
        let mut follow_ups = Vec::new();
        let moves = current.as_ref() != Some(&address);
        if moves {
            stale.extend(current.iter().filter(|current| !current.is_loopback()).map(Address::to_string));
            follow_ups.push(format!(
                "Point DNS names, and kubeconfigs outside the nodes or in Secrets, at {}",
                address.url()
            ));
            let change = EndpointMove {
                to: &address,
                has_live_leaver: trial.has_live_leaver(),
                has_survivor: membership.api_hosts.iter().any(|host| !self.without.contains(host)),
                is_kubespray: cluster.donor_among(&membership, &self.without).await?.1.layout.is_kubespray(),
            };
            follow_ups.extend(change.follow_ups(&unreached_nodes(cx, &trial, &nodes).await?)?);
        } else if !self.without.is_empty() && has_backend_list(cx, &trial, &address, &nodes).await? {
            follow_ups.push(format!(
                "Update the load balancer or DNS behind {address}: drop {}, and add its replacement, if any",
                trial.old
            ));
        }
        let is_one_node = awaits.is_some() || nodes.iter().any(|node| node.addresses().contains(&address.host));
        let staying = membership.api_hosts.iter().filter(|host| !self.without.contains(host)).count();
        if !self.without.is_empty() && is_one_node && staying + self.successors.len() > 1 {
            let command = "runbook apply repoint-endpoint -i INVENTORY -e endpoint=HOST:PORT";
            follow_ups
                .push(format!("The endpoint depends on one node. To move it to a load balancer, run:\n  {command}"));
        }
        let name_patch = missing_name.map(|name| json!({"apiServer": {"certSANs": [name]}}));
        let outputs = Outputs { address: address.to_string(), moves, stale, awaits, name_patch };
        Ok(Output::new(reason).with(outputs).leaving(follow_ups))
    }
}

/// Whether a load balancer or DNS may stand between the address and the API servers.
async fn has_backend_list(cx: &Reader<'_>, trial: &Trial<'_>, address: &Address, nodes: &[Node]) -> Result<bool> {
    if let Some(standby) = trial.standbys(address).await?.first() {
        let facts = cx.cluster.facts(standby).await?;
        return Ok(facts.api.as_ref().is_none_or(|api| api.address.port != address.port));
    }
    Ok(!nodes.iter().any(|node| node.addresses().contains(&address.host)))
}

/// The nodes that the run cannot repoint, each with its pods.
async fn unreached_nodes<'n>(
    cx: &Reader<'_>,
    trial: &Trial<'_>,
    nodes: &'n [Node],
) -> Result<Vec<(&'n Node, Vec<Pod>)>> {
    let mut within_reach = Vec::new();
    for identity in cx.cluster.identities(&cx.cluster.hosts()).await? {
        let node = identity.find(nodes)?;
        // A node that is down is listed by the step that skips it.
        if cx.cluster.facts(&identity.host).await.is_ok()
            || node.is_some_and(|node| nodes::is_ready(node).is_none())
            || !trial.has_live_leaver()
        {
            within_reach.extend(node.map(MatchesHost::name));
        }
    }
    lists::shared(async {
        let mut unreached = Vec::new();
        for node in nodes.iter().filter(|node| !within_reach.contains(&node.name())) {
            let pods = cx.cluster.pod_summaries_on(&nodes::name_of(node)).await?;
            unreached.push((node, pods.iter().filter(|pod| is_mirror(pod)).cloned().collect()));
        }
        Ok(unreached)
    })
    .await
}

/// Why an endpoint that fails may not be left for `fallback` without the operator's word, if it may not.
fn refusal(current: &Address, objection: &Objection, fallback: &Address) -> Option<Fault> {
    let Objection::Fails { owner, cause } = objection else { return None };
    let (whose, first) = match owner {
        Owner::Gone => return None,
        Owner::Reachable(host) => (
            format!("is the address of the control-plane node {host}, which is reachable"),
            format!("fix the API server on {host}, whose log is under /var/log/pods"),
        ),
        Owner::Unknown => ("may be a load balancer".to_owned(), "bring it back".to_owned()),
    };
    let fault = Fault::new(format!("the endpoint {current} does not work, but it {whose}: {cause}"));
    Some(fault.hint(format!("{first}; to move the cluster away from it permanently, add -e endpoint={fallback}")))
}

impl Endpoint {
    /// The name in `prefer`, if an API server that it may lead to lacks it.
    async fn missing_name(&self, cx: &Reader<'_>, trial: &Trial<'_>, hosts: &[HostName]) -> Result<Option<String>> {
        let Some(preferred) = self.prefer.as_deref().filter(|text| self.adding_name && !text.is_empty()) else {
            return Ok(None);
        };
        let address = Address::parse(preferred)?;
        let owner = trial.owner(&address).await?;
        for (host, facts) in cx.cluster.reachable(hosts.iter().cloned().collect()).await {
            if matches!(&owner, Owner::Reachable(only) if *only != host) {
                continue;
            }
            let path = format!("{}/{}.crt", facts.layout.pki_dir, Server::Api.file());
            if !covers(&cx.cluster.fleet.host(&host)?.read(&path).await?.unwrap_or_default(), &address.host) {
                return Ok(Some(address.host));
            }
        }
        Ok(None)
    }

    async fn choose(
        &self,
        cx: &Reader<'_>,
        trial: &Trial<'_>,
        current: Option<&Address>,
        survivors: &[HostName],
    ) -> Result<Choice> {
        let mut coming = Vec::new();
        for host in &self.successors {
            let joining = JoiningNode::look(cx, host, &self.without).await?;
            coming.push((Address { host: joining.address, port: joining.api_port }, host.clone()));
        }
        if let Some(preferred) = self.prefer.as_deref().filter(|text| !text.is_empty()) {
            return as_asked(trial, Address::parse(preferred)?, coming).await;
        }
        let Some(current) = current else {
            let choice = self.fallback(cx, trial, survivors, coming, "the cluster has no controlPlaneEndpoint").await?;
            return self.require_none_reachable(trial, choice).await;
        };
        let standbys = trial.standbys(current).await?;
        let Some(objection) = trial.objection(current, !standbys.is_empty()).await? else {
            let without = if self.without.is_empty() { String::new() } else { format!(" without {}", trial.old) };
            let mut reason = format!("keep {current}: it works{without}");
            if !standbys.is_empty() {
                reason += &format!(", because keepalived on {} can hold its address", standbys.join(", "));
            }
            return self.require_none_reachable(trial, Choice { address: current.clone(), reason, awaits: None }).await;
        };
        let why = format!("{current} cannot be kept, because {}", trial.explain(&objection));
        let choice = self.fallback(cx, trial, survivors, coming, &why).await?;
        Fault::all(refusal(current, &objection, &choice.address))?;
        self.require_none_reachable(trial, choice).await
    }

    async fn fallback(
        &self,
        cx: &Reader<'_>,
        trial: &Trial<'_>,
        survivors: &[HostName],
        coming: Vec<(Address, HostName)>,
        why: &str,
    ) -> Result<Choice> {
        for host in survivors.iter().filter(|host| !self.without.contains(host)) {
            if let Some(api) = &cx.cluster.facts(host).await?.api
                && trial.objection(&api.address, true).await?.is_none()
            {
                let reason = format!("move to {} ({host}): {why}", api.address);
                return Ok(Choice { address: api.address.clone(), reason, awaits: None });
            }
        }
        let Some((address, host)) = coming.into_iter().next() else {
            return Err(Fault::new(format!("no remaining node can be the endpoint, and {why}"))
                .hint("name one with -e endpoint=HOST:PORT"));
        };
        let reason = format!("move to {address} ({host}), once it has joined: {why}");
        Ok(Choice { address, reason, awaits: Some(host) })
    }

    async fn require_none_reachable(&self, trial: &Trial<'_>, choice: Choice) -> Result<Choice> {
        for address in &self.giving_up {
            if let Owner::Reachable(host) = trial.owner(&Address::parse(address)?).await? {
                let fault = Fault::new(format!(
                    "{address} is the address of the control-plane node {host}, which is reachable"
                ));
                return Err(fault.hint(format!(
                    "fix what is wrong on {host}; to stop using its address anyway, add -e endpoint=HOST:PORT"
                )));
            }
        }
        Ok(choice)
    }
}

async fn as_asked(trial: &Trial<'_>, address: Address, coming: Vec<(Address, HostName)>) -> Result<Choice> {
    let awaits = coming.into_iter().find(|(future, _)| *future == address).map(|(_, host)| host);
    if awaits.is_none()
        && let Some(objection) = trial.objection(&address, true).await?
    {
        return Err(Fault::new(format!("{address} cannot be the endpoint: {}", trial.explain(&objection)))
            .hint("name an address that reaches a remaining API server and is in its certificate"));
    }
    Ok(Choice { reason: format!("use {address}, as asked"), address, awaits })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_left_unasked_only_with_its_control_plane() {
        let [current, fallback] = ["10.0.0.1", "10.0.0.2"].map(|text| Address::parse(text).unwrap());
        let fails = |owner| Objection::Fails { owner, cause: String::new() };
        let cases = [
            (Objection::Leaves, false),
            (fails(Owner::Gone), false),
            (fails(Owner::Reachable("cp1".into())), true),
            (fails(Owner::Unknown), true),
        ];
        for (objection, is_refused) in cases {
            assert_eq!(refusal(&current, &objection, &fallback).is_some(), is_refused);
        }
    }
}
