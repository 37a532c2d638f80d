//! Whether an address serves the API without the hosts that leave.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Node;

use crate::cluster::api::SERVICE_NAME;
use crate::cluster::collect::dns::resolve;
use crate::cluster::collect::{control_planes, keepalived};
use crate::decide::endpoint::owner::{ControlPlane, Owner};
use crate::decide::etcd::membership::Membership;
use crate::decide::node::identity::MatchesHost;
use crate::formats::address::Address;
use crate::model::fault::{FaultKind, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::transport::kube::ApiServer;
use crate::transport::tls::Dialer;

/// Enough handshakes to get past a balancer's turns at the leaving server, or its noticing that the server is dead.
const HANDSHAKES: usize = 12;

pub struct Trial<'a> {
    cx: &'a Reader<'a>,
    donor: HostName,
    control_planes: Vec<ControlPlane>,
    without: &'a [HostName],
    /// The leaving hosts, for messages.
    pub old: String,
    /// Every name and address of the leaving hosts.
    pub own: BTreeSet<String>,
    /// What those of their API servers present that are alive.
    certificates: Vec<Vec<u8>>,
    /// Whether any API server of the cluster passes, even if its certificate does not name the address.
    pub ignores_name: bool,
}

/// Why an address cannot be the endpoint.
pub enum Objection {
    Leaves,
    Fails { owner: Owner, cause: String },
}

impl<'a> Trial<'a> {
    pub async fn new(
        cx: &'a Reader<'a>,
        without: &'a [HostName],
        membership: &Membership,
        nodes: &[Node],
    ) -> Result<Self> {
        let cluster = cx.cluster;
        let ((donor, _), control_planes) = futures::try_join!(cluster.donor(without), control_planes::read(cluster))?;
        let mut own = BTreeSet::new();
        let mut certificates = Vec::new();
        for host in without {
            let identity = cluster.identity(host).await?;
            let node = identity.find(nodes)?;
            own.extend(node.into_iter().flat_map(|node| node.addresses().into_iter().chain([node.name().to_owned()])));
            own.extend(membership.member_on(host).into_iter().flat_map(|entry| entry.member.addresses()));
            own.extend(identity.names.into_iter().chain(identity.addresses));
            let dial = async { cluster.api_dialer(host, None).await?.dial().await };
            let alive = tokio::time::timeout(Duration::from_secs(3), dial).await;
            certificates.extend(alive.ok().and_then(|tunnel| tunnel.ok()?.server_certificate()));
        }
        Ok(Self { cx, donor, control_planes, without, old: without.join(", "), own, certificates, ignores_name: false })
    }

    /// Whether the API server of a leaving host still answers.
    pub fn has_live_leaver(&self) -> bool {
        !self.certificates.is_empty()
    }

    pub fn explain(&self, objection: &Objection) -> String {
        match objection {
            Objection::Leaves => format!("it is the address of {}", self.old),
            Objection::Fails { cause, .. } => cause.clone(),
        }
    }

    async fn resolve(&self, address: &Address) -> Result<BTreeSet<String>> {
        resolve(&*self.cx.cluster.fleet.host(&self.donor)?, &address.host).await
    }

    pub async fn owner(&self, address: &Address) -> Result<Owner> {
        Ok(Owner::of(&address.host, &self.resolve(address).await?, &self.control_planes))
    }

    /// The hosts that stay, and whose keepalived can take the address over.
    pub async fn standbys(&self, address: &Address) -> Result<Vec<HostName>> {
        let resolved = self.resolve(address).await?;
        let holders = keepalived::holders(self.cx.cluster, &resolved, address.port, self.without).await?;
        Ok(holders.into_iter().map(|(host, _)| host).collect())
    }

    /// The outer error is a failure to find out.
    pub async fn objection(&self, address: &Address, vouched_for: bool) -> Result<Option<Objection>> {
        let resolved = self.resolve(address).await?;
        if self.own.contains(&address.host) || !resolved.is_empty() && resolved.is_subset(&self.own) {
            return Ok(Some(Objection::Leaves));
        }
        let dialer = self.dialer(&self.donor, address).await?;
        let Some(cause) = self.failure(&dialer, address, vouched_for).await? else { return Ok(None) };
        let owner = Owner::of(&address.host, &resolved, &self.control_planes);
        // Some load balancers cannot be reached from their own backends.
        if owner == Owner::Unknown
            && let Some(dialer) = self.through_a_worker(address).await?
            && self.failure(&dialer, address, vouched_for).await?.is_none()
        {
            return Ok(None);
        }
        Ok(Some(Objection::Fails { owner, cause }))
    }

    async fn through_a_worker(&self, address: &Address) -> Result<Option<Dialer>> {
        let cluster = self.cx.cluster;
        let reachable = cluster.reachable(cluster.hosts()).await;
        let worker = reachable.iter().find(|(_, facts)| facts.has_joined() && facts.api.is_none());
        let Some((worker, _)) = worker else { return Ok(None) };
        self.dialer(worker, address).await.map(Some)
    }

    /// From `via`, with the donor's credentials.
    async fn dialer(&self, via: &HostName, address: &Address) -> Result<Dialer> {
        let donor = self.cx.cluster.facts(&self.donor).await?;
        let credentials = donor.admin_access.as_ref().map(|(_, it)| it.clone()).unwrap_or_default();
        let name = if self.ignores_name { SERVICE_NAME } else { &address.host };
        Dialer::new(self.cx.cluster.fleet.host(via)?, (&address.host, address.port), name, &credentials, "http/1.1")
    }

    /// Why no API server that stays is ready there, if none is.
    async fn failure(&self, dialer: &Dialer, address: &Address, vouched_for: bool) -> Result<Option<String>> {
        let started = Instant::now();
        let mut has_reached_a_leaver = false;
        let mut cause = String::new();
        for _ in (0..HANDSHAKES).take_while(|_| started.elapsed().as_secs() < 8) {
            match tokio::time::timeout(Duration::from_secs(2), dialer.dial()).await {
                Ok(Ok(tunnel))
                    if !vouched_for
                        && tunnel.server_certificate().is_some_and(|it| self.certificates.contains(&it)) =>
                {
                    has_reached_a_leaver = true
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
        require(!has_reached_a_leaver, || {
            format!("only {} answers at {address}, so it may not work without that host", self.old)
        })
        .map_err(|fault| {
            fault.hint(format!("if it will fail over, add -e endpoint={address}; otherwise name another endpoint"))
        })?;
        Ok(Some(cause))
    }
}
