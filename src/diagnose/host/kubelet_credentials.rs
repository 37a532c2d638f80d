//! A kubelet whose credentials the cluster does not accept.

use super::Subject;
use crate::decide::etcd::survey::Survey;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet_credentials::{CredentialProblem, repair_obstacle};
use crate::diagnose::{Condition, Finding, Next};

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let facts = &host.health.facts;
    let Some(kubelet) = host.health.kubelet.as_ref().filter(|_| facts.standalone_member().is_none()) else {
        return Vec::new();
    };
    let node = host.node.map(MatchesHost::name);
    let problem = match CredentialProblem::find(kubelet, facts, [host.ca, host.client_cas], node) {
        // That has a rule of its own.
        Some(CredentialProblem::Expired(_)) if host.state.expiring(0).next().is_some() => return Vec::new(),
        None => return Vec::new(),
        Some(problem) => problem,
    };
    let next = match repair_obstacle(host.name, kubelet, facts, host.ca, node) {
        Some(fault) => Next::Person(format!("{}; {}", fault.message, fault.hint.unwrap_or_default())),
        None => repair_node(&host.cluster.survey),
    };
    vec![Finding::new(Condition::KubeletCertificate, format!("kubelet cannot authenticate: {problem}."), next)]
}

/// The command, if a node could sign the certificate.
pub fn repair_node(survey: &Survey) -> Next {
    if survey.states().any(|(_, state)| state.facts.has_ca_key()) {
        return Next::ApplyToHosts("repair-node", "node");
    }
    Next::Person("no reachable node has the CA's key, so have the external CA issue kubelet's certificate".to_owned())
}
