//! The rules about one host, and about what hosts must have in common.

pub mod address;
pub mod api_server;
pub mod certificates;
pub mod clock;
pub mod components;
pub mod differences;
pub mod disk;
pub mod duplicate_manifests;
pub mod etcd_servers;
pub mod expiry;
pub mod files;
pub mod hostname;
pub mod invalid_manifests;
pub mod kubelet;
pub mod kubelet_credentials;
pub mod ports;
pub mod runtime;
#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::Node;

use super::Finding;
use crate::cluster::collect::health::Health;
use crate::decide::ca;
use crate::decide::etcd::host_state::HostState;
use crate::decide::etcd::quorum::Quorum;
use crate::decide::health::host::HostHealth;
use crate::layout::kubeadm::API_SERVER;
use crate::model::name::HostName;

/// One reachable host, and what is known of the cluster around it.
pub struct Subject<'a> {
    pub name: &'a HostName,
    pub health: &'a HostHealth,
    pub state: &'a HostState,
    /// `None` while the API is down, too.
    pub node: Option<&'a Node>,
    /// The cluster's CA certificates; empty if they are not known.
    pub ca: &'a str,
    /// Those that the API servers trust for clients.
    pub client_cas: &'a str,
    pub cluster: &'a Health,
}

impl Subject<'_> {
    pub fn has_quorum(&self) -> bool {
        self.cluster.assessment.quorum == Quorum::Held
    }
}

const RULES: [fn(&Subject<'_>) -> Vec<Finding>; 13] = [
    disk::check,
    address::check,
    hostname::check,
    runtime::check,
    kubelet_credentials::check,
    files::check,
    certificates::check,
    invalid_manifests::check,
    duplicate_manifests::check,
    kubelet::check,
    etcd_servers::check,
    api_server::check,
    components::check,
];

pub fn check(cluster: &Health) -> Vec<Finding> {
    let ca = ca::bundle(&cluster.survey.states().map(|(_, state)| &*state.facts).collect::<Vec<_>>());
    let files = cluster.own_hosts().into_iter().flat_map(|(_, health)| health.files_of(API_SERVER, "client-ca-file"));
    let client_cas = &files.map(|(_, file)| file.pem.as_str()).collect::<Vec<_>>().join("\n");
    let nodes = cluster.nodes();
    let mut findings =
        [clock::check(&cluster.survey), expiry::check(&cluster.survey), differences::check(cluster)].concat();
    for (name, health) in cluster.seen_hosts().filter(|(_, health)| !health.facts.is_blank()) {
        let Some(state) = cluster.survey.state(name) else { continue };
        let subject = Subject { name, health, state, node: nodes.get(name).copied(), ca, client_cas, cluster };
        findings.extend(RULES.iter().flat_map(|rule| rule(&subject)).map(|finding| finding.on(name)));
    }
    findings
}
