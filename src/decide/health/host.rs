//! The state of one host's disks, runtime, kubelet and control-plane components.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::formats::address::{API_PORT, Address};
use crate::formats::flags::Flags;
use crate::formats::log::Log;
use crate::formats::manifest;
use crate::formats::sections::Sections;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER, ETCD, PODS, SCHEDULER};
use crate::layout::paths::{KUBELET_CLIENT_CERTIFICATE, manifest_path};

/// kubelet waits 10 s after a first exit, then 20 and 40. A longer wait means a crash loop.
const LONGEST_EARLY_BACK_OFF: f64 = 50.0;

#[derive(Clone, Default)]
pub struct HostHealth {
    pub facts: Arc<HostFacts>,
    /// `None` where none is meant to run, as on a blank host.
    pub kubelet: Option<Kubelet>,
    pub cri: Cri,
    pub runtime_log: Log,
    pub has_network_config: bool,
    pub disks: Vec<Disk>,
    pub listening: BTreeSet<u16>,
    /// The text of each file that kubelet loads, by its path.
    pub manifests: BTreeMap<String, String>,
    /// The control-plane pods that have a process.
    pub running: BTreeSet<String>,
    /// For how many seconds each pod has run, or else has not.
    pub ages: BTreeMap<String, f64>,
    /// Those whose manifests a run has moved out of kubelet's directory.
    pub disabled: BTreeSet<String>,
    pub logs: BTreeMap<String, Log>,
    /// Whether the controller-manager runs here as a service.
    pub has_controller_manager_service: bool,
    /// Those that exist, of the files that its components name.
    pub files: BTreeMap<String, NamedFile>,
}

/// containerd's interface for kubelet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cri {
    /// It is loaded, or the runtime is another.
    #[default]
    Served,
    Disabled,
    Failed,
    NoAnswer,
}

/// The file system of one directory.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    pub directory: String,
    pub mount_point: String,
    pub bytes: i64,
    pub free_bytes: i64,
    /// Zero if the file system has no limit.
    pub inodes: i64,
    pub free_inodes: i64,
    pub is_read_only: bool,
}

#[derive(Clone, Debug, Default)]
pub struct NamedFile {
    pub is_empty: bool,
    /// Of the keys in it, for a file that holds some. It is compared, and never shown.
    pub key_hash: String,
    /// Its certificates and public keys; for a kubeconfig, its client certificate.
    pub pem: String,
    /// The API server that a kubeconfig names.
    pub server: Option<Address>,
}

/// A file that a component's flag names.
#[derive(Clone, Debug)]
pub struct FileReference {
    pub pod: &'static str,
    pub flag: String,
    /// As the component sees it.
    pub path: String,
    /// `None` if no volume of the pod leads there.
    pub host_path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComponentState {
    Running,
    /// It has a process, which does not listen yet.
    Starting,
    NotRunning,
    Disabled,
    NoManifest,
}

impl Disk {
    fn parse(directory: &str, text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let numbers: Vec<i64> = lines.next()?.split(' ').map_while(|word| word.parse().ok()).collect();
        let [block_bytes, blocks, free_blocks, inodes, free_inodes] = numbers[..] else { return None };
        Some(Self {
            directory: directory.to_owned(),
            mount_point: lines.next()?.to_owned(),
            bytes: blocks.saturating_mul(block_bytes),
            free_bytes: free_blocks.saturating_mul(block_bytes),
            inodes,
            free_inodes,
            is_read_only: lines.next() == Some("read-only"),
        })
    }
}

impl NamedFile {
    pub fn parse(text: &str) -> Self {
        let value = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        Self {
            is_empty: value("empty").is_some(),
            key_hash: value("keys ").unwrap_or_default().to_owned(),
            pem: text.find("-----BEGIN").map_or("", |start| &text[start..]).to_owned(),
            server: value("server ").and_then(|server| Address::parse(server).ok()),
        }
    }
}

impl HostHealth {
    pub fn parse(facts: Arc<HostFacts>, kubelet: Kubelet, sections: &Sections) -> Self {
        let under = |prefix: &'static str| {
            sections.iter().filter_map(move |(name, text)| Some((name.strip_prefix(prefix)?, text)))
        };
        let has_certificate = facts.leftovers.iter().any(|path| path == KUBELET_CLIENT_CERTIFICATE);
        let is_node = facts.has_joined() || has_certificate || kubelet.has_config && !facts.ca.is_empty();
        let manifests = sections.iter().filter(|(name, _)| name.starts_with('/'));
        Self {
            kubelet: (is_node || facts.standalone_member().is_some()).then_some(kubelet),
            cri: match sections.get("cri").map(str::trim) {
                None | Some("ok") => Cri::Served,
                Some("") => Cri::Disabled,
                Some("silent") => Cri::NoAnswer,
                Some(_) => Cri::Failed,
            },
            runtime_log: Log::parse(sections.text("runtime-log")),
            has_network_config: !sections.text("network-config").is_empty(),
            disks: under("disk ").filter_map(|(directory, text)| Disk::parse(directory, text)).collect(),
            listening: sections
                .lines("listening")
                .iter()
                .filter_map(|port| u16::from_str_radix(port, 16).ok())
                .collect(),
            manifests: manifests.map(|(path, text)| (path.to_owned(), text.to_owned())).collect(),
            running: under("runs ").map(|(pod, _)| pod.to_owned()).collect(),
            ages: (under("runs ").chain(under("ended ")))
                .filter_map(|(pod, text)| Some((pod.to_owned(), text.lines().next()?.parse().ok()?)))
                .collect(),
            disabled: under("disabled ").map(|(pod, _)| pod.to_owned()).collect(),
            logs: under("log ").map(|(pod, text)| (pod.to_owned(), Log::parse(text))).collect(),
            has_controller_manager_service: sections.has("controller-manager-service"),
            files: BTreeMap::new(),
            facts,
        }
    }

