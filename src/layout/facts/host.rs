//! What one host holds of a cluster, read in a single round trip.

use super::api::ApiFacts;
use super::etcd::EtcdFacts;
use crate::formats::address::{Address, is_anywhere};
use crate::formats::certificate::Credentials;
use crate::formats::flags::Flags;
use crate::formats::restore_marker::RestoreMarker;
use crate::layout::Layout;
use crate::layout::etcd::EtcdDeployment;
use crate::layout::kubeadm::API_SERVER;
use crate::layout::kubespray::ETCD_ENV_FILE;
use crate::layout::kubespray::etcd_service::{self, Service};
use crate::layout::paths::{DEFAULT_ETCD_DIR, MANIFESTS_DIR, SCHEDULER_KUBECONFIG, manifest_path};
use crate::model::fault::{Fault, Result};
use crate::shell::Input;

#[derive(Clone, Default)]
pub struct HostFacts {
    pub hostname: String,
    pub addresses: Vec<String>,
    pub architecture: String,
    /// How many seconds its clock is ahead of this machine's.
    pub clock_offset: f64,
    pub layout: Layout,
    /// The cluster's CA certificate, as this host has it.
    pub ca: String,
    /// The CAs that rotations have replaced.
    pub retired_cas: String,
    /// The one that its kubelet verifies the API against.
    pub kubelet_ca: String,
    pub etcd: Option<EtcdFacts>,
    pub api: Option<ApiFacts>,
    /// An API server of its own, and an admin's credentials for it.
    pub admin_access: Option<(Address, Credentials)>,

    /// The manifest of a worker's proxy to the API servers.
    pub proxy: Option<String>,
    /// As its files give them, whether or not kubelet runs.
    pub kubelet_flags: Flags,
    /// The running kubelet's binary and arguments; empty if there is none.
    pub kubelet_command: Vec<String>,
    /// The addresses that its etcd turns away since a restore.
    pub etcd_fence: Vec<String>,
    pub kubelet_is_active: bool,
    /// Files that show that the host is, or was, part of a cluster.
    pub leftovers: Vec<String>,
    /// Where admin.conf points.
    pub endpoint: Option<Address>,
    pub restore_markers: Vec<RestoreMarker>,
    /// The run, from its swap to its end.
    pub unfinished_restore: Option<String>,
}

impl HostFacts {
    pub fn is_blank(&self) -> bool {
        self.leftovers.is_empty()
    }

    pub fn has_joined(&self) -> bool {
        self.leftovers.iter().any(|path| path.ends_with("/kubelet.conf"))
    }

    /// Whether it is set up as a control-plane node, even if a manifest is missing or cannot be read.
    pub fn is_control_plane(&self) -> bool {
        let is_telling = |path: &String| *path == manifest_path(API_SERVER) || path == SCHEDULER_KUBECONFIG;
        self.api.is_some() || self.leftovers.iter().any(is_telling)
    }

    /// The name under which its kubelet would register. `None` if a cloud provider chooses that.
    pub fn kubelet_name(&self) -> Option<String> {
        let running = Flags::of_command(&self.kubelet_command);
        let flag = |name| running.get(name).or(self.kubelet_flags.get(name)).filter(|value| !value.is_empty());
        let is_own_choice = flag("cloud-provider").is_none_or(|provider| provider == "external");
        is_own_choice.then(|| flag("hostname-override").unwrap_or(&self.hostname).to_lowercase())
    }

    /// Whether this is an IP address that none of its interfaces has.
    pub fn lacks_address(&self, address: &str) -> bool {
        let is_specific = address.parse::<std::net::IpAddr>().is_ok() && !is_anywhere(address);
        is_specific && !self.addresses.is_empty() && self.addresses.iter().all(|own| own != address)
    }

