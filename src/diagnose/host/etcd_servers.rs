//! An API server whose `--etcd-servers` names no member.

use super::Subject;
use crate::diagnose::{Condition, Finding};
use crate::formats::address::Address;
use crate::layout::kubeadm::API_SERVER;
use crate::layout::paths::manifest_path;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let facts = &host.health.facts;
    let Some(api) = facts.api.as_ref().filter(|_| host.has_quorum() && matches!(host.state.api, Some(Err(_)))) else {
        return Vec::new();
    };
    let survey = &host.cluster.survey;
    let members = || host.cluster.assessment.members().filter_map(|entry| entry.host.as_ref());
    let may_be_a_member = |server: &Address| match server.is_loopback() {
        true => facts.layout.etcd.is_some() || facts.layout.topology.is_stacked(),
        // Only the host can resolve a name.
        false if server.host.parse::<std::net::IpAddr>().is_err() => true,
        false => members().any(|member| survey.addresses(member).contains(&server.host)),
    };
    if api.etcd_servers().iter().any(may_be_a_member) {
        return Vec::new();
    }
    let listed = api.flags.get("etcd-servers").unwrap_or_default();
    let own = facts.etcd.as_ref().filter(|etcd| etcd.deployment.topology().is_stacked());
    let clients = members().filter_map(|member| Some(survey.state(member)?.facts.etcd.as_ref()?.client.url()));
    let right = match own {
        Some(etcd) => Address { host: "127.0.0.1".to_owned(), port: etcd.client.port }.url(),
        None => clients.collect::<Vec<_>>().join(","),
    };
    let advice = format!("set --etcd-servers={right} in {}", manifest_path(API_SERVER));
    vec![Finding::advise(Condition::EtcdServersWrong, format!("No etcd member is at --etcd-servers={listed}."), advice)]
}
