//! How a host will join: its name, its address, and kubeadm's configuration for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::staging_dir::StagingDir;
use crate::cluster::collect::preflight;
use crate::decide::node::ignored_checks::combine;
use crate::decide::node::join_checks::PreflightFacts;
use crate::formats::address::{API_PORT, Address};
use crate::formats::certificate::key_pins;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::api_version::KubeadmApiVersion;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::layout::runtime::DOCKERSHIM;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::name::{HostName, NodeName};
use crate::model::{Value, text};
use crate::operations::bootstrap_token;
use crate::operations::context::{Reader, Writer, require};
use crate::shell::Script;

/// What a dry run and a real join each add to the configuration.
#[derive(Clone, Copy)]
pub enum Extra<'a> {
    CertificateKey(&'a str),
    Join { kubelet_args: &'a BTreeMap<String, String>, runs_workloads: bool, learner_timeout: Option<HumanDuration> },
    Worker { kubelet_args: &'a BTreeMap<String, String>, has_patches: bool },
}

/// For all that a join does but wait for a learner.
const JOIN_SECONDS: u64 = 600;
/// The new API server crashes until its etcd member votes, and kubelet then waits up to 5 minutes to start it again.
const BOOTSTRAP_SECONDS: u64 = 600;

/// Without it, a host that has only a token cannot read cluster-info.
const ANONYMOUS_BINDING: &str =
    "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-public/rolebindings/kubeadm:bootstrap-signer-clusterinfo";

pub fn require_blank(host: &HostName, leftovers: &[String]) -> Result<()> {
    require(leftovers.is_empty(), || format!("{host} is not blank: {}", text::list_some(leftovers, 5)))
        .map_err(|fault| fault.hint("reset it first"))
}

/// kubeadm's JoinConfiguration, and what goes with it. It holds the token.
pub struct JoinConfig {
    text: String,
    /// Before v1beta3, only a flag names the patches.
    pub patches_flag: Option<String>,
    pub discovery_path: String,
    discovery_file: Option<String>,
    timeout: HumanDuration,
}

impl JoinConfig {
    /// For a script that calls `with_join_config`.
    pub fn give_to(&self, script: Script) -> Script {
        let script = script.stdin(&self.text).timeout(self.timeout);
        match &self.discovery_file {
            Some(text) => script.env("RUNBOOK_DISCOVERY", text),
            None => script,
        }
    }
}

pub struct JoiningNode {
    pub name: NodeName,
    pub address: String,
    /// Kubespray's `access_ip`, where that differs from its own address.
    pub reached_at: String,
    pub api_port: u16,
    pub preflight: PreflightFacts,
    pub donor: HostName,
    pub donor_facts: Arc<HostFacts>,
}

impl JoiningNode {
    pub async fn look(cx: &Reader<'_>, host: &HostName, replacing: &[HostName]) -> Result<Self> {
        let (facts, (donor, donor_facts)) = futures::try_join!(cx.cluster.facts(host), cx.cluster.donor(replacing))?;
        let preflight = preflight::read(cx.cluster, host, &donor, &donor_facts).await?;
        Ok(Self::new(cx, host, &facts, preflight, (donor, donor_facts)))
    }

    pub fn new(
        cx: &Reader<'_>,
        host: &HostName,
        facts: &HostFacts,
        preflight: PreflightFacts,
        (donor, donor_facts): (HostName, Arc<HostFacts>),
    ) -> Self {
        // Kubespray names each Node as the inventory does, and would rename one that has joined under its host name.
        let follows_inventory = donor_facts.kubelet_flags.get("hostname-override") == Some(&donor.to_lowercase());
        let given = cx.cluster.fleet.inventory.setting(host, &["kube_override_hostname"]).ok().flatten();
        let name = given.unwrap_or(if follows_inventory { host.to_string() } else { facts.hostname.clone() });
        let api_port = donor_facts.api.as_ref().map_or(API_PORT, |api| api.address.port);
        let address = preflight.address.clone().unwrap_or_default();
        let access_ip = cx.cluster.fleet.inventory.setting(host, &["access_ip"]).ok().flatten();
        Self {
            name: NodeName::new(name.to_lowercase()),
            reached_at: access_ip.unwrap_or(address.clone()),
            address,
            api_port,
            preflight,
            donor,
            donor_facts,
        }
    }

    /// Gives what kubeadm needs, once a fresh token with this id is signed into cluster-info.
    pub async fn configure(
        &self,
        cx: &Writer<'_>,
        token_id: &str,
        extra: Extra<'_>,
        ignored_checks: &[String],
    ) -> Result<JoinConfig> {
        let config = cx.cluster.configuration().await?;
        // A worker is sent on to the server in cluster-info.
        let is_worker = matches!(extra, Extra::Worker { .. });
        let donors = self.donor_facts.api.as_ref().map(|api| api.address.clone()).filter(|_| is_worker);
        let configured = configured_endpoint(&config);
        let endpoint = donors.or(configured.clone()).ok_or_else(|| {
            Fault::new("the cluster has no controlPlaneEndpoint, so no control-plane node can join")
                .hint("set one with `kubeadm.repoint_cluster`")
        })?;
        let learner_seconds = match extra {
            Extra::Join { learner_timeout, .. } => learner_timeout.map(|timeout| timeout.0.as_secs()),
            Extra::CertificateKey(_) | Extra::Worker { .. } => None,
        };
        let timeout = cx.timeout(JOIN_SECONDS + learner_seconds.map_or(0, |seconds| seconds + BOOTSTRAP_SECONDS));
        // kubelet may use the token only after the learner's promotion, and one with half its life left is not renewed.
        let lifetime = HumanDuration(bootstrap_token::JOIN_LIFETIME.0.max(timeout.0 * 2));
        let token = bootstrap_token::ensure(cx, token_id, lifetime).await?;
        let api_version = self.preflight.kubeadm.map_or(KubeadmApiVersion::V1beta4, KubeadmApiVersion::of);
        let discovery_path = format!("/run/runbook-discovery-{}.conf", cx.job.run);
        let mut discovery_file = None;
        let discovery = if self.allows_token_discovery(cx).await? {
            let pins = key_pins(&self.donor_facts.ca);
            json!({"bootstrapToken": {"apiServerEndpoint": endpoint.to_string(), "token": token, "caCertHashes": pins}})
        } else {
            discovery_file = Some(self.discovery_kubeconfig(&configured.unwrap_or(endpoint), &token));
            json!({"file": {"kubeConfigPath": discovery_path}, "tlsBootstrapToken": token})
        };
        let mut join = json!({
            "apiVersion": api_version.api_version(),
            "kind": "JoinConfiguration",
            "discovery": discovery,
            "nodeRegistration": self.registration(cx, api_version, extra)?,
            "controlPlane": {"localAPIEndpoint": {"advertiseAddress": self.address, "bindPort": self.api_port}},
        });
        // The cluster runs on this etcd already, and kubeadm's check would also dial members that are gone.
        let of_etcd = config["etcd"]["external"].is_object().then_some("ExternalEtcdVersion");
        let of_swap = self.preflight.fails_kubeadms_swap_check().then_some("Swap");
        let ignored = combine(Some(&ignored_checks.join(",")), &Vec::from_iter(of_etcd.into_iter().chain(of_swap)));
        if !ignored.is_empty() {
            join["nodeRegistration"]["ignorePreflightErrors"] = json!(ignored);
        }
        match extra {
            Extra::CertificateKey(key) => join["controlPlane"]["certificateKey"] = key.into(),
            Extra::Worker { .. } => join["controlPlane"] = Value::Null,
            Extra::Join { .. } => {}
        }
        // kubeadm keeps its own limit for the learner, so that the join's script notices an etcd that does not start.
        if learner_seconds.is_some() && api_version >= KubeadmApiVersion::V1beta4 {
            join["timeouts"] = json!({"tlsBootstrap": format!("{BOOTSTRAP_SECONDS}s")});
        }
        let mut patches_flag = None;
        if matches!(extra, Extra::Join { .. } | Extra::Worker { has_patches: true, .. }) {
            let patches = StagingDir::path(cx) + "/patches";
            match api_version {
                KubeadmApiVersion::V1beta2 => patches_flag = Some(format!("--experimental-patches={patches}")),
                KubeadmApiVersion::V1beta3 | KubeadmApiVersion::V1beta4 => {
                    join["patches"] = json!({"directory": patches})
                }
            }
        }
        Ok(JoinConfig { text: join.to_string(), patches_flag, discovery_path, discovery_file, timeout })
    }

    fn registration(&self, cx: &Reader<'_>, api_version: KubeadmApiVersion, extra: Extra<'_>) -> Result<Value> {
        let mut args = match extra {
            Extra::Join { kubelet_args, .. } | Extra::Worker { kubelet_args, .. } => kubelet_args.clone(),
            Extra::CertificateKey(_) => BTreeMap::new(),
        };
        if cx.cluster.fleet.inventory.vars(&cx.host()?.name)?.contains_key("ip") {
            args.entry("node-ip".to_owned()).or_insert_with(|| self.address.clone());
        }
        let args = match api_version {
            KubeadmApiVersion::V1beta4 => {
                args.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
            }
            KubeadmApiVersion::V1beta2 | KubeadmApiVersion::V1beta3 => json!(args),
        };
        let endpoint_of =
            |socket: &String| if socket == DOCKERSHIM { socket.clone() } else { format!("unix://{socket}") };
        Ok(json!({
            "name": self.name,
            "criSocket": self.preflight.runtimes.first().map(endpoint_of),
            "taints": matches!(extra, Extra::Join { runs_workloads: true, .. }).then(|| json!([])),
            "kubeletExtraArgs": args,
        }))
    }

    /// Hardened clusters take anonymous access away.
    async fn allows_token_discovery(&self, cx: &Reader<'_>) -> Result<bool> {
        let is_off = self.donor_facts.api.as_ref().is_some_and(|api| api.flags.get("anonymous-auth") == Some("false"));
        Ok(!is_off && cx.cluster.get::<Value>(ANONYMOUS_BINDING).await?.is_some())
    }

    fn discovery_kubeconfig(&self, endpoint: &Address, token: &str) -> String {
        let cluster = json!({
            "server": endpoint.url(),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.donor_facts.ca),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "kubernetes", "cluster": cluster}],
            "users": [{"name": "join", "user": {"token": token}}],
            "contexts": [{"name": "join", "context": {"cluster": "kubernetes", "user": "join"}}],
            "current-context": "join",
        });
        kubeconfig.to_string()
    }
}
