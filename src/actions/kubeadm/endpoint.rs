//! `kubeadm.endpoint`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::newcomer::Newcomer;
use crate::actions::Query;
use crate::actions::context::{Reader, require};
use crate::cluster::address::Address;
use crate::cluster::identity::Claim;
use crate::cluster::nodes;
use crate::model::fault::FaultKind;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::model::work::Output;
use crate::transport::host::{Command, Host};
use crate::transport::kube::ApiServer;

/// Enough handshakes to get past a balancer's turns at the leaving server, or its noticing that the server is dead.
const HANDSHAKES: usize = 12;

/// Chooses the API endpoint that the cluster will use without some hosts. Gives `address`, `moves`, and `stale`: what must no longer be dialled.
#[derive(Deserialize, JsonSchema)]
pub struct Endpoint {
    /// The hosts that leave.
    without: Vec<String>,
    /// The endpoint to use. By default the present one is kept if it works without that host; else a survivor is taken.
    prefer: Option<String>,
    /// Hosts that will have joined by then. One is taken if it is asked for, or if no host survives.
    #[serde(default)]
    successors: Vec<String>,
}

/// The addresses that a name has, as seen from `via`.
pub async fn resolve(via: &Host, name: &str) -> Result<BTreeSet<String>> {
    if name.parse::<std::net::IpAddr>().is_ok() {
        return Ok([name.to_owned()].into());
    }
    let found = via.probe(&Command::script(r#"getent ahosts "$name" || :"#, &[("name", name)])).await?;
    Ok(found.stdout.lines().filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect())
}

struct Trial<'a> {
    cx: &'a Reader<'a>,
    old: &'a str,
    donor: String,
    /// Every name and address of the leaving hosts.
    own: BTreeSet<String>,
    /// What those of their API servers present that are alive.
    certificates: Vec<Vec<u8>>,
}

impl Trial<'_> {
    /// Why `address` cannot serve, if it cannot. The outer error is a failure to find out.
    async fn objection(&self, address: &Address, vouched_for: bool) -> Result<Option<String>> {
        let resolved = resolve(&*self.cx.cluster.fleet.host(&self.donor)?, &address.host).await?;
        if self.own.contains(&address.host) || !resolved.is_empty() && resolved.is_subset(&self.own) {
            return Ok(Some(format!("it is {} itself", self.old)));
        }
        let dialer = self.cx.cluster.api_dialer(&self.donor, Some(address)).await?;
        let (mut answers, mut cause, started) = (0, String::new(), std::time::Instant::now());
        for _ in (0..HANDSHAKES).take_while(|_| started.elapsed().as_secs() < 8) {
            match tokio::time::timeout(std::time::Duration::from_secs(2), dialer.dial()).await {
                Ok(Ok(tunnel))
                    if !vouched_for
                        && tunnel.server_certificate().is_some_and(|it| self.certificates.contains(&it)) =>
                {
                    answers += 1
                }
                Ok(Ok(_)) => match ApiServer::new(dialer.clone()).ready().await {
                    Ok(()) => return Ok(None),
                    Err(fault) => cause = fault.message,
                },
                Ok(Err(fault)) if fault.kind == FaultKind::LinkLost => return Err(fault),
                Ok(Err(fault)) => cause = fault.message,
                Err(_) => cause = "it does not answer".to_owned(),
            }
        }
        // It may be a floating address that would move, or one that would die with the host; only the operator knows.
        require(answers == 0, || {
            format!("only {} answers at {address}, so it may not work without that host", self.old)
        })
        .map_err(|fault| {
            fault.hint(format!("if it will fail over, add -e endpoint={address}; else name another endpoint"))
        })?;
        Ok(Some(cause))
    }
}

impl Query for Endpoint {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (old, cluster) = (&self.without.join(", "), cx.cluster);
        let (membership, nodes, config, (donor, _)) = futures::try_join!(
            cluster.membership(),
            cluster.nodes(),
            cluster.configuration(),
            cluster.donor(&self.without)
        )?;
        let mut trial = Trial { cx, old, donor, own: BTreeSet::new(), certificates: Vec::new() };
        for host in &self.without {
            let identity = cluster.identity(host).await?;
            let node = identity.find(&nodes)?;
            trial
                .own
                .extend(node.into_iter().flat_map(|node| node.addresses().into_iter().chain([node.name().to_owned()])));
            trial.own.extend(membership.seat_of(host).into_iter().flat_map(|seat| seat.member.addresses()));
            trial.own.extend(identity.names.into_iter().chain(identity.addresses));
            let dial = async { cluster.api_dialer(host, None).await?.dial().await };
            let alive = tokio::time::timeout(std::time::Duration::from_secs(3), dial).await;
            trial.certificates.extend(alive.ok().and_then(|tunnel| tunnel.ok()?.server_certificate()));
        }

