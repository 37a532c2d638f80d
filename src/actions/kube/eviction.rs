//! The pods that a drain would evict, and the budgets that hold them back.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::decide::drain::{self, DrainOptions, Verdict};
use crate::formats::objects::qualified_name;
use crate::model::fault::{Fault, Result};
use crate::model::name::NodeName;
use crate::operations::context::Reader;

#[derive(Deserialize, JsonSchema)]
pub struct Eviction {
    /// An inventory host, or a Node's name.
    pub node: String,
    /// Also evict pods that have no controller.
    #[serde(default)]
    force: bool,
    /// Also evict pods with emptyDir volumes, whose data is lost.
    #[serde(default)]
    delete_emptydir_data: bool,
}

impl Eviction {
    /// One pod that may not go keeps them all.
    pub async fn evictable(&self, cx: &Reader<'_>, node: &NodeName) -> Result<Vec<Pod>> {
        let (pods, daemon_sets) =
            futures::try_join!(cx.cluster.pods_on(node), cx.cluster.list::<DaemonSet>("/apis/apps/v1/daemonsets"))?;
        let daemon_sets: Vec<String> = daemon_sets.iter().map(|set| qualified_name(&set.metadata)).collect();
        let mut evictable = Vec::new();
        let mut faults = Vec::new();
        for pod in pods {
            match drain::judge(
                &pod,
                &daemon_sets,
                DrainOptions { force: self.force, delete_emptydir_data: self.delete_emptydir_data },
            ) {
                Verdict::Evict => evictable.push(pod),
                Verdict::Leave => {}
                Verdict::Refuse(reason, argument) => faults.push(
                    Fault::new(format!("pod {} on {node} cannot be evicted: {reason}", qualified_name(&pod.metadata)))
                        .hint(format!("move it yourself, or evict it anyway with {argument}=true")),
                ),
            }
        }
        Fault::all(faults).map(|()| evictable)
    }
}

/// A line for each pod that a budget holds back now.
pub async fn budget_warnings(cx: &Reader<'_>, pods: &[Pod]) -> Result<Vec<String>> {
    let mut budgets: Vec<PodDisruptionBudget> = cx.cluster.list("/apis/policy/v1/poddisruptionbudgets").await?;
    if budgets.is_empty() {
        budgets = cx.cluster.list("/apis/policy/v1beta1/poddisruptionbudgets").await?;
        // In that version an empty selector covers no pod.
        budgets.retain(|budget| budget.spec.as_ref().is_some_and(|spec| spec.selector != Some(Default::default())));
    }
    let pairs = pods.iter().flat_map(|pod| {
        budgets.iter().filter(|budget| drain::holds_back(budget, pod)).map(move |budget| (pod, budget))
    });
    let warn = |(pod, budget): (&Pod, &PodDisruptionBudget)| {
        format!(
            "the disruption budget {} allows no eviction of {}",
            qualified_name(&budget.metadata),
            qualified_name(&pod.metadata)
        )
    };
    Ok(pairs.map(warn).collect())
}

pub fn names(pods: &[Pod]) -> Vec<String> {
    pods.iter().map(|pod| qualified_name(&pod.metadata)).collect()
}
