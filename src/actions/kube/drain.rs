//! `kube.drain` and `kube.drainable`

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cordon::{is_cordoned, set_cordon};
use super::drain_rules::{self, Consent, Verdict};
use crate::actions::context::{Reader, Writer, require};
use crate::actions::{Action, Query, Reversible};
use crate::cluster::identity::Claim;
use crate::cluster::nodes::{self, pod_path, qualified_name};
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output};
use crate::model::{Value, text};
use crate::transport::kube::Write;

/// Cordons a node and evicts its pods by kubectl's rules, leaving DaemonSet and static pods. It never overrides a disruption budget.
/// The undo uncordons, unless the node was cordoned before. Gives `evicted` and `was_cordoned`.
#[derive(Deserialize, JsonSchema)]
pub struct Drain {
    /// An inventory host, or a Node's name.
    node: String,
    /// Also evict pods that no controller would start again.
    #[serde(default)]
    force: bool,
    /// Also evict pods with emptyDir volumes, whose data is lost.
    #[serde(default)]
    delete_emptydir_data: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Before {
    node: String,
    cordoned: bool,
    pods: Vec<String>,
}

impl Drain {
    /// One pod that may not go keeps them all.
    async fn evictable(&self, cx: &Reader<'_>, node: &str) -> Result<Vec<Pod>> {
        let (pods, daemon_sets) =
            futures::try_join!(cx.cluster.pods_on(node), cx.cluster.list::<DaemonSet>("/apis/apps/v1/daemonsets"))?;
        let daemon_sets: Vec<String> = daemon_sets.iter().map(|set| qualified_name(&set.metadata)).collect();
        let (mut evictable, mut faults) = (Vec::new(), Vec::new());
        for pod in pods {
            match drain_rules::judge(
                &pod,
                &daemon_sets,
                Consent { force: self.force, delete_emptydir_data: self.delete_emptydir_data },
            ) {
                Verdict::Evict => evictable.push(pod),
                Verdict::Leave => {}
                Verdict::Refuse(reason, argument) => faults.push(
                    Fault::new(format!("pod {} on {node} cannot be evicted: {reason}", qualified_name(&pod.metadata)))
                        .hint(format!("move it yourself, or accept that with {argument}=true")),
                ),
            }
        }
        Fault::all(faults).map(|()| evictable)
    }
}

/// A line for each pod that a budget holds back now.
async fn budget_warnings(cx: &Reader<'_>, pods: &[Pod]) -> Result<Vec<String>> {
    let mut budgets: Vec<PodDisruptionBudget> = cx.cluster.list("/apis/policy/v1/poddisruptionbudgets").await?;
    if budgets.is_empty() {
        budgets = cx.cluster.list("/apis/policy/v1beta1/poddisruptionbudgets").await?;
        // In that version an empty selector covers no pod.
        budgets.retain(|budget| budget.spec.as_ref().is_some_and(|spec| spec.selector != Some(Default::default())));
    }
    let pairs = pods.iter().flat_map(|pod| {
        budgets.iter().filter(|budget| drain_rules::holds_back(budget, pod)).map(move |budget| (pod, budget))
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

fn names(pods: &[Pod]) -> Vec<String> {
    pods.iter().map(|pod| qualified_name(&pod.metadata)).collect()
}

/// Before 1.22, the API takes an Eviction only as v1beta1.
async fn eviction_version(cx: &Reader<'_>) -> Result<String> {
    let core = cx.cluster.get::<Value>("/api/v1").await?.unwrap_or_default();
    let eviction = core["resources"].as_array().into_iter().flatten().find(|it| it["name"] == "pods/eviction");
    Ok(format!("policy/{}", eviction.and_then(|it| it["version"].as_str()).unwrap_or("v1")))
}

/// Says whether the eviction was accepted; "not now" is no failure.
async fn evict(cx: &Writer<'_>, pod: &Pod, api_version: &str) -> Result<bool> {
    let metadata = json!({"name": pod.metadata.name, "namespace": pod.metadata.namespace});
    let eviction = json!({"apiVersion": api_version, "kind": "Eviction", "metadata": metadata, "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}}});
    let reply = cx.write(&format!("{}/eviction", pod_path(pod)), Write::Create(&eviction)).await?;
    match reply.status {
        404 | 409 => Ok(true),
        429 => Ok(false),
        403 if reply.body.contains("NamespaceTerminating") => Ok(false),
        _ => reply
            .ok()
            .map(|_| true)
            .map_err(|fault| fault.within(format!("evicting {}", qualified_name(&pod.metadata)))),
    }
}

impl Action for Drain {
    type Memo = Before;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Before>> {
        let node = cx.cluster.existing_node(&self.node).await?;
        let pods = self.evictable(cx, node.name()).await?;
        let before = Before { node: node.name().to_owned(), cordoned: is_cordoned(&node), pods: names(&pods) };
        if before.cordoned && pods.is_empty() {
            return Ok(Finding::Settled(Output::new(format!("{} is drained", before.node)).with("was_cordoned", true)));
        }
        let mut change = Change::new(format!("cordon {} and evict its pods", before.node));
        change.notes.push(if pods.is_empty() {
            "it has none to evict now".to_owned()
        } else {
            format!("now: {}", text::list(&before.pods))
        });
        change.notes.extend(budget_warnings(cx, &pods).await?);
        Ok(Finding::Needed(change, before))
    }

    async fn apply(&self, cx: &Writer<'_>, before: &Before) -> Result<Output> {
        set_cordon(cx, &before.node, true).await?;
        let (doomed, api_version) = futures::try_join!(self.evictable(cx, &before.node), eviction_version(cx))?;
        // The inner result is a failure that waiting cannot mend.
        let round = async || -> Result<Result<()>> {
            let (mut left, node) =
                futures::try_join!(cx.cluster.pods_on(&before.node), cx.cluster.existing_node(&before.node))?;
            left.retain(|pod| doomed.iter().any(|other| other.metadata.uid == pod.metadata.uid));
            let (leaving, staying): (Vec<Pod>, Vec<Pod>) =
                left.into_iter().partition(|pod| pod.metadata.deletion_timestamp.is_some());
            let accepted =
                match futures::future::try_join_all(staying.iter().map(|pod| evict(cx, pod, &api_version))).await {
                    Ok(accepted) => accepted,
                    Err(fault) => return Ok(Err(fault)),
                };
            let held: Vec<Pod> =
                staying.iter().zip(accepted).filter(|(_, accepted)| !accepted).map(|(pod, _)| pod.clone()).collect();
            let hint = "add replicas or relax the budget; pods are never deleted past it";
            Fault::all(budget_warnings(cx, &held).await?.into_iter().map(|warning| Fault::new(warning).hint(hint)))?;
            // A silent kubelet never confirms that its pods have ended.
            let awaited = [staying, if nodes::is_ready(&node).is_some() { leaving } else { Vec::new() }].concat();
            require(awaited.is_empty(), || format!("still on {}: {}", before.node, text::list(&names(&awaited))))
                .map(Ok)
        };
        cx.wait(300, round).await??;
        Ok(Output::new(format!("cordoned {} and evicted {}", before.node, text::count(doomed.len(), "pod")))
            .with("evicted", names(&doomed))
            .with("was_cordoned", before.cordoned))
    }
}

impl Reversible for Drain {
    async fn undo(&self, cx: &Writer<'_>, before: &Before) -> Result<Output> {
        let output = if before.cordoned {
            Output::new(format!("{} stays cordoned, as it was", before.node))
        } else {
            set_cordon(cx, &before.node, false).await?
        };
        let present = names(
            &cx.cluster
                .pods_on(&before.node)
                .await?
                .into_iter()
                .filter(|pod| pod.metadata.deletion_timestamp.is_none())
                .collect::<Vec<_>>(),
        );
        let evicted: Vec<&String> = before.pods.iter().filter(|pod| !present.contains(pod)).collect();
        Ok(output.leaving(
            (!evicted.is_empty())
                .then(|| format!("Evicted from {}, and not brought back: {}", before.node, text::list(&evicted))),
        ))
    }
}

/// Requires that `kube.drain` with the same arguments would not refuse a pod.
#[derive(Deserialize, JsonSchema)]
pub struct Drainable {
    #[serde(flatten)]
    drain: Drain,
    /// Also require that no disruption budget holds a pod back now.
    #[serde(default)]
    within_budgets: bool,
}

impl Query for Drainable {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let pods = self.drain.evictable(cx, cx.cluster.existing_node(&self.drain.node).await?.name()).await?;
        let held = if self.within_budgets { budget_warnings(cx, &pods).await? } else { Vec::new() };
        Fault::all(held.into_iter().map(|warning| Fault::new(warning).hint("add replicas or relax the budget first")))?;
        Ok(Output::new(format!("{} to evict", text::count(pods.len(), "pod"))).with("pods", names(&pods)))
    }
}
