//! The control-plane node that a backup has saved, and that each new one is made after.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::decide::ca;
use crate::decide::node::customizations::copied_proxy;
use crate::decide::node::setup::host_setup::{NodeSetup, file_name};
use crate::formats::flags::Flags;
use crate::formats::host_file::HostFile;
use crate::layout::facts::api::ApiFacts;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::{PODS, SHARED_KEYS, STACKED_ETCD_CA};
use crate::layout::kubespray::etcd_service::Service;
use crate::layout::paths::{KEEPALIVED_CONFIG, KUBELET_CONFIG, KUBELET_INSTANCE_CONFIG, MANIFESTS_DIR, manifest_path};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::{Value, text};

/// A backup's `node.json`. It is a stored format: never rename a field, and give each new one a default.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedNode {
    pub host: HostName,
    pub setup: NodeSetup,
    /// As its files give them.
    pub kubelet_flags: Vec<(String, String)>,
    /// Those of all control-plane nodes, which show what is common to them.
    pub kubelet_commands: Vec<Vec<String>>,
    /// kubeadm's ClusterConfiguration.
    pub configuration: Value,
    /// `None` if the API was down.
    pub daemon_set_mounts: Option<Vec<String>>,
    /// The files that its manifests name.
    pub shared_files: BTreeSet<String>,
    /// Those of them that a host may have its own version of.
    pub hosts_own_files: BTreeSet<String>,
    /// Those of programs that its manifests count on.
    pub sockets: BTreeSet<String>,
    pub has_root_kubeconfig: bool,
    pub has_member: bool,
    pub etcd_service: Option<SavedEtcdService>,
    /// All that had an API server or an etcd member.
    pub hosts: Vec<SavedHost>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedEtcdService {
    pub host: HostName,
    pub service: Service,
    pub version: String,
    /// The names in its certificate that are no host's.
    pub certificate_names: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedHost {
    pub host: HostName,
    pub names: BTreeSet<String>,
    pub addresses: BTreeSet<String>,
}

pub struct Template {
    pub node: SavedNode,
    pub facts: Arc<HostFacts>,
    pub api: ApiFacts,
    files: BTreeMap<String, HostFile>,
}

impl Template {
    pub fn new(node: SavedNode, files: Vec<HostFile>) -> Result<Self> {
        let files: BTreeMap<String, HostFile> =
            files.into_iter().map(|it| (it.path.to_string_lossy().into_owned(), it)).collect();
        let texts = files.iter().map(|(path, file)| (path.clone(), file.text())).collect();
        let service = node.etcd_service.as_ref().map(|saved| (&saved.service, saved.version.as_str()));
        let facts = HostFacts {
            architecture: node.setup.architecture.clone(),
            kubelet_command: node.setup.kubelet_command.clone(),
            ..HostFacts::of_files(&texts, &Flags(node.kubelet_flags.clone()), service)
        };
        let api = facts.api.clone().ok_or_else(|| {
            Fault::new("it has no usable manifest of the API server, or no admin.conf").hint("use another backup")
        })?;
        Ok(Self { node, facts: Arc::new(facts), api, files })
    }

    pub fn text(&self, path: &str) -> Option<String> {
        self.files.get(path).map(HostFile::text)
    }

    pub fn etcd(&self) -> Result<&EtcdFacts> {
        self.facts.member(&self.node.host)
    }

    /// The CAs with their keys, and the service-account key.
    fn key_paths(&self) -> Vec<String> {
        let in_pki_dir = |name: &str| format!("{}/{name}", self.facts.layout.pki_dir);
        let of_etcd = match self.facts.service_member() {
            Some(etcd) => [etcd.flags.get("trusted-ca-file").unwrap_or_default().to_owned(), etcd.ca_key_path()],
            None => STACKED_ETCD_CA.map(in_pki_dir),
        };
        SHARED_KEYS.map(in_pki_dir).into_iter().chain(of_etcd).collect()
    }

    /// What each new host gets as it is.
    pub fn copied_files(&self) -> Vec<&HostFile> {
        let mut paths = self.node.shared_files.clone();
        paths.extend(self.key_paths().into_iter().chain([KUBELET_INSTANCE_CONFIG.to_owned()]));
        // Kubespray's kubelet reads another file. Without this one, its next run takes the node for blank, and resets it.
        paths.extend(
            (self.node.setup.kubelet_flags().get("config") != Some(KUBELET_CONFIG)).then(|| KUBELET_CONFIG.to_owned()),
        );
        paths.iter().filter_map(|path| self.files.get(path)).collect()
    }

    /// The static pods and services that it had beyond the control plane's own. Their settings may be one host's.
    pub fn extras(&self) -> Vec<&str> {
        let is_extra = |path: &&String| {
            let is_manifest = path.starts_with(&format!("{MANIFESTS_DIR}/")) && !file_name(path).starts_with('.');
            is_manifest && PODS.iter().all(|pod| **path != manifest_path(pod)) || *path == KEEPALIVED_CONFIG
        };
        let proxy = copied_proxy(&self.facts).map(|proxy| proxy.files()).unwrap_or_default();
        self.files.keys().filter(|path| is_extra(path) && !proxy.contains(path)).map(String::as_str).collect()
    }

    pub fn obstacle(&self) -> Option<Fault> {
        if !self.node.has_member || self.facts.etcd.is_none() {
            return Some(
                Fault::new("its etcd had hosts of its own, which are not rebuilt")
                    .hint("set those hosts up again by hand, and restore the snapshot with restore-etcd-quorum"),
            );
        }
        let missing: Vec<String> = self.key_paths().into_iter().filter(|path| !self.files.contains_key(path)).collect();
        if !missing.is_empty() {
            return Some(
                Fault::new(format!("it lacks {}, so no certificate can be issued", text::list(&missing)))
                    .hint("a cluster with an external CA must be rebuilt by hand"),
            );
        }
        let wrong_key = ca::require_keys(&self.node.host, &self.facts, &Vec::from_iter(self.files.values())).err();
        wrong_key.map(|fault| fault.hint("use another backup"))
    }
}
