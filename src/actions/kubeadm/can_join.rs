//! `kubeadm.can_join`

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::keepalived;
use crate::decide::node::firewall;
use crate::decide::node::join_checks::Requirements;
use crate::decide::node::join_cluster_checks;
use crate::decide::node::roles::NodeRoles;
use crate::formats::address::{Address, Reach};
use crate::layout::etcd::EtcdDeployment;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::operations::join::etcd_certificates::{self, Issuer, alternative_names};
use crate::operations::join::etcd_host::NewEtcdHost;
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::join::preparation::{NodeRole, Preparation};
use crate::operations::join::{ignored_checks, local_proxy, network, pki};
use crate::operations::output::Output;

/// Requires that a host can join: it is blank, has the right binaries, free ports, disk space and a correct clock, can
/// connect to and from its peers, reaches the API endpoint, and can be set up like its peers. It reports all problems
/// at once.
#[derive(Deserialize, JsonSchema)]
pub struct CanJoin {
    /// The host to join.
    host: HostName,
    /// The hosts being removed; their names and addresses count as free.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// Their replacements, in order. `host` takes the roles of the one it replaces.
    #[serde(default)]
    by: Vec<HostName>,
    /// The API endpoint to join through; the cluster's by default.
    endpoint: Option<String>,
    /// Kubespray will install the binaries and join it.
    #[serde(default)]
    by_kubespray: bool,
    /// It joins as a worker.
    #[serde(default)]
    as_worker: bool,
    /// Pass even if it will differ from its peers.
    #[serde(default)]
    accept_differences: bool,
}

impl Query for CanJoin {
    const NAME: &str = "kubeadm.can_join";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let Self { host, replacing, .. } = self;
        let cluster = cx.cluster;
        let joining = JoiningNode::look(cx, host, replacing).await?;
        let (config, membership, nodes) =
            futures::try_join!(cluster.configuration(), cluster.membership(), cluster.nodes())?;
        // The other checks would advise wiping it, and stopping what listens there.
        let is_node = cluster.facts(host).await?.has_joined()
            && cluster.node(host).await?.is_some()
            && !cluster.is_foreign(host).await?;
        join_cluster_checks::require_unused(host, is_node, &membership)?;
        let version = join_cluster_checks::cluster_version(&config)?;
        let database_bytes = membership.healthy().map(|(_, status)| status.db_bytes).max().unwrap_or(0);
        let predecessor = self.by.iter().zip(replacing).find(|(new, _)| *new == host).map_or(host, |(_, old)| old);
        let roles = if self.as_worker {
            NodeRoles::WORKER
        } else {
            NodeRoles::of(predecessor, cluster.node(predecessor).await?.as_ref(), &membership, &cluster.fleet.inventory)
        };
        let mut preparation = if !self.by_kubespray && (roles.api || self.as_worker) {
            Some(Preparation::look(cx, host, &joining, NodeRole::of(self.as_worker), replacing).await?)
        } else {
            None
        };
        let needs = Requirements {
            gets_kubelet_unit: preparation.as_ref().is_some_and(|preparation| preparation.brings_unit),
            roles,
            is_unprovisioned: self.by_kubespray,
            version,
            api_port: joining.api_port,
            allows_swap: preparation.as_ref().is_some_and(|preparation| preparation.plan.allows_swap),
            database_bytes,
        };
        let mut faults = joining.preflight.faults(host, &needs);
        if preparation.is_some() {
            let role = NodeRole::of(self.as_worker);
            faults.extend(ignored_checks::for_join(cx, host, &joining, role, replacing, None).await.err());
        }

