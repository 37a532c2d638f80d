//! An object as its author wrote it, without what the cluster has added.

use super::{Object, RESTORED_BY};
use crate::model::Value;

pub const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";

/// Finalizers go too: their controllers add them again, and one that is gone would block the deletion for ever.
const AUTHORS_METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];
const CLUSTERS_ANNOTATIONS: [&str; 7] = [
    RESTORED_BY,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "kubernetes.io/service-account.uid",
];
/// They hold the old Job's UID.
const JOB_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/// Removes keys from the mapping at a JSON pointer.
pub fn remove(value: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(fields) = value.pointer_mut(pointer).and_then(Value::as_object_mut) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// It has no owners. Those get new UIDs, and a reference to an old one would have the garbage collector delete it.
pub fn authored(object: &Object) -> Value {
    let mut value = object.value.clone();
    remove(&mut value, "", &["status"]);
    remove(&mut value, "/metadata/annotations", &CLUSTERS_ANNOTATIONS);
    match object.kind.built_in() {
        "Pod" => remove(&mut value, "/spec", &["nodeName", "ephemeralContainers"]),
        "Job" if value["spec"]["manualSelector"] != true => {
            remove(&mut value, "/spec", &["selector"]);
            remove(&mut value, "/metadata/labels", &JOB_LABELS);
            remove(&mut value, "/spec/template/metadata/labels", &JOB_LABELS);
        }
        // The token names the old ServiceAccount's UID. A new one is filled in.
        "Secret" if object.text("/type") == TOKEN_TYPE => remove(&mut value, "", &["data"]),
        "ServiceAccount" => {
            let generated = format!("{}-token-", object.name());
            if let Some(secrets) = value.get_mut("secrets").and_then(Value::as_array_mut) {
                secrets.retain(|secret| !secret["name"].as_str().is_some_and(|name| name.starts_with(&generated)));
            }
        }
        "PersistentVolume" => remove(&mut value, "/spec/claimRef", &["uid", "resourceVersion"]),
        _ => {}
    }
    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, value| {
            AUTHORS_METADATA.contains(&key.as_str()) && value.as_object().is_none_or(|it| !it.is_empty())
        });
    }
    value
}

pub fn cluster_ips(service: &Value) -> Vec<&str> {
    let all = service["spec"]["clusterIPs"].as_array().into_iter().flatten().chain([&service["spec"]["clusterIP"]]);
    all.filter_map(Value::as_str).filter(|address| !matches!(*address, "" | "None")).collect()
}

pub fn node_ports(service: &Value) -> Vec<u64> {
    let of_ports = service["spec"]["ports"].as_array().into_iter().flatten().map(|port| &port["nodePort"]);
    of_ports.chain([&service["spec"]["healthCheckNodePort"]]).filter_map(Value::as_u64).collect()
}

/// Gives up the address and the node ports that other Services have taken since, and says which.
pub fn release_taken(service: &mut Value, others: &[Value]) -> Vec<String> {
    let mut released = Vec::new();
    let is_taken = |address: &&str| others.iter().any(|other| cluster_ips(other).contains(address));
    if let Some(address) = cluster_ips(service).into_iter().find(is_taken) {
        released.push(format!("cluster IP {address}"));
        remove(service, "/spec", &["clusterIP", "clusterIPs"]);
    }
    let taken: Vec<u64> = node_ports(service)
        .into_iter()
        .filter(|port| others.iter().any(|other| node_ports(other).contains(port)))
        .collect();
    let is_released =
        |key: &str, value: &Value| key.ends_with("odePort") && value.as_u64().is_some_and(|port| taken.contains(&port));
    let count = service["spec"]["ports"].as_array().map_or(0, Vec::len);
    for pointer in (0..count).map(|at| format!("/spec/ports/{at}")).chain(["/spec".to_owned()]) {
        if let Some(fields) = service.pointer_mut(&pointer).and_then(Value::as_object_mut) {
            fields.retain(|key, value| !is_released(key, value));
        }
    }
    released.extend(taken.iter().map(|port| format!("node port {port}")));
    released
}
