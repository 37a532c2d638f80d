//! Label selectors, a pod's node selector and its required node affinity.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

use crate::formats::objects::name;

pub fn label<'a>(object: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    object.labels.as_ref()?.get(key).map(String::as_str)
}

fn holds(actual: Option<&str>, operator: &str, values: &[String]) -> bool {
    let is_listed = || actual.is_some_and(|actual| values.iter().any(|value| value == actual));
    let order = || Some(actual?.parse::<i64>().ok()?.cmp(&values.first()?.parse().ok()?));
    match operator {
        "In" => is_listed(),
        "NotIn" => !is_listed(),
        "Exists" => actual.is_some(),
        "DoesNotExist" => actual.is_none(),
        "Gt" => order().is_some_and(std::cmp::Ordering::is_gt),
        "Lt" => order().is_some_and(std::cmp::Ordering::is_lt),
        _ => false,
    }
}

fn lacking<'a>(wanted: Option<&'a BTreeMap<String, String>>, object: &'a ObjectMeta) -> impl Iterator<Item = String> {
    let missing = wanted.into_iter().flatten().filter(|(key, value)| label(object, key) != Some(value));
    missing.map(|(key, value)| format!("{key}={value}"))
}

pub fn selects(selector: &LabelSelector, object: &ObjectMeta) -> bool {
    let mut expressions = selector.match_expressions.iter().flatten();
    lacking(selector.match_labels.as_ref(), object).next().is_none()
        && expressions.all(|it| holds(label(object, &it.key), &it.operator, it.values.as_deref().unwrap_or_default()))
}

/// The first requirement of the term that the node fails. An empty term matches nothing.
fn failure(term: &NodeSelectorTerm, node: &Node) -> Option<String> {
    let of_labels = term.match_expressions.iter().flatten().map(|it| (it, label(&node.metadata, &it.key)));
    let of_fields = term.match_fields.iter().flatten().map(|it| (it, Some(name(&node.metadata))));
    let all: Vec<(&NodeSelectorRequirement, _)> = of_labels.chain(of_fields).collect();
    let failed = all.iter().find_map(|(NodeSelectorRequirement { key, operator, values }, actual)| {
        let values = values.as_deref().unwrap_or_default();
        (!holds(*actual, operator, values))
            .then(|| format!("{key} {operator} {}", values.join(",")).trim_end().to_owned())
    });
    failed.or(all.is_empty().then(|| "an empty term".to_owned()))
}

/// What the node would have to be, unless some term matches it.
pub fn unmet(selector: &NodeSelector, node: &Node) -> Option<String> {
    let failures: Option<Vec<String>> = selector.node_selector_terms.iter().map(|term| failure(term, node)).collect();
    failures.map(|failures| failures.join(", or "))
}

pub fn refusals(pod: &PodSpec, node: &Node) -> Vec<String> {
    let affinity = pod.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
    let required = affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
    lacking(pod.node_selector.as_ref(), &node.metadata)
        .map(|label| format!("nodeSelector requires {label}"))
        .chain(required.and_then(|required| unmet(required, node)).map(|wish| format!("node affinity requires {wish}")))
        .collect()
}
