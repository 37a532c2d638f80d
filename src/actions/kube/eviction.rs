//! The pods that a drain would evict, and the budgets that hold them back.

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
        let (pods, daemon_sets) = futures::try_join!(cx.cluster.pod_summaries_on(node), cx.cluster.daemon_sets())?;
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

/// A budget that allows no eviction of a pod now.
pub struct Hold {
    pub description: String,
    /// Whether its operator may release the pod once the node is cordoned.
    pub may_yield: bool,
}

impl Hold {
    /// For a plan.
    pub fn warning(&self) -> String {
        let outlook = if self.may_yield { "; the drain waits for its operator to release the pod" } else { "" };
        format!("{}{outlook}", self.description)
    }

    pub fn fault(&self) -> Fault {
        Fault::new(&self.description).hint(if self.may_yield {
            "find out from its operator's log why the pod is not released; runbook never overrides a disruption budget"
        } else {
            "add replicas or relax the budget; runbook never overrides a disruption budget"
        })
    }
}

pub async fn holds(cx: &Reader<'_>, pods: &[Pod]) -> Result<Vec<Hold>> {
    if pods.is_empty() {
        return Ok(Vec::new());
    }
    let budgets = cx.cluster.budgets().await?;
    let pairs = pods.iter().flat_map(|pod| {
        budgets.iter().filter(|budget| drain::holds_back(budget, pod)).map(move |budget| (pod, budget))
    });
    let hold = |(pod, budget): (&Pod, &PodDisruptionBudget)| Hold {
        description: format!(
            "the disruption budget {} allows no eviction of {}",
            qualified_name(&budget.metadata),
            qualified_name(&pod.metadata)
        ),
        may_yield: drain::may_yield_to_cordon(budget, pod),
    };
    Ok(pairs.map(hold).collect())
}

pub fn names(pods: &[Pod]) -> Vec<String> {
    pods.iter().map(|pod| qualified_name(&pod.metadata)).collect()
}
