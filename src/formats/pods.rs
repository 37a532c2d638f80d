//! Pods.

use k8s_openapi::api::core::v1::Pod;

use super::objects::{name, namespace};

pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

pub fn pod_path(pod: &Pod) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", namespace(&pod.metadata), name(&pod.metadata))
}

/// Whether it is the API's copy of a static pod.
pub fn is_mirror(pod: &Pod) -> bool {
    pod.metadata.annotations.as_ref().is_some_and(|notes| notes.contains_key(MIRROR_ANNOTATION))
}

/// The names of the static pods among a node's pods, as their manifests give them.
pub fn static_names<'a>(pods: &'a [Pod], node: &str) -> Vec<&'a str> {
    let suffix = format!("-{node}");
    let names = pods.iter().filter(|pod| is_mirror(pod)).map(|pod| name(&pod.metadata));
    names.map(|name| name.strip_suffix(suffix.as_str()).unwrap_or(name)).collect()
}

/// Why the first of its containers that waits does so.
pub fn waiting_reason(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let waiting = containers.find_map(|container| container.state.as_ref()?.waiting.clone())?;
    Some([waiting.reason, waiting.message].into_iter().flatten().collect::<Vec<_>>().join(": "))
}
