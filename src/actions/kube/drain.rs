//! `kube.drain`

use k8s_openapi::api::core::v1::{Node, Pod};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::eviction::{Eviction, Hold, holds, names};
use crate::actions::{Action, Reversible, Scope};
use crate::formats::nodes::{self, is_cordoned};
use crate::formats::objects::qualified_name;
use crate::formats::pods::pod_path;
use crate::model::fault::{Fault, Result};
use crate::model::impact::{Evictions, Impact};
use crate::model::name::NodeName;
use crate::model::work::{Change, Effect};
use crate::model::{Value, text};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::cordon::set_cordon;
use crate::operations::output::{Finding, Output};
use crate::transport::kube::Write;

/// Cordons a node and evicts its pods by kubectl's rules, leaving DaemonSet and static pods. It never overrides a
/// disruption budget. The undo uncordons, unless the node was cordoned before.
#[derive(Deserialize, JsonSchema)]
pub struct Drain {
    #[serde(flatten)]
    eviction: Eviction,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The evicted pods, as `namespace/name`.
    evicted: Vec<String>,
    /// Whether the node was cordoned before.
    was_cordoned: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Before {
    node: NodeName,
    cordoned: bool,
    pods: Vec<String>,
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
    let eviction = json!({
        "apiVersion": api_version,
        "kind": "Eviction",
        "metadata": metadata,
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
    });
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
    const NAME: &str = "kube.drain";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::EvictsPods(None);
    type Outputs = Outputs;
    type Memo = Before;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Before, Outputs>> {
        let node = cx.cluster.existing_node(&self.eviction.node).await?;
        let pods = self.eviction.evictable(cx, &nodes::name_of(&node)).await?;
        let before = Before { node: nodes::name_of(&node), cordoned: is_cordoned(&node), pods: names(&pods) };
        if before.cordoned && pods.is_empty() {
            return Ok(Finding::Settled(
                Output::new(format!("{} is drained", before.node))
                    .with(Outputs { evicted: Vec::new(), was_cordoned: true }),
            ));
        }
        let mut change = Change::new(format!("cordon {} and evict its pods", before.node));
        change.impact = Some(Impact::EvictsPods(Some(Evictions { node: before.node.to_string(), pods: pods.len() })));
        if !pods.is_empty() {
            change.notes.push(format!("pods to evict now: {}", text::list(&before.pods)));
        }
        change.notes.extend(holds(cx, &pods).await?.iter().map(Hold::warning));
        Ok(Finding::Needed(change, before))
    }

    async fn apply(&self, cx: &Writer<'_>, before: &Before) -> Result<Output<Outputs>> {
        set_cordon(cx, &before.node, true).await?;
        let (to_evict, api_version) =
            futures::try_join!(self.eviction.evictable(cx, &before.node), eviction_version(cx))?;
        let node_path = nodes::node_path(&before.node);
        // The inner result is a failure that waiting cannot mend.
        let round = async || -> Result<Result<()>> {
            let (mut left, node) =
                futures::try_join!(cx.cluster.pods_on(&before.node), cx.cluster.get::<Node>(&node_path))?;
            left.retain(|pod| to_evict.iter().any(|other| other.metadata.uid == pod.metadata.uid));
            let (leaving, staying): (Vec<Pod>, Vec<Pod>) =
                left.into_iter().partition(|pod| pod.metadata.deletion_timestamp.is_some());
            let accepted =
                match futures::future::try_join_all(staying.iter().map(|pod| evict(cx, pod, &api_version))).await {
                    Ok(accepted) => accepted,
                    Err(fault) => return Ok(Err(fault)),
                };
            let held: Vec<Pod> =
                staying.iter().zip(accepted).filter(|(_, accepted)| !accepted).map(|(pod, _)| pod.clone()).collect();
            Fault::all(holds(cx, &held).await?.iter().map(Hold::fault))?;
            // A silent kubelet never confirms that its pods have ended.
            let is_reporting = node.as_ref().and_then(nodes::is_ready).is_some();
            let awaited = [staying, if is_reporting { leaving } else { Vec::new() }].concat();
            require(awaited.is_empty(), || format!("still on {}: {}", before.node, text::list(&names(&awaited))))
                .map(Ok)
        };
        cx.wait(300, round).await??;
        Ok(Output::new(format!("cordoned {} and evicted {}", before.node, text::count(to_evict.len(), "pod")))
            .with(Outputs { evicted: names(&to_evict), was_cordoned: before.cordoned }))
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
        Ok(output.leaving((!evicted.is_empty()).then(|| {
            format!(
                "These pods were evicted from {}, and a rollback does not move them back: {}. Check that they \
                 run elsewhere:\n  kubectl get pods -A -o wide",
                before.node,
                text::list(&evicted)
            )
        })))
    }
}