        let requested = self.endpoint.as_deref().filter(|text| !text.is_empty());
        let endpoint = Address::parse(requested.or(config["controlPlaneEndpoint"].as_str()).unwrap_or_default());
        if let (Some(preparation), Ok(endpoint)) = (&preparation, &endpoint) {
            let plan = &preparation.plan;
            faults.extend(network::endpoint_fault(cx, host, &joining.donor, endpoint, plan, replacing).await?);
        }
        if roles.etcd && membership.deployment == EtcdDeployment::StandalonePod {
            let new = NewEtcdHost::look(cx, host, replacing).await?;
            faults.extend(new.faults(cx, replacing).await?);
            faults
                .extend(ignored_checks::for_join(cx, host, &joining, NodeRole::EtcdHost, replacing, None).await.err());
            faults.extend(roles.api.then(|| {
                Fault::new(format!("{host} cannot be both an external etcd host and a control-plane node"))
                    .hint("list it in only one of the inventory's groups `etcd` and `kube_control_plane`")
            }));
            preparation = Some(new.preparation);
        }
        let mut differences = preparation.map(|preparation| preparation.plan.differences).unwrap_or_default();
        if let Some(endpoint) = endpoint.ok().filter(|_| roles.api) {
            differences.extend(
                keepalived::compare(cluster, host, &endpoint).await?.iter().flat_map(|seen| seen.differences()),
            );
        }
        for difference in differences.into_iter().filter(|_| !self.accept_differences) {
            let hint = format!("{}; or add -e accept_differences=true", difference.hint.as_deref().unwrap_or_default());
            faults.push(difference.hint(hint));
        }
        faults.extend(join_cluster_checks::etcd_faults(&membership, &config, version, roles, replacing));
        if !replacing.contains(host) && joining.preflight.leftovers.is_empty() {
            faults.extend(join_cluster_checks::require_no_clash(host, &joining.name, &joining.address, &nodes).err());
        }
        let peers = join_cluster_checks::peers(&membership, host, replacing);
        let outbound = try_join_all(peers.iter().map(|peer| self.outbound_faults(cx, &joining, peer, roles))).await?;
        faults.extend(outbound.into_iter().flatten());
        let inbound = network::inbound(cx, &joining, roles, &peers).await?;
        faults.extend(firewall::faults(host, &network::blocked(cx, host, &inbound).await?));
        if self.as_worker {
            faults.extend(local_proxy::worker_model(cx, host, &joining.donor_facts).await.err());
        } else if !self.by_kubespray {
            faults.extend(pki::shared_files(cx, &joining, membership.topology.is_stacked()).await.err());
        }
        if !self.as_worker && !self.by_kubespray && membership.deployment == EtcdDeployment::Systemd {
            faults.extend(self.service_faults(cx, &joining, predecessor, roles).await.err());
        }
        Fault::all(faults)
            .map(|()| Output::new(format!("{host} is blank, and can join as {} at {}", joining.name, joining.address)))
    }
}

impl CanJoin {
    /// The peer listens on these ports, so anything but a connection is a fault.
    async fn outbound_faults(
        &self,
        cx: &Reader<'_>,
        joining: &JoiningNode,
        peer: &HostName,
        roles: NodeRoles,
    ) -> Result<Vec<Fault>> {
        let host = &self.host;
        let facts = cx.cluster.facts(peer).await?;
        let mut problems = Vec::new();
        for needed in join_cluster_checks::needed_ports(&facts, *peer == joining.donor, roles, &joining.address) {
            if cx.cluster.fleet.host(host)?.reach(&needed.host, needed.port).await? != Reach::Open {
                problems.push(format!("{host} cannot reach {peer} at {needed}"));
            }
        }
        Ok(problems.into_iter().map(|problem| Fault::new(problem).hint("open that port in the firewall")).collect())
    }

    /// What stands in the way where etcd is a service.
    async fn service_faults(
        &self,
        cx: &Reader<'_>,
        joining: &JoiningNode,
        predecessor: &HostName,
        roles: NodeRoles,
    ) -> Result<()> {
        let host = &self.host;
        let issuer = Issuer::find(cx, &self.replacing).await?;
        let mut faults = Vec::from_iter(alternative_names(host, joining, &[]).err());
        let mut refuse = |problem: String| {
            faults
                .push(Fault::new(problem).hint("have Kubespray set it up: run replace-master with -e join=kubespray"));
        };
        if !roles.api && cx.cluster.node(predecessor).await?.is_some() {
            refuse(format!("{predecessor} is both a worker and an etcd member, but {host} would only run etcd"));
        }
        if roles.etcd {
            let theirs = &issuer.facts.architecture;
            let own = &cx.cluster.facts(host).await?.architecture;
            if theirs != own {
                refuse(format!(
                    "{host} is {own}, so it cannot run the etcd binaries of {}, which is {theirs}",
                    issuer.host
                ));
            }
            if issuer.member()?.image.is_some() && !joining.preflight.runs_docker {
                refuse(format!("etcd runs in Docker, and {host} has no Docker running"));
            }
            faults.extend(etcd_certificates::settings(&issuer, host, "trial", joining).err());
        }
        Fault::all(faults)
    }
}
