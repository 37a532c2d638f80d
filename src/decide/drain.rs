//! Which pods a drain evicts, by kubectl's rules.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::{Pod, PodSpec, PodStatus, Volume};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{Selector, SelectorExt};

use crate::formats::pods::{MIRROR_ANNOTATION, is_mirror};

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

fn has_empty_dir(pod: &Pod) -> bool {
    pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()).any(|volume| volume.empty_dir.is_some())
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
    match () {
        () if is_mirror(pod) => Verdict::Leave,
        () if finished => Verdict::Evict,
        () if has_empty_dir(pod) && !options.delete_emptydir_data => {
            Verdict::Refuse("its emptyDir data would be lost", "delete_emptydir_data")
        }
        () if controller.is_none() && !options.force => Verdict::Refuse("no controller would recreate it", "force"),
        () => Verdict::Evict,
    }
}

/// All pods of a cluster, with only their metadata, their phase and whether they have an emptyDir volume.
#[derive(Default)]
pub struct PodsByNode(HashMap<String, Vec<PodSummary>>);

struct PodSummary {
    metadata: ObjectMeta,
    phase: Option<String>,
    has_empty_dir: bool,
}

impl PodsByNode {
    pub fn add(&mut self, pod: Pod) {
        let has_empty_dir = has_empty_dir(&pod);
        let Some(node) = pod.spec.and_then(|spec| spec.node_name) else { return };
        let mut metadata = ObjectMeta { managed_fields: None, ..pod.metadata };
        metadata.annotations.take_if(|annotations| !annotations.contains_key(MIRROR_ANNOTATION));
        metadata.owner_references.iter_mut().for_each(Vec::shrink_to_fit);
        let phase = pod.status.and_then(|status| status.phase);
        self.0.entry(node).or_default().push(PodSummary { metadata, phase, has_empty_dir });
    }

    pub fn on(&self, node: &str) -> Vec<Pod> {
        let pod = |summary: &PodSummary| {
            let volume = || vec![Volume { empty_dir: Some(Default::default()), ..Volume::default() }];
            Pod {
                metadata: summary.metadata.clone(),
                spec: Some(PodSpec { volumes: summary.has_empty_dir.then(volume), ..PodSpec::default() }),
                status: Some(PodStatus { phase: summary.phase.clone(), ..PodStatus::default() }),
            }
        };
        self.0.get(node).into_iter().flatten().map(pod).collect()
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

/// Whether a custom resource owns the object, so that an operator manages it.
fn has_operator(metadata: &ObjectMeta) -> bool {
    let mut groups = metadata.owner_references.iter().flatten().filter_map(|owner| owner.api_version.split_once('/'));
    groups.any(|(group, _)| !["apps", "batch"].contains(&group))
}

/// Whether a budget that holds the pod back may give way once the node is cordoned. Operators such as Longhorn and
/// CloudNativePG keep a budget at zero until then, and Kubernetes' own controllers never do. If one of its pods is
/// unhealthy, that is the reason for the zero.
pub fn may_yield_to_cordon(budget: &PodDisruptionBudget, pod: &Pod) -> bool {
    let is_healthy = budget.status.as_ref().is_some_and(|status| {
        status.current_healthy >= status.expected_pods && status.current_healthy >= status.desired_healthy
    });
    is_healthy && (has_operator(&budget.metadata) || has_operator(&pod.metadata))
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
            "spec": {"nodeName": "w1", "containers": [], "volumes": scratch.then(|| [json!({"name": "v", "emptyDir": {}})])},
            "status": {"phase": phase},
        });
        let pod: Pod = serde_json::from_value(pod).unwrap();
        let mut all = PodsByNode::default();
        all.add(pod.clone());
        let [whole, summarized] = [&pod, &all.on("w1")[0]].map(|pod| judge(pod, &["n/live".to_owned()], options));
        assert_eq!(whole, summarized);
        whole
    }

    #[test]
    fn only_an_operators_healthy_budget_may_yield_to_a_cordon() {
        let owned_by = |api_version: &str| {
            let owner = json!({"apiVersion": api_version, "kind": "K", "name": "n", "uid": "u"});
            json!({"ownerReferences": (!api_version.is_empty()).then_some([owner])})
        };
        for (budgets_owner, pods_owner, [healthy, desired, expected], yields) in [
            ("", "longhorn.io/v1beta2", [1, 1, 1], true),
            ("postgresql.cnpg.io/v1", "postgresql.cnpg.io/v1", [1, 1, 1], true),
            ("ceph.rook.io/v1", "apps/v1", [2, 2, 2], true),
            ("postgresql.cnpg.io/v1", "postgresql.cnpg.io/v1", [1, 1, 2], false),
            ("postgresql.cnpg.io/v1", "postgresql.cnpg.io/v1", [1, 2, 1], false),
            ("", "apps/v1", [2, 2, 2], false),
            ("apps/v1", "batch/v1", [1, 1, 1], false),
            ("", "v1", [1, 1, 1], false),
            ("", "", [1, 1, 1], false),
        ] {
            let status = json!({
                "currentHealthy": healthy, "desiredHealthy": desired, "expectedPods": expected, "disruptionsAllowed": 0,
            });
            let budget: PodDisruptionBudget =
                serde_json::from_value(json!({"metadata": owned_by(budgets_owner), "status": status})).unwrap();
            let pod: Pod = serde_json::from_value(json!({"metadata": owned_by(pods_owner)})).unwrap();
            assert_eq!(may_yield_to_cordon(&budget, &pod), yields, "{budgets_owner} {pods_owner} {status}");
        }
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
