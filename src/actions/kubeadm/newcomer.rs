//! How a host will join: its name, its address, and kubeadm's configuration for it.

use std::sync::Arc;

use serde_json::json;

use super::token;
use crate::actions::context::{Reader, Writer};
use crate::cluster::address::{API_PORT, Address};
use crate::cluster::certificate::key_pins;
use crate::cluster::facts::{DOCKERSHIM, HostFacts};
use crate::cluster::fitness::Candidate;
use crate::cluster::nodes::CONTROL_PLANE_LABELS;
use crate::cluster::release::Dialect;
use crate::model::fault::{Fault, Result};
use crate::transport::host::Command;

/// The configuration holds the token, so it goes through a private file in memory and not the command line.
const WITH_CONFIG: &str =
    r#"config=$(mktemp -p /run); trap 'rm -f "$config"' EXIT; trap 'exit 143' TERM; cat > "$config""#;

/// Marks a Node that took the place of one of the same name, so that a second run can tell it from the original.
pub const REBUILT: &str = "runbook/rebuilt-by";

/// What a rehearsal and a real join each add to the configuration.
#[derive(Clone, Copy)]
pub enum Extra<'a> {
    CertificateKey(&'a str),
    PatchesIn(&'a str),
}

pub struct Newcomer {
    pub name: String,
    pub address: String,
    pub api_port: u16,
    pub candidate: Candidate,
    pub donor: String,
    pub donor_facts: Arc<HostFacts>,
}

impl Newcomer {
    pub async fn look(cx: &Reader<'_>, host: &str, replacing: &[String]) -> Result<Self> {
        let (facts, (donor, donor_facts)) = futures::try_join!(cx.cluster.facts(host), cx.cluster.donor(replacing))?;
        let candidate = cx.cluster.candidate(host, &donor, &donor_facts).await?;
        let name = cx
            .cluster
            .fleet
            .inventory
            .setting(host, &["kube_override_hostname"])
            .ok()
            .flatten()
            .unwrap_or(facts.hostname.clone());
        let api_port = donor_facts.api.as_ref().map_or(API_PORT, |api| api.address.port);
        Ok(Self {
            name: name.to_lowercase(),
            address: candidate.address.clone().unwrap_or_default(),
            api_port,
            candidate,
            donor,
            donor_facts,
        })
    }

    /// A command that runs `script` with `$config` and `$option` set, once a fresh token with this id is signed into cluster-info.
    pub async fn command(&self, cx: &Writer<'_>, token_id: &str, script: &str, extra: Extra<'_>) -> Result<Command> {
        let config = cx.cluster.configuration().await?;
        let endpoint = Address::parse(config["controlPlaneEndpoint"].as_str().unwrap_or_default()).map_err(|_| {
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
        // Where control planes run workloads, as in small clusters, kubeadm's taint would strand those.
        let taints = cx
            .cluster
            .node(&self.donor)
            .await?
            .map(|donor| donor.spec.and_then(|spec| spec.taints).unwrap_or_default());
        let is_untainted =
            taints.is_some_and(|all| !all.iter().any(|it| CONTROL_PLANE_LABELS.contains(&it.key.as_str())));
        let (certificate_key, patches) = match extra {
            Extra::CertificateKey(key) => (Some(key), None),
            Extra::PatchesIn(folder) => (None, Some(folder)),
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
            },
            "controlPlane": {"localAPIEndpoint": {"advertiseAddress": self.address, "bindPort": self.api_port}, "certificateKey": certificate_key},
        });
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
