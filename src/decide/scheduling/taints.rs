//! Taints, tolerations and cordons.

use k8s_openapi::api::core::v1::{Node, PodSpec, Taint, Toleration};

use crate::model::fault::{Fault, Result};

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const CORDON: &str = "node.kubernetes.io/unschedulable";

/// Reads `key=value:Effect` or `key:Effect`.
pub fn parse(text: &str) -> Result<Taint> {
    let (label, effect) = text
        .rsplit_once(':')
        .ok_or_else(|| Fault::new(format!("`{text}` has no effect")).hint("write key=value:NoSchedule"))?;
    if !EFFECTS.contains(&effect) {
        return Err(Fault::unknown("effect", effect, EFFECTS));
    }
    let (key, value) = label.split_once('=').unwrap_or((label, ""));
    let value = Some(value.to_owned()).filter(|value| !value.is_empty());
    Ok(Taint { key: key.to_owned(), value, effect: effect.to_owned(), time_added: None })
}

pub fn spelled(taint: &Taint) -> String {
    match taint.value.as_deref().unwrap_or_default() {
        "" => format!("{}:{}", taint.key, taint.effect),
        value => format!("{}={value}:{}", taint.key, taint.effect),
    }
}

pub fn of(node: &Node) -> Vec<Taint> {
    node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default()
}

/// Why this taint is never removed to make room for a pod.
pub fn protection(taint: &Taint) -> Option<&'static str> {
    match taint.key.split_once('/').unwrap_or(("", &taint.key)) {
        ("node-role.kubernetes.io", "control-plane" | "controlplane" | "master" | "etcd")
        | ("", "CriticalAddonsOnly") => Some("it keeps workloads off the control plane"),
        ("node.kubernetes.io" | "node.cloudprovider.kubernetes.io" | "node.cilium.io" | "karpenter.sh", _)
        | ("", "ToBeDeletedByClusterAutoscaler") => Some("a controller manages it to reflect the node's condition"),
        _ => None,
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let admits =
        |field: &Option<String>, actual: &str| field.as_deref().is_none_or(|own| own.is_empty() || own == actual);
    admits(&toleration.effect, &taint.effect)
        && admits(&toleration.key, &taint.key)
        && match text(&toleration.operator).as_str() {
            "Exists" => true,
            "" | "Equal" => text(&toleration.value) == text(&taint.value),
            _ => false,
        }
}

fn is_tolerated(pod: &PodSpec, taint: &Taint) -> bool {
    pod.tolerations.iter().flatten().any(|toleration| tolerates(toleration, taint))
}

fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true))
}

/// A cordon's own taint is told as the cordon.
pub fn untolerated(pod: &PodSpec, node: &Node) -> Vec<Taint> {
    let is_cordon = |taint: &Taint| taint.key == CORDON && taint.effect == "NoSchedule" && is_cordoned(node);
    of(node)
        .into_iter()
        .filter(|it| it.effect != "PreferNoSchedule" && !is_cordon(it) && !is_tolerated(pod, it))
        .collect()
}

pub fn cordon(pod: &PodSpec, node: &Node) -> Vec<String> {
    let taint = Taint { key: CORDON.to_owned(), effect: "NoSchedule".to_owned(), ..Taint::default() };
    Vec::from_iter((is_cordoned(node) && !is_tolerated(pod, &taint)).then(|| "it is cordoned".to_owned()))
}