    /// What a script is told of this host.
    pub fn shell_inputs(&self) -> [(&'static str, String); 8] {
        let etcd = self.etcd.as_ref();
        [
            ("ETCD_IS_SERVICE", (self.layout.etcd == Some(EtcdDeployment::Systemd)).text()),
            ("ETCD_DATA", self.etcd_dir().text()),
            ("ETCD_PEER_PORT", etcd.and_then(EtcdFacts::peer_port).text()),
            ("ETCD_SURVIVES_KILL", etcd.is_some_and(EtcdFacts::survives_kill).text()),
            ("PKI_DIR", self.layout.pki_dir.text()),
            ("RUNTIME", self.layout.runtime.client().text()),
            ("RUNTIME_SOCKET", self.layout.runtime.socket().text()),
            ("CRI_ENDPOINT", self.kubelet_flags.get("container-runtime-endpoint").text()),
        ]
    }

    pub fn etcd_dir(&self) -> &str {
        self.etcd.as_ref().map_or(DEFAULT_ETCD_DIR, |etcd| &etcd.data_dir)
    }

    /// The whole key in etcd of something that the API server stores.
    pub fn etcd_key(&self, end: &str) -> String {
        let prefix = self.api.as_ref().and_then(|api| api.flags.get("etcd-prefix")).unwrap_or("registry");
        format!("/{}{end}", prefix.trim_matches('/'))
    }

    /// Whether its own API server is the one that clients use.
    pub fn is_endpoint(&self) -> bool {
        self.api.as_ref().is_some_and(|api| Some(&api.address) == self.endpoint.as_ref())
    }

    pub fn service(&self) -> Option<&Service> {
        self.etcd.as_ref()?.service.as_ref()
    }

    /// Its member, if that is a service.
    pub fn service_member(&self) -> Option<&EtcdFacts> {
        self.etcd.as_ref().filter(|etcd| etcd.service.is_some())
    }

    /// Its member, if that is not part of kubeadm's control plane.
    pub fn external_member(&self) -> Option<&EtcdFacts> {
        self.etcd.as_ref().filter(|etcd| !etcd.deployment.topology().is_stacked())
    }

    /// Its member, if that is a pod under a standalone kubelet.
    pub fn standalone_member(&self) -> Option<&EtcdFacts> {
        self.etcd.as_ref().filter(|etcd| etcd.deployment == EtcdDeployment::StandalonePod)
    }

    pub fn has_ca_key(&self) -> bool {
        self.leftovers.contains(&format!("{}/ca.key", self.layout.pki_dir))
    }

    pub fn has_etcd_ca_key(&self) -> bool {
        self.etcd.as_ref().is_some_and(|etcd| etcd.has_ca_key)
    }

    /// Whether it has an etcd service that is not as Kubespray makes it.
    pub fn has_unknown_service(&self) -> bool {
        self.etcd.is_none() && self.leftovers.iter().any(|path| path == ETCD_ENV_FILE)
    }

    /// Whether it names other servers in a list, which goes stale when they change.
    pub fn has_server_list(&self) -> bool {
        self.lists_etcd_members() || self.proxy.is_some()
    }

    /// Whether its etcd or its API server names the other members.
    pub fn lists_etcd_members(&self) -> bool {
        let lists_members = |api: &ApiFacts| api.etcd_servers().len() > 1 || api.has_external_etcd();
        self.service().is_some() || self.api.as_ref().is_some_and(lists_members)
    }

    /// The CAs that tie it to a cluster. A host that only runs etcd knows no other than etcd's, which comes first.
    pub fn ca_bundle(&self) -> String {
        let of_etcd = self.external_member().map(|etcd| &*etcd.credentials.ca);
        of_etcd.into_iter().chain([&*self.ca]).collect::<Vec<_>>().join("\n")
    }

    /// The directory of the certificates that Kubespray has issued for its member or its API server.
    pub fn service_certificates(&self) -> Option<&str> {
        self.service_member().map(EtcdFacts::certificate_dir).or_else(|| {
            let client = self.api.as_ref()?.flags.get("etcd-certfile")?;
            etcd_service::certificate_for(client, "").and(client.rsplit_once('/')).map(|(directory, _)| directory)
        })
    }

    /// The directories that hold the keys of Kubernetes and of etcd.
    pub fn key_directories(&self) -> Vec<&str> {
        let uses_pki_dir = !self.ca.is_empty() || self.standalone_member().is_some();
        uses_pki_dir.then_some(self.layout.pki_dir).into_iter().chain(self.service_certificates()).collect()
    }

    pub fn member(&self, host: &str) -> Result<&EtcdFacts> {
        self.etcd.as_ref().ok_or_else(|| self.no_etcd(host))
    }

    pub fn no_etcd(&self, host: &str) -> Fault {
        if !self.has_unknown_service() {
            return Fault::new(format!("{host} has no etcd manifest in {MANIFESTS_DIR}, and no {ETCD_ENV_FILE}"));
        }
        Fault::new(format!("{host} has an etcd service that is not set up as Kubespray does it")).hint(format!(
            "etcd.service must start `etcd` with no arguments, and {ETCD_ENV_FILE} must set its data directory, URLs \
             and CA"
        ))
    }
}