        let current = Address::parse(config["controlPlaneEndpoint"].as_str().unwrap_or_default()).ok();
        let (chosen, reason) = self.choose(&trial, current.as_ref(), membership.api_hosts.clone()).await?;
        let (mut stale, mut chores) = (trial.own.clone(), Vec::new());
        let moves = current.as_ref() != Some(&chosen);
        if moves {
            stale.extend(current.iter().filter(|current| !current.is_loopback()).map(Address::to_string));
            chores.push(format!(
                "Point kubeconfigs, DNS names and CNI settings outside the nodes' own files at {}",
                chosen.url()
            ));
            let mut within_reach = Vec::new();
            for identity in cluster.identities(&cluster.hosts()).await? {
                let node = identity.find(&nodes)?;
                // A node that is down is listed by the step that skips it.
                if cluster.facts(&identity.host).await.is_ok()
                    || node.is_some_and(|node| nodes::is_ready(node).is_none())
                    || trial.certificates.is_empty()
                {
                    within_reach.extend(node.map(Claim::name));
                }
            }
            let beyond: Vec<&str> = nodes.iter().map(Claim::name).filter(|name| !within_reach.contains(name)).collect();
            require(beyond.is_empty() || trial.certificates.is_empty(), || {
                format!("these nodes cannot be repointed, and would lose the API: {}", text::list(&beyond))
            })
            .map_err(|fault| fault.hint("add them to the inventory, and make them reachable by SSH"))?;
            chores.extend(
                (!beyond.is_empty()).then(|| {
                    format!("Point /etc/kubernetes/kubelet.conf at {} on {}", chosen.url(), text::list(&beyond))
                }),
            );
        } else if !self.without.is_empty() && !nodes.iter().any(|node| node.addresses().contains(&chosen.host)) {
            chores.push(format!(
                "Update the load balancer or DNS behind {chosen}: drop {old}, and add its successor, if any"
            ));
        }
        Ok(Output::new(reason)
            .with("address", chosen.to_string())
            .with("moves", moves)
            .with("stale", stale)
            .leaving(chores))
    }
}

impl Endpoint {
    async fn choose(
        &self,
        trial: &Trial<'_>,
        current: Option<&Address>,
        survivors: Vec<String>,
    ) -> Result<(Address, String)> {
        let mut coming = Vec::new();
        for host in &self.successors {
            let newcomer = Newcomer::look(trial.cx, host, &self.without).await?;
            coming.push((Address { host: newcomer.address, port: newcomer.api_port }, host));
        }
        if let Some(preferred) = self.prefer.as_deref().filter(|text| !text.is_empty()) {
            let address = Address::parse(preferred)?;
            let is_coming = coming.iter().any(|(future, _)| *future == address);
            return match if is_coming { None } else { trial.objection(&address, true).await? } {
                None => Ok((address.clone(), format!("use {address}, as asked"))),
                Some(why) => Err(Fault::new(format!("{address} cannot be the endpoint: {why}"))
                    .hint("name an address that reaches a surviving API server and is in its certificate")),
            };
        }
        let mut why = "there is none".to_owned();
        if let Some(current) = current {
            match trial.objection(current, false).await? {
                None if self.without.is_empty() => return Ok((current.clone(), format!("keep {current}: it works"))),
                None => return Ok((current.clone(), format!("keep {current}: it works without {}", trial.old))),
                Some(objection) => why = format!("{current} cannot stay, as {objection}"),
            }
        }
        for host in survivors.iter().filter(|host| !self.without.contains(host)) {
            if let Some(api) = &trial.cx.cluster.facts(host).await?.api
                && trial.objection(&api.address, true).await?.is_none()
            {
                return Ok((api.address.clone(), format!("move to {} ({host}): {why}", api.address)));
            }
        }
        if let Some((address, host)) = coming.first() {
            return Ok((address.clone(), format!("move to {address} ({host}), once it has joined: {why}")));
        }
        Err(Fault::new(format!("no survivor can be the endpoint, and {why}"))
            .hint("name one with -e endpoint=HOST:PORT"))
    }
}
