//! `rebuild.nodes`

use k8s_openapi::api::core::v1::Node;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::decide::rebuild::nodes::new_node;
use crate::formats::nodes::{self, name_of, node_path};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::{HostName, NodeName};
use crate::model::work::{Change, Effect};
use crate::model::{Value, text};
use crate::operations::context::{Reader, Writer};
use crate::operations::node_removal;
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

/// Deletes the old control-plane Nodes from the restored data, with their pods. The new hosts get Nodes with the old
/// ones' role labels and taints, before anything can be scheduled on them.
#[derive(Deserialize, JsonSchema)]
pub struct ReplaceNodes {
    /// The new control-plane hosts.
    new: Vec<HostName>,
    /// The other nodes, whose Nodes stay whatever their labels.
    #[serde(default)]
    workers: Vec<HostName>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Replacement {
    delete: Vec<NodeName>,
    create: Vec<Value>,
}

impl Action for ReplaceNodes {
    const NAME: &str = "rebuild.nodes";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = Replacement;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Replacement>> {
        let all = cx.cluster.nodes().await?;
        let mut old: Vec<&Node> = all.iter().filter(|node| nodes::is_control_plane(node)).collect();
        for worker in &self.workers {
            let identity = cx.cluster.identity(worker).await?;
            old.retain(|node| !identity.names.contains(name_of(node).as_str()));
        }
        let mut delete: Vec<NodeName> = old.iter().map(|node| name_of(node)).collect();
        let mut create = Vec::new();
        for host in &self.new {
            let facts = cx.cluster.facts(host).await?;
            let name = NodeName::new(facts.kubelet_name().unwrap_or(facts.hostname.clone()));
            // A Node of the same name stays, with its labels and its pod subnet, unless it names the dead machine.
            let provider_id = facts.kubelet_flags.get("provider-id");
            let fits = |node: &&Node| {
                node.spec.as_ref().and_then(|spec| spec.provider_id.as_deref()).is_none_or(|id| Some(id) == provider_id)
            };
            if old.iter().copied().filter(fits).any(|node| name_of(node) == name) {
                delete.retain(|old| *old != name);
            } else {
                create.push(new_node(&name, &old, &facts.kubelet_flags));
            }
        }
        if delete.is_empty() && create.is_empty() {
            return Ok(Finding::settled("the new hosts take over the old Nodes"));
        }
        let summary =
            format!("delete the Nodes {}, and create {}", text::list(&delete), text::count(create.len(), "new one"));
        Ok(Finding::Needed(Change::new(summary), Replacement { delete, create }))
    }

    async fn apply(&self, cx: &Writer<'_>, replacement: &Replacement) -> Result<Output> {
        for name in &replacement.delete {
            node_removal::remove_node(cx, name).await?;
            // A webhook may refuse this until the pod network is back. The garbage collector then deletes them.
            let _ = node_removal::remove_remains(cx, name).await;
        }
        for node in &replacement.create {
            let reply = cx.write("/api/v1/nodes", Write::Create(node)).await?;
            // The first host's kubelet may have been faster.
            if reply.status == 409 {
                let path = node_path(&NodeName::new(node["metadata"]["name"].as_str().unwrap_or_default()));
                cx.write(&path, Write::Patch(PatchKind::Merge, node)).await?.ok()?;
            } else {
                reply.ok()?;
            }
        }

        Ok(Output::new(format!(
            "created {}, and deleted {}",
            text::count(replacement.create.len(), "Node"),
            replacement.delete.len()
        )))
    }
}