    pub fn manifest(&self, pod: &str) -> Option<&str> {
        self.manifests.get(&manifest_path(pod)).map(String::as_str)
    }

    /// `None` if the component is not set up here, or its manifest cannot be read.
    pub fn flags(&self, pod: &str) -> Option<Flags> {
        match self.facts.service_member() {
            Some(service) if pod == ETCD => Some(service.flags.clone()),
            _ => manifest::flags(self.manifest(pod)?),
        }
    }

    pub fn references(&self, pod: &'static str) -> Vec<FileReference> {
        const FILE_FLAG_ENDS: [&str; 5] = ["file", "config", "certificate", "key", "authority"];
        let names_an_input = |(flag, path): &(String, String)| {
            FILE_FLAG_ENDS.iter().any(|end| flag.ends_with(end))
                && !flag.starts_with("log")
                && path.starts_with('/')
                && !path.contains([',', ':', '$'])
        };
        let reference = |(flag, path): (String, String)| {
            let host_path = self.manifest(pod).map_or(Some(path.clone()), |text| manifest::host_path(text, &path));
            FileReference { pod, flag, path, host_path }
        };
        self.flags(pod).unwrap_or_default().0.into_iter().filter(names_an_input).map(reference).collect()
    }

    pub fn all_references(&self) -> Vec<FileReference> {
        PODS.into_iter().flat_map(|pod| self.references(pod)).collect()
    }

    /// The files that one flag names and that are there, with their paths on the host.
    pub fn files_of(&self, pod: &'static str, flag: &str) -> Vec<(&String, &NamedFile)> {
        let named = self.references(pod).into_iter().filter(|reference| reference.flag == flag);
        named.filter_map(|reference| self.files.get_key_value(&reference.host_path?)).collect()
    }

    /// For the API server, the controller-manager and the scheduler.
    pub fn component(&self, pod: &str) -> ComponentState {
        let usual_port = match pod {
            CONTROLLER_MANAGER => 10257,
            SCHEDULER => 10259,
            _ => API_PORT,
        };
        let set_port = self.flags(pod).and_then(|flags| flags.get("secure-port")?.parse().ok());
        let port = set_port.unwrap_or(usual_port);
        if pod == CONTROLLER_MANAGER && self.has_controller_manager_service {
            ComponentState::Running
        } else if self.disabled.contains(pod) && self.manifest(pod).is_none() {
            ComponentState::Disabled
        } else if !self.running.contains(pod) {
            if self.manifest(pod).is_some() { ComponentState::NotRunning } else { ComponentState::NoManifest }
        } else if port == 0 || self.listening.contains(&port) {
            ComponentState::Running
        } else {
            ComponentState::Starting
        }
    }

    /// Whether the controller-manager or the scheduler has exited only because it lost the API for a moment, as it is
    /// meant to. kubelet then starts it again after a pause.
    pub fn is_restarting(&self, pod: &str) -> bool {
        let is_within = |pod: &str, seconds: f64| self.ages.get(pod).is_some_and(|age| *age < seconds);
        let log = self.logs.get(pod);
        let line = log.and_then(Log::last_failure).unwrap_or_default().to_lowercase();
        let has_lost_the_lease = line.contains("leaderelection lost") && is_within(pod, LONGEST_EARLY_BACK_OFF);
        let has_new_api_server =
            self.running.contains(API_SERVER) && is_within(API_SERVER, 3.0 * LONGEST_EARLY_BACK_OFF);
        let found_no_api = ["leaderelection lost", "connection refused", "extension-apiserver-authentication"];
        let is_first_start = self.running.contains(pod) && log.and_then(Log::last_fatal).is_none();
        has_lost_the_lease
            || has_new_api_server && found_no_api.iter().any(|words| line.contains(words))
            || is_first_start && is_within(pod, LONGEST_EARLY_BACK_OFF)
    }

    /// Whether something is starting, and so may look better or worse in a moment.
    pub fn is_unsettled(&self) -> bool {
        let is_starting = |pod: &str| self.component(pod) == ComponentState::Starting;
        let has_runtime = self.cri == Cri::Served && self.kubelet.as_ref().is_none_or(|it| !it.runtime_is_down);
        let is_kubelet_starting = self.kubelet.as_ref().is_some_and(|kubelet| kubelet.state == KubeletState::NotUp);
        has_runtime && (is_kubelet_starting || [API_SERVER, CONTROLLER_MANAGER, SCHEDULER].into_iter().any(is_starting))
    }

    /// Why a component fails, in its own words. If its container cannot be created, the words are kubelet's.
    pub fn last_failure(&self, pod: &str) -> Option<String> {
        let own = self.logs.get(pod).and_then(Log::last_failure);
        let kubelet = self.kubelet.as_ref().filter(|_| !self.running.contains(pod) && self.manifest(pod).is_some());
        let Some(log) = kubelet.map(|kubelet| &kubelet.log) else { return own };
        let of_pod = log.about(&format!("kube-system/{pod}-")).about("Error syncing pod").last_error();
        match of_pod {
            Some(line) if line.contains("CrashLoopBackOff") => own.or(Some(line)),
            Some(line) => Some(line),
            None => log.about(&manifest_path(pod)).last_error().or(own),
        }
    }

    /// Whether the component reaches the API through another host, so that its failure may be that host's.
    pub fn uses_remote_api(&self, pod: &'static str) -> bool {
        let mut servers = self.files_of(pod, "kubeconfig").into_iter().filter_map(|(_, file)| file.server.as_ref());
        servers.any(|server| !server.is_loopback() && !self.facts.addresses.contains(&server.host))
    }
}
