//! `kubeadm.can_join`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Query;
use crate::cluster::collect::node_roles;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::join_checks::Requirements;
use crate::decide::node::roles::NodeRoles;
use crate::decide::supported;
use crate::formats::address::Reach;
use crate::formats::version::Version;
use crate::layout::etcd::EtcdDeployment;
use crate::layout::kubeadm::config_maps;
use crate::model::fault::{Fault, Result};
use crate::model::work::Output;
use crate::operations::context::Reader;
use crate::operations::join::etcd_certificates::{self, Issuer, alternative_names};
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::join::preparation::{NodeRole, Preparation};
use crate::operations::join::{pki, worker_proxy};

const PEER_PORT: u16 = 2380;

/// Requires that a host is ready to join: blank, with the right programs, free ports, disk, a true clock
/// and a way to and from the members, and with nothing that would keep it from equalling its peers. It reports all faults at once.
#[derive(Deserialize, JsonSchema)]
pub struct CanJoin {
    /// The host that is to join.
    host: String,
    /// The hosts that leave, and whose names and addresses are then free.
    #[serde(default)]
    replacing: Vec<String>,
    /// Their successors, in the same order. The host takes over the duties of the one at its position.
    #[serde(default)]
    by: Vec<String>,
    /// Kubespray is to install the programs and to join it.
    #[serde(default)]
    by_kubespray: bool,
    /// It is to be a worker, and not a control plane.
    #[serde(default)]
    as_worker: bool,
    /// Pass although it will differ from its peers.
    #[serde(default)]
    accept_differences: bool,
}

impl Query for CanJoin {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (host, cluster, replacing) = (&self.host, cx.cluster, &self.replacing);
        let joining = JoiningNode::look(cx, host, replacing).await?;
        let (config, membership, nodes) =
            futures::try_join!(cluster.configuration(), cluster.membership(), cluster.nodes())?;
        let version = config["kubernetesVersion"].as_str().and_then(Version::find);
        let version = version.filter(|version| supported::KUBERNETES.contains(version)).ok_or_else(|| {
            let (oldest, newest) = supported::KUBERNETES.into_inner();
            Fault::new(format!("kubeadm-config gives the cluster's version as {}", config["kubernetesVersion"]))
                .hint(format!("only Kubernetes {oldest} to {newest} is supported"))
        })?;
        let kubelet = cluster.config_document(&config_maps::kubelet_config_path(version), "kubelet").await?;
        let database_bytes = membership.healthy().map(|(_, status)| status.db_bytes).max().unwrap_or(0);
        let predecessor = self.by.iter().zip(replacing).find(|(new, _)| *new == host).map_or(host, |(_, old)| old);
        let roles = if self.as_worker {
            NodeRoles::WORKER
        } else {
            node_roles::read(cluster, &membership, predecessor).await?
        };
        let preparation = if !self.by_kubespray && (roles.api || self.as_worker) {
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
            allows_swap: kubelet["failSwapOn"] == false,
            database_bytes,
        };
        let mut faults = joining.preflight.faults(host, &needs);

        let differences = preparation.into_iter().flat_map(|preparation| preparation.plan.differences);
        for difference in differences.filter(|_| !self.accept_differences) {
            let hint = format!("{}; or add -e accept_differences=true", difference.hint.as_deref().unwrap_or_default());
            faults.push(difference.hint(hint));
        }
        let adds_learners = config["featureGates"]["EtcdLearnerMode"].as_bool().unwrap_or(version >= Version(1, 29));
        faults.extend(
            (roles.etcd && membership.voters() == 1 && !adds_learners && membership.topology.is_stacked()).then(|| {
                Fault::new("this kubeadm adds a full voter, so a join that fails would cost the only member its quorum")
                .hint(
                    "from 1.27, set featureGates.EtcdLearnerMode in kube-system/kubeadm-config; before, upgrade first",
                )
            }),
        );
        // kubeadm finds etcd through the API and the endpoint, either of which might lead it to the wrong one.
        faults.extend(membership.outsiders.iter().filter(|other| !replacing.contains(other)).map(|other| {
            Fault::new(format!("{other} runs an etcd that is not part of this cluster"))
                .hint(format!("end that first, with the runbook quarantine-member and -e host={other}"))
        }));
        let namesake =
            nodes.iter().find(|node| node.name() == joining.name || node.addresses().contains(&joining.address));
        if let Some(node) = namesake.filter(|_| !replacing.contains(host) && joining.preflight.leftovers.is_empty()) {
            faults.push(Fault::new(format!("{host} would join as {} at {}, which clashes with the Node {}", joining.name, joining.address, node.name()))
                .hint("give it a host name and address of its own; for a host rebuilt in place, use remove-node first, or give replace-master its name as both old and new"));
        }
        let is_needed = |peer: &&String| membership.grows_first(replacing) || !replacing.contains(peer);
        let peers = BTreeSet::from_iter(membership.healthy_hosts().into_iter().chain(membership.api_hosts.clone()));
        for peer in peers.iter().filter(is_needed).filter(|peer| *peer != host) {
            let facts = cluster.facts(peer).await?;
            let (here, there) = (cluster.fleet.host(host)?, cluster.fleet.host(peer)?);
            let etcd = facts
                .etcd
                .iter()
                .flat_map(|etcd| [(&etcd.client.host, etcd.client.port), (&etcd.client.host, PEER_PORT)])
                .filter(|(_, port)| roles.etcd || roles.api && *port != PEER_PORT)
                // The run lifts that fence before the join.
                .filter(|(_, port)| *port == PEER_PORT || !facts.etcd_fence.contains(&joining.address));
            let api = facts
                .api
                .iter()
                .filter(|_| roles.api || self.as_worker && *peer == joining.donor)
                .map(|api| (&api.address.host, api.address.port));
            for (address, port) in etcd.chain(api) {
                if here.reach(address, port).await? != Reach::Open {
                    faults.push(
                        Fault::new(format!("{host} cannot reach {peer} at {address}:{port}"))
                            .hint("open that port in the firewall"),
                    );
                }
            }
            // Nothing listens there yet, so a refusal is the right answer and only silence is wrong.
            let is_peer = roles.etcd && facts.etcd.is_some() && !joining.reached_at.is_empty();
            if is_peer && there.reach(&joining.reached_at, PEER_PORT).await? == Reach::Silent {
                faults.push(
                    Fault::new(format!("{host} drops {peer}'s packets to port {PEER_PORT}"))
                        .hint("open that port in the firewall"),
                );
            }
        }
        if self.as_worker {
            faults.extend(worker_proxy::model(cx, host, &joining.donor_facts).await.err());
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
    /// What stands in the way where etcd is a service.
    async fn service_faults(
        &self,
        cx: &Reader<'_>,
        joining: &JoiningNode,
        predecessor: &str,
        roles: NodeRoles,
    ) -> Result<()> {
        let (host, issuer) = (&self.host, Issuer::find(cx, &self.replacing).await?);
        let mut faults = Vec::from_iter(alternative_names(host, joining, &[]).err());
        let mut refuse = |problem: String| {
            faults
                .push(Fault::new(problem).hint("have Kubespray set it up: run replace-master with -e join=kubespray"));
        };
        if !roles.api && cx.cluster.node(predecessor).await?.is_some() {
            refuse(format!("{predecessor} is a worker as well as a member, and {host} would only run etcd"));
        }
        if roles.etcd {
            let (theirs, own) = (&issuer.facts.architecture, &cx.cluster.facts(host).await?.architecture);
            if theirs != own {
                refuse(format!(
                    "{host} is {own}, so it cannot run the etcd programs of {}, which is {theirs}",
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
