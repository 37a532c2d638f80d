//! Nodes that are not Ready, are under pressure, or are missing.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;

use crate::cluster::collect::health::Health;
use crate::decide::health::heartbeats::{Heartbeats, NodeState};
use crate::decide::health::host::HostHealth;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet::KubeletState;
use crate::diagnose::{Condition, Finding, remove_and_add_again};
use crate::formats::log::one_line;
use crate::formats::nodes;
use crate::layout::paths::{CNI_CONFIG_DIR, KUBELET_LOG, KUBELET_UNIT};
use crate::model::name::HostName;

const PRESSURES: [&str; 4] = ["DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable"];

pub fn check(heartbeats: &Heartbeats, health: Option<&Health>) -> Vec<Finding> {
    let by_host = health.map(Health::nodes).unwrap_or_default();
    let hosts: BTreeMap<&str, &HostName> = by_host.iter().map(|(host, node)| (node.name(), host)).collect();
    let mut findings = Vec::new();
    for node in &heartbeats.nodes {
        let host = hosts.get(node.name()).copied();
        let seen = health.zip(host).and_then(|(health, host)| health.host(host));
        let own = match heartbeats.state(node) {
            NodeState::Ready => pressures(node),
            NodeState::NotReady => vec![not_ready(node, seen)],
            NodeState::Silent if health.is_some() && host.is_none() => vec![unlisted()],
            NodeState::Silent => vec![silent(node, host, seen)],
        };
        let name = host.cloned().unwrap_or(HostName::new(node.name()));
        findings.extend(own.into_iter().map(|finding| finding.on(&name)));
    }
    let others = health.into_iter().flat_map(Health::own_hosts).filter(|(host, _)| !by_host.contains_key(*host));
    findings.extend(others.filter_map(|(host, seen)| Some(unregistered(seen)?.on(host))));
    findings
}

fn message(node: &Node, condition: &str) -> String {
    one_line(nodes::condition(node, condition).and_then(|it| it.message.as_deref()).unwrap_or_default())
}

fn kubelets_error(seen: Option<&HostHealth>) -> Option<String> {
    let log = &seen?.kubelet.as_ref().filter(|kubelet| kubelet.state == KubeletState::Up)?.log;
    // Among many errors, those of the heartbeat say why the API does not hear from it.
    log.about(" lease").last_error().or_else(|| log.last_error())
}

fn pressures(node: &Node) -> Vec<Finding> {
    let holds = |name: &&str| nodes::condition(node, name).is_some_and(|it| it.status == "True");
    let finding = |name: &str| {
        let evidence = format!("The Node has the condition {name}: {}.", message(node, name));
        Finding::advise(Condition::NodePressure, evidence, "relieve the host; until then it takes no new pods")
    };
    PRESSURES.into_iter().filter(holds).map(finding).collect()
}

fn not_ready(node: &Node, seen: Option<&HostHealth>) -> Finding {
    let mut evidence = format!("kubelet reports NotReady: {}", message(node, "Ready"));
    let mut advice = format!("fix what kubelet reports; {KUBELET_LOG} has more");
    if seen.is_some_and(|seen| !seen.has_network_config) {
        evidence += &format!("\n{CNI_CONFIG_DIR} is empty.");
        advice = "restart the pod network's pod on the node, which writes that configuration".to_owned();
    }
    Finding::advise(Condition::NodeNotReady, evidence, advice)
}

fn silent(node: &Node, host: Option<&HostName>, seen: Option<&HostHealth>) -> Finding {
    if let Some(host) = host.filter(|_| seen.is_some_and(|seen| seen.facts.is_blank())) {
        let runbook = if nodes::is_control_plane(node) { "add-control-plane" } else { "add-worker" };
        let advice = remove_and_add_again(host, runbook);
        return Finding::advise(Condition::NodeNotReady, "The Node exists, but its host is blank.", advice);
    }
    let mut evidence = "kubelet has stopped reporting to the API.".to_owned();
    if nodes::is_ready(node) == Some(true) {
        evidence += " Its Lease has expired, though the Node still shows Ready.";
    }
    let advice = format!("check that the host is up and reaches the API; {KUBELET_LOG} there has more");
    Finding::advise(Condition::NodeNotReady, evidence, advice).quoting("kubelet", kubelets_error(seen))
}

fn unlisted() -> Finding {
    let evidence = "kubelet has stopped reporting to the API. No host of the inventory matches the Node.";
    let advice = "add its host to the inventory. If the machine is gone for good, run:\n  kubectl delete node NAME";
    Finding::advise(Condition::NodeNotReady, evidence, advice)
}

fn unregistered(seen: &HostHealth) -> Option<Finding> {
    seen.kubelet.as_ref().filter(|_| seen.facts.standalone_member().is_none())?;
    let advice =
        format!("kubelet registers only when it starts, so run there:\n  sudo systemctl restart {KUBELET_UNIT}");
    let finding =
        Finding::advise(Condition::NodeNotReady, "The host has joined, but the cluster has no Node for it.", advice);
    Some(finding.quoting("kubelet", kubelets_error(Some(seen))))
}
