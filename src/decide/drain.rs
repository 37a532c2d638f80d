//! Which pods a drain evicts, by kubectl's rules.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::{Selector, SelectorExt};

use crate::formats::pods::is_mirror;

#[derive(Clone, Copy, Default)]
pub struct DrainOptions {
    pub force: bool,
    pub delete_emptydir_data: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Evict,
    Leave,
    /// With the reason, and the argument that would allow it.
    Refuse(&'static str, &'static str),
}

/// `daemon_sets` holds `namespace/name` of those that exist.
pub fn judge(pod: &Pod, daemon_sets: &[String], options: DrainOptions) -> Verdict {
    let finished =
        pod.status.as_ref().is_some_and(|status| matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")));
    let controller = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    if let Some(owner) = controller.filter(|owner| owner.kind == "DaemonSet" && !finished) {
        if daemon_sets.contains(&format!("{}/{}", pod.metadata.namespace.as_deref().unwrap_or_default(), owner.name)) {
            return Verdict::Leave;
        } else if !options.force {
            return Verdict::Refuse("its DaemonSet is gone", "force");
        }
    }
    let has_scratch =
        pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()).any(|volume| volume.empty_dir.is_some());
    match () {
        () if is_mirror(pod) => Verdict::Leave,
        () if finished => Verdict::Evict,
        () if has_scratch && !options.delete_emptydir_data => {
            Verdict::Refuse("its emptyDir data would be lost", "delete_emptydir_data")
        }
        () if controller.is_none() && !options.force => Verdict::Refuse("no controller would recreate it", "force"),
        () => Verdict::Evict,
    }
}

/// Whether the budget covers the pod and allows no disruption now. No budget holds a pod that does not run.
pub fn holds_back(budget: &PodDisruptionBudget, pod: &Pod) -> bool {
    let selector = budget.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()?).ok());
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    !matches!(phase, Some("Pending" | "Succeeded" | "Failed"))
        && budget.metadata.namespace == pod.metadata.namespace
        && budget.status.as_ref().is_none_or(|status| status.disruptions_allowed == 0)
        && selector.is_some_and(|selector| selector.matches(&pod.metadata.labels.clone().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn verdict(owner: &str, scratch: bool, phase: &str, options: DrainOptions) -> Verdict {
        let owners = owner.split_once('/').map(|(kind, name)| {
            [json!({"apiVersion": "v1", "kind": kind, "name": name, "uid": "u", "controller": true})]
        });
        let pod = json!({
            "metadata": {"namespace": "n", "ownerReferences": owners, "annotations": (owner == "mirror").then(|| json!({"kubernetes.io/config.mirror": "x"}))},
            "spec": {"containers": [], "volumes": scratch.then(|| [json!({"name": "v", "emptyDir": {}})])},
            "status": {"phase": phase},
        });
        judge(&serde_json::from_value(pod).unwrap(), &["n/live".to_owned()], options)
    }

    #[test]
    fn pods_are_judged_as_kubectl_judges_them() {
        let none = DrainOptions::default();
        let force = DrainOptions { force: true, delete_emptydir_data: false };
        assert_eq!(verdict("ReplicaSet/a", false, "Running", none), Verdict::Evict);
        assert_eq!(verdict("DaemonSet/live", true, "Running", none), Verdict::Leave);
        assert_eq!(verdict("mirror", true, "Running", none), Verdict::Leave);
        assert!(matches!(verdict("DaemonSet/gone", false, "Running", none), Verdict::Refuse(_, "force")));
        assert_eq!(verdict("DaemonSet/gone", false, "Running", force), Verdict::Evict);
        assert!(matches!(verdict("", false, "Running", none), Verdict::Refuse(_, "force")));
        assert!(matches!(verdict("", true, "Running", force), Verdict::Refuse(_, "delete_emptydir_data")));
        assert_eq!(verdict("", true, "Succeeded", none), Verdict::Evict);
    }
}
