//! `kube.remove_node`

use k8s_openapi::api::core::v1::Node;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::liveness::{self, LivenessEvidence};
use crate::formats::nodes;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::{HostName, NodeName};
use crate::model::text;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::liveness::lease_renews;
use crate::operations::output::{Finding, Output};
use crate::operations::{cluster_status, node_removal};

/// Deletes a Node with its pods, its Leases and its entry in kubeadm's ClusterStatus, at once.
/// Its kubelet must be stopped or its host off.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveNode {
    /// An inventory host, or a Node's name.
    node: String,
    /// Hosts that you confirm are off. Required for an unreachable one with StatefulSet pods or volumes.
    #[serde(default)]
    fenced: Vec<HostName>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Removal {
    name: NodeName,
    /// Labels and taints that people gave it, which a join does not bring back.
    markings: Vec<String>,
}

fn markings(node: &Node) -> Vec<String> {
    let automatic = [
        "kubernetes.io/",
        "beta.kubernetes.io/",
        "node.kubernetes.io/",
        "node-role.kubernetes.io/control-plane",
        "node-role.kubernetes.io/master",
    ];
    let labels = node.metadata.labels.iter().flatten().map(|(key, value)| format!("{key}={value}"));
    let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let taints =
        taints.map(|taint| format!("{}={}:{}", taint.key, taint.value.as_deref().unwrap_or_default(), taint.effect));
    labels.chain(taints).filter(|marking| !automatic.iter().any(|start| marking.starts_with(start))).collect()
}

impl Action for RemoveNode {
    const NAME: &str = "kube.remove_node";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::DeletesPods;
    type Outputs = ();
    type Memo = Removal;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Removal>> {
        let Some(node) = cx.cluster.node(&self.node).await? else {
            return Ok(Finding::settled(format!("{} has no Node", self.node)));
        };
        // A run can be resumed long after its preconditions were checked.
        let host = HostName::new(&self.node);
        if cx.cluster.facts(&host).await.is_err_and(|fault| fault.kind == FaultKind::Unreachable) {
            let stateful = liveness::stateful_workloads(&node, &cx.cluster.pods_on(&nodes::name_of(&node)).await?);
            let seen = LivenessEvidence {
                stateful,
                lease_renews: lease_renews(cx, Some(node.name())).await?,
                ..LivenessEvidence::default()
            };
            Fault::all(liveness::objections(&host, &seen, self.fenced.contains(&host)))?;
        }
        let mut change = Change::new(format!("delete the Node {}, its pods and its Leases", node.name()));
        if let Some(removal) = cluster_status::plan_removal(cx, &nodes::name_of(&node)).await? {
            change.diffs.push(Diff::new(
                "ConfigMap kube-system/kubeadm-config, ClusterStatus",
                &removal.before,
                &removal.after,
            ));
        }
        Ok(Finding::Needed(change, Removal { name: nodes::name_of(&node), markings: markings(&node) }))
    }

    async fn apply(&self, cx: &Writer<'_>, removal: &Removal) -> Result<Output> {
        let name = &removal.name;
        node_removal::remove_node(cx, name).await?;
        node_removal::remove_remains(cx, name).await?;
        let follow_up = format!(
            "If you replace {name}, give the new node whichever of these labels and taints still apply: {}",
            text::list_some(&removal.markings, 50)
        );
        Ok(Output::new(format!("deleted the Node {name}")).leaving((!removal.markings.is_empty()).then_some(follow_up)))
    }
}
