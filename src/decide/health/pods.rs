//! Pods whose state points at a fault of the cluster, and not of their own.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ContainerStatus, Event, Pod};

use crate::decide::scheduling::{node_of, spec};
use crate::formats::objects::{name, namespace};
use crate::formats::pods;
use crate::layout::kubeadm::PODS;

/// The scheduler, and kubelet with the pod network, have long acted by then.
const PATIENCE_SECONDS: f64 = 20.0;

/// What explains the pods below.
#[derive(Default)]
pub struct PodEvidence {
    pub sandbox_failures: Vec<Event>,
    /// The end of a failing container's log, by the pod's name.
    pub logs: BTreeMap<String, String>,
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| status.init_container_statuses.iter().chain(&status.container_statuses).flatten())
}

fn has_waited(pod: &Pod, now: f64) -> bool {
    let created = pod.metadata.creation_timestamp.as_ref().map(|time| time.0.as_duration().as_secs_f64());
    pod.metadata.deletion_timestamp.is_none() && created.is_some_and(|created| now - created > PATIENCE_SECONDS)
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a str> {
    Some(&pod.status.as_ref()?.conditions.iter().flatten().find(|it| it.type_ == kind)?.status)
}

/// Whether the default scheduler has not even refused it.
pub fn is_ignored(pod: &Pod, now: f64) -> bool {
    let is_for_default = spec(pod).scheduler_name.as_deref().is_none_or(|name| name == "default-scheduler");
    is_for_default && node_of(pod).is_none() && condition(pod, "PodScheduled").is_none() && has_waited(pod, now)
}

/// Whether it is on a node, and has no sandbox there.
pub fn lacks_sandbox(pod: &Pod, now: f64) -> bool {
    let is_further = |container: &ContainerStatus| {
        let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref()?.reason.as_deref());
        container.state.as_ref().is_some_and(|state| state.running.is_some())
            || waiting.is_some_and(|reason| !matches!(reason, "ContainerCreating" | "PodInitializing"))
    };
    node_of(pod).is_some()
        && condition(pod, "PodReadyToStartContainers") != Some("True")
        && !containers(pod).any(is_further)
        && has_waited(pod, now)
}

/// The container that keeps failing, in a pod of kube-system. The control plane's own pods are checked on their hosts.
pub fn failing_container(pod: &Pod) -> Option<&ContainerStatus> {
    let is_control_plane = pods::is_mirror(pod) && PODS.iter().any(|own| name(&pod.metadata).starts_with(own));
    if namespace(&pod.metadata) != "kube-system" || is_control_plane || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    containers(pod).find(|container| {
        let Some(state) = &container.state else { return false };
        let reason = state.waiting.as_ref().and_then(|waiting| waiting.reason.as_deref()).unwrap_or_default();
        let has_crashed = reason == "CrashLoopBackOff" || state.terminated.as_ref().is_some_and(|it| it.exit_code != 0);
        // kubelet says this for some seconds after each start.
        let message = state.waiting.as_ref().and_then(|waiting| waiting.message.as_deref()).unwrap_or_default();
        if message.contains("services have not yet been read") {
            return false;
        }
        // One crash, as after a reboot, is no loop.
        has_crashed && container.restart_count >= 2
            || matches!(reason, "ImagePullBackOff" | "ErrImagePull" | "CreateContainerConfigError")
    })
}

/// Whether any of the rules above, or the scheduler's, can be about this pod.
pub fn may_be_stuck(pod: &Pod) -> bool {
    node_of(pod).is_none() || lacks_sandbox(pod, f64::INFINITY) || failing_container(pod).is_some()
}

/// The failing pods of kube-system, with those of one owner together.
pub fn failing_by_owner(all: &[Pod]) -> BTreeMap<&str, Vec<&Pod>> {
    let mut by_owner = BTreeMap::<&str, Vec<&Pod>>::new();
    for pod in all.iter().filter(|pod| failing_container(pod).is_some()) {
        let owner = pod.metadata.owner_references.iter().flatten().find(|owner| owner.kind != "Node");
        by_owner.entry(owner.map_or(name(&pod.metadata), |owner| &owner.name)).or_default().push(pod);
    }
    by_owner
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_every_start_of_a_node_shows_is_no_failure() {
        let waiting = |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
        let cases = [
            (waiting("CrashLoopBackOff", ""), 5, true),
            (waiting("CrashLoopBackOff", ""), 1, false),
            (json!({"terminated": {"exitCode": 1}}), 5, true),
            (json!({"running": {}}), 5, false),
            (waiting("ImagePullBackOff", ""), 0, true),
            (waiting("CreateContainerConfigError", "secret not found"), 0, true),
            (waiting("CreateContainerConfigError", "services have not yet been read at least once"), 0, false),
        ];
        for (state, restarts, fails) in cases {
            let status = json!({"containerStatuses": [{"state": state, "restartCount": restarts}]});
            let pod = serde_json::from_value(json!({"metadata": {"namespace": "kube-system"}, "status": status}));
            assert_eq!(failing_container(&pod.unwrap()).is_some(), fails, "{state}");
        }
    }
}
