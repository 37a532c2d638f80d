//! Pods that show a fault of a node, of an add-on or of the scheduler.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::api::core::v1::{Event, Pod};

use crate::cluster::collect::health::Health;
use crate::decide::health::heartbeats::{Heartbeats, NodeState};
use crate::decide::health::pods::{PodEvidence, failing_by_owner, failing_container, is_ignored, lacks_sandbox};
use crate::decide::node::identity::MatchesHost;
use crate::decide::scheduling::node_of;
use crate::diagnose::{Condition, Finding};
use crate::formats::log::{Log, one_line};
use crate::formats::objects::{name, qualified_name};
use crate::formats::pods::waiting_reason;
use crate::layout::kubeadm::SCHEDULER;
use crate::model::name::HostName;
use crate::model::text;

pub fn check(pods: &[Pod], evidence: &PodEvidence, heartbeats: &Heartbeats, health: Option<&Health>) -> Vec<Finding> {
    // What a silent kubelet last said of its pods is out of date.
    let reporting = heartbeats.nodes.iter().filter(|node| heartbeats.state(node) != NodeState::Silent);
    let reporting: HashSet<&str> = reporting.map(MatchesHost::name).collect();
    let is_reported = |pod: &&Pod| node_of(pod).is_some_and(|node| reporting.contains(node));

    let mut findings = Vec::from_iter(ignored(pods, heartbeats.now, health));
    for (owner, mut failing) in failing_by_owner(pods) {
        failing.retain(is_reported);
        findings.extend(system_pods(owner, &failing, evidence));
    }
    let waiting = pods.iter().filter(is_reported).filter(|pod| lacks_sandbox(pod, heartbeats.now));
    let by_host = health.map(Health::nodes).unwrap_or_default();
    for (node, finding) in sandboxes(waiting, &evidence.sandbox_failures) {
        let host = by_host.iter().find(|(_, it)| it.name() == node).map(|(host, _)| host.clone());
        findings.push(finding.on(&host.unwrap_or(HostName::new(node))));
    }
    findings
}

fn ignored(pods: &[Pod], now: f64, health: Option<&Health>) -> Option<Finding> {
    let names: Vec<String> =
        pods.iter().filter(|pod| is_ignored(pod, now)).map(|pod| qualified_name(&pod.metadata)).collect();
    names.first()?;
    let evidence = format!("The scheduler has not looked at {}.", text::list_some(&names, 3));
    let mut hosts = health.into_iter().flat_map(Health::seen_hosts);
    let error = hosts.find_map(|(_, host)| host.logs.get(SCHEDULER)?.last_error());
    let advice = format!("read the log of {SCHEDULER} on the control-plane nodes");
    Some(Finding::advise(Condition::PodUnscheduled, evidence, advice).quoting(SCHEDULER, error))
}

fn system_pods(owner: &str, pods: &[&Pod], evidence: &PodEvidence) -> Option<Finding> {
    let first = pods.first()?;
    let container = &failing_container(first)?.name;
    let nodes: Vec<&str> = pods.iter().filter_map(|pod| node_of(pod)).collect();
    let reason = waiting_reason(first).map_or("it keeps exiting".to_owned(), |reason| one_line(&reason));
    let finding = Finding::advise(
        Condition::SystemPodFailing,
        format!("kube-system/{owner} fails on {}: {reason}", text::list(&nodes)),
        format!("fix that error; this has more:\n  kubectl -n kube-system describe pod {}", name(&first.metadata)),
    );
    let log = pods.iter().find_map(|pod| evidence.logs.get(name(&pod.metadata))).map(|log| Log::parse(log));
    Some(finding.quoting(container, log.and_then(|log| log.last_fatal().or_else(|| log.last_error()))))
}

/// One finding for each node.
fn sandboxes<'a>(waiting: impl Iterator<Item = &'a Pod>, events: &[Event]) -> BTreeMap<&'a str, Finding> {
    let mut events: Vec<&Event> = events.iter().collect();
    events.sort_by_key(|event| event.last_timestamp.as_ref().map(|time| time.0));
    let latest: HashMap<_, _> = events.into_iter().map(|event| (&event.involved_object.uid, &event.message)).collect();
    let finding = |pod: &'a Pod| {
        let message = latest.get(&pod.metadata.uid)?.as_deref()?;
        let message = one_line(message.split_once("pod sandbox: ").map_or(message, |(_, cause)| cause));
        // The sandbox's ID differs from pod to pod.
        let words: Vec<&str> = message.split(' ').filter(|word| word.len() < 64 || word.contains('/')).collect();
        let evidence = format!("The runtime cannot create sandboxes for new pods: {}", words.join(" "));
        let advice = "fix that error in the node's runtime, pod network or kubelet configuration";
        Some((node_of(pod)?, Finding::advise(Condition::SandboxFails, evidence, advice)))
    };
    waiting.filter_map(finding).collect()
}
