//! How a host will join: its name, its address, and kubeadm's configuration for it.

use std::sync::Arc;

use serde_json::json;

use super::settings::WITH_CONFIG;
use super::token;
use crate::actions::context::{Reader, Writer, require};
use crate::cluster::address::{API_PORT, Address};
use crate::cluster::certificate::key_pins;
use crate::cluster::facts::{DOCKERSHIM, HostFacts};
use crate::cluster::fitness::Candidate;
use crate::cluster::nodes::node_path;
use crate::cluster::release::Dialect;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::transport::host::Command;
use crate::transport::kube::{PatchKind, Write};

/// Marks a Node that took the place of one of the same name, so that a second run can tell it from the original.
pub const REBUILT: &str = "runbook/rebuilt-by";

/// What a rehearsal and a real join each add to the configuration.
#[derive(Clone, Copy)]
pub enum Extra<'a> {
    CertificateKey(&'a str),
    Join { patches: &'a str, runs_workloads: bool },
    Worker,
}

pub fn require_blank(host: &str, leftovers: &[String]) -> Result<()> {
    require(leftovers.is_empty(), || format!("{host} is not blank: {}", text::list_some(leftovers, 5)))
        .map_err(|fault| fault.hint("reset it first"))
}

pub async fn mark_rebuilt(cx: &Writer<'_>, node: &str) -> Result<()> {
    let mark = json!({"metadata": {"annotations": {REBUILT: cx.job.run}}});
    cx.write(&node_path(node), Write::Patch(PatchKind::Merge, &mark)).await?.ok().map(drop)
}

pub struct Newcomer {
    pub name: String,
    pub address: String,
    /// Kubespray's `access_ip`, where that differs from its own address.
    pub reached_at: String,
    pub api_port: u16,
    pub candidate: Candidate,
    pub donor: String,
    pub donor_facts: Arc<HostFacts>,
}

impl Newcomer {
    pub async fn look(cx: &Reader<'_>, host: &str, replacing: &[String]) -> Result<Self> {
        let (facts, (donor, donor_facts)) = futures::try_join!(cx.cluster.facts(host), cx.cluster.donor(replacing))?;
        let candidate = cx.cluster.candidate(host, &donor, &donor_facts).await?;
        // Kubespray names each Node as the inventory does, and would rename one that has joined under its host name.
        let follows_inventory = donor_facts.kubelet_flags.get("hostname-override") == Some(&donor.to_lowercase());
        let given = cx.cluster.fleet.inventory.setting(host, &["kube_override_hostname"]).ok().flatten();
        let name = given.unwrap_or(if follows_inventory { host.to_owned() } else { facts.hostname.clone() });
        let api_port = donor_facts.api.as_ref().map_or(API_PORT, |api| api.address.port);
        let address = candidate.address.clone().unwrap_or_default();
        let access_ip = cx.cluster.fleet.inventory.setting(host, &["access_ip"]).ok().flatten();
        Ok(Self {
            name: name.to_lowercase(),
            reached_at: access_ip.unwrap_or(address.clone()),
            address,
            api_port,
            candidate,
            donor,
            donor_facts,
        })
    }

    /// A command that runs `script` with `$config` and `$option` set, once a fresh token with this id is signed into cluster-info.
    pub async fn command(&self, cx: &Writer<'_>, token_id: &str, script: &str, extra: Extra<'_>) -> Result<Command> {
        let config = cx.cluster.configuration().await?;
        // A worker is sent on to the server in cluster-info.
        let donors =
            self.donor_facts.api.as_ref().map(|api| api.address.clone()).filter(|_| matches!(extra, Extra::Worker));
        let endpoint = donors.or(Address::parse(config["controlPlaneEndpoint"].as_str().unwrap_or_default()).ok());
        let endpoint = endpoint.ok_or_else(|| {
            Fault::new("the cluster has no controlPlaneEndpoint, so no control plane can join")
                .hint("set one with `kubeadm.repoint_cluster`")
        })?;
        let token = token::ensure(cx, token_id, token::JOIN_LIFETIME).await?;
        let dialect = self.candidate.kubeadm.map_or(Dialect::V1beta4, Dialect::of);
        let node_ip = self.donor_facts.kubelet_flags.get("node-ip").is_some()
            || cx.cluster.fleet.inventory.vars(&cx.host()?.name)?.contains_key("ip");
        let extra_args = match (node_ip, dialect >= Dialect::V1beta4) {
            (false, _) => json!(null),
            (true, true) => json!([{"name": "node-ip", "value": self.address}]),
            (true, false) => json!({"node-ip": self.address}),
        };
        let (certificate_key, patches, is_untainted) = match extra {
            Extra::CertificateKey(key) => (Some(key), None, false),
            Extra::Join { patches, runs_workloads } => (None, Some(patches), runs_workloads),
            Extra::Worker => (None, None, false),
        };
        let endpoint_of =
            |socket: &String| if socket == DOCKERSHIM { socket.clone() } else { format!("unix://{socket}") };
        let mut config = json!({
            "apiVersion": dialect.api_version(),
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": {"apiServerEndpoint": endpoint.to_string(), "token": token, "caCertHashes": key_pins(&self.donor_facts.ca)}},
            "nodeRegistration": {
                "name": self.name,
                "criSocket": self.candidate.runtimes.first().map(endpoint_of),
                "taints": is_untainted.then(|| json!([])),
                "kubeletExtraArgs": extra_args,
                // The cluster runs on this etcd already, and kubeadm's check would also dial members that are gone.
                "ignorePreflightErrors": config["etcd"]["external"].is_object().then_some(["ExternalEtcdVersion"]),
            },
            "controlPlane": {"localAPIEndpoint": {"advertiseAddress": self.address, "bindPort": self.api_port}, "certificateKey": certificate_key},
        });
        if matches!(extra, Extra::Worker) {
            config["controlPlane"].take();
        }
        let mut option = String::new();
        match patches {
            Some(folder) if dialect == Dialect::V1beta2 => option = format!("--experimental-patches={folder}"),
            Some(folder) => config["patches"] = json!({"directory": folder}),
            None => {}
        }
        let command = cx.script(&format!("{WITH_CONFIG}\n{script}"), &[("option", &option)]);
        Ok(command.stdin(config.to_string()).timeout(cx.timeout(600)))
    }
}
