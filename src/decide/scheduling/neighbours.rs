//! Required affinity and anti-affinity between pods.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::{Node, Pod, PodAffinityTerm};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::selectors::{label, selects};
use super::{Resident, SchedulingState, spec};
use crate::formats::objects::{name, namespace, qualified_name};

/// The nodes that share the value of one label.
type Domain<'a> = (&'a str, &'a str);

pub struct Rules<'a> {
    /// Each with a pod that the new pod may not share it with.
    barred: Vec<(Domain<'a>, &'a Resident)>,
    wanted_keys: Vec<&'a str>,
    /// Where pods run that it wants to be near. `None` for the first of a group that wants only its own kind.
    welcoming: Option<Vec<Domain<'a>>>,
}

fn attractions(pod: &Pod) -> &[PodAffinityTerm] {
    let affinity = spec(pod).affinity.as_ref().and_then(|affinity| affinity.pod_affinity.as_ref());
    affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_deref()).unwrap_or_default()
}

pub fn aversions(pod: &Pod) -> &[PodAffinityTerm] {
    let affinity = spec(pod).affinity.as_ref().and_then(|affinity| affinity.pod_anti_affinity.as_ref());
    affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_deref()).unwrap_or_default()
}

/// Whether a term of `owner` is about `other`.
fn means(scheduling: &SchedulingState, owner: &ObjectMeta, term: &PodAffinityTerm, other: &ObjectMeta) -> bool {
    let place = namespace(other);
    let listed = term.namespaces.as_deref().unwrap_or_default();
    let is_in_scope = || match &term.namespace_selector {
        _ if listed.iter().any(|name| name == place) => true,
        Some(selector) => {
            scheduling.namespaces.iter().any(|it| name(&it.metadata) == place && selects(selector, &it.metadata))
        }
        None => listed.is_empty() && place == namespace(owner),
    };
    term.label_selector.as_ref().is_some_and(|selector| selects(selector, other)) && is_in_scope()
}

fn domain<'a>(node: &'a Node, key: &'a str) -> Option<Domain<'a>> {
    Some((key, label(&node.metadata, key)?))
}

impl<'a> Rules<'a> {
    pub fn of(scheduling: &'a SchedulingState, pod: &'a Pod, residents: &HashMap<&str, Vec<&'a Resident>>) -> Self {
        let mut barred = Vec::new();
        let mut welcoming = Vec::new();
        let attracts =
            |other: &ObjectMeta| attractions(pod).iter().all(|term| means(scheduling, &pod.metadata, term, other));
        for node in &scheduling.nodes {
            for resident in residents.get(name(&node.metadata)).into_iter().flatten().copied() {
                let own =
                    aversions(pod).iter().filter(|term| means(scheduling, &pod.metadata, term, &resident.metadata));
                let theirs =
                    resident.aversions.iter().filter(|term| means(scheduling, &resident.metadata, term, &pod.metadata));
                barred.extend(own.chain(theirs).filter_map(|term| Some((domain(node, &term.topology_key)?, resident))));
                if attracts(&resident.metadata) {
                    welcoming.extend(attractions(pod).iter().filter_map(|term| domain(node, &term.topology_key)));
                }
            }
        }
        let wanted_keys = attractions(pod).iter().map(|term| term.topology_key.as_str()).collect();
        Self {
            barred,
            wanted_keys,
            welcoming: Some(welcoming).filter(|found| !found.is_empty() || !attracts(&pod.metadata)),
        }
    }

    pub fn refusals(&self, node: &Node) -> Vec<String> {
        let is_met = |key: &str| {
            domain(node, key).is_some_and(|own| self.welcoming.as_ref().is_none_or(|domains| domains.contains(&own)))
        };
        let unmet = self.wanted_keys.iter().filter(|key| !is_met(key));
        let barred = self.barred.iter().find(|(barred, _)| domain(node, barred.0) == Some(*barred));
        unmet
            .map(|key| format!("pod affinity matches no pod in the same {key}"))
            .chain(barred.map(|((key, _), pod)| {
                format!("anti-affinity with {} in the same {key}", qualified_name(&pod.metadata))
            }))
            .collect()
    }
}
