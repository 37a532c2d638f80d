//! Pods for which the scheduler has found no node.

use indexmap::IndexMap;
use k8s_openapi::api::core::v1::Pod;

use super::{Condition, Finding, Next};
use crate::decide::rbd;
use crate::decide::scheduling::{SchedulingState, is_refused};
use crate::decide::storage::claims_of;
use crate::formats::objects::{name, namespace, qualified_name};
use crate::model::text;

const MOST_ROWS: usize = 12;

/// A pod that waits for an rbd claim is left out if that has a finding of its own.
pub fn check(scheduling: &SchedulingState, rbd_is_told: bool) -> Vec<Finding> {
    let waiting = if rbd_is_told { rbd::pending(&scheduling.storage) } else { Default::default() };
    let waits_for_rbd = |pod: &Pod| {
        claims_of(pod).iter().any(|claim| waiting.contains_key(&format!("{}/{claim}", namespace(&pod.metadata))))
    };
    // Replicas are told once. A DaemonSet's or StatefulSet's pods each want something else.
    let mut families = IndexMap::<String, Vec<&Pod>>::new();
    for pod in scheduling.pods.iter().filter(|pod| is_refused(pod) && !waits_for_rbd(pod)) {
        let owner =
            pod.metadata.owner_references.iter().flatten().find(|owner| matches!(&*owner.kind, "ReplicaSet" | "Job"));
        families
            .entry(owner.map_or_else(|| qualified_name(&pod.metadata), |owner| owner.uid.clone()))
            .or_default()
            .push(pod);
    }
    families.values().map(|pods| finding(scheduling, pods[0], pods.len() - 1)).collect()
}

fn finding(scheduling: &SchedulingState, pod: &Pod, siblings: usize) -> Finding {
    let fit = scheduling.fit(pod);
    let next = match fit.smallest_change() {
        Some(best) => {
            let values = [
                ("namespace", namespace(&pod.metadata)),
                ("pod", name(&pod.metadata)),
                ("node", &best.node),
                ("taint", &best.taint_list()),
            ];
            Next::ApplyToApi("unblock-pending-pod", values.map(|(name, value)| format!("{name}={value}")).to_vec())
        }
        None if fit.open_nodes().is_empty() => Next::Person(
            "removing a taint cannot help; fix the problems listed for one node, add a node, or change the pod"
                .to_owned(),
        ),
        None => Next::Person(format!(
            "none of the checked constraints blocks the pod; check that the scheduler is running, and read the pod's \
             events: kubectl -n {} describe pod {}",
            namespace(&pod.metadata),
            name(&pod.metadata)
        )),
    };
    let others =
        if siblings > 0 { format!(", nor for {} like it", text::count(siblings, "pod")) } else { String::new() };
    Finding::new(
        Condition::PodPending,
        format!("There is no node for {}{others}.\n{}", qualified_name(&pod.metadata), fit.table(MOST_ROWS)),
        next,
    )
}
