//! `kube.restart_pods`

use k8s_openapi::api::core::v1::Pod;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::actions::Action;
use crate::actions::context::{Reader, Writer, require};
use crate::cluster::identity::Claim;
use crate::cluster::nodes::{self, escape, pod_path};
use crate::model::fault::Result;
use crate::model::text;
use crate::model::work::{Change, Finding, Output};

/// Deletes a DaemonSet's pods all at once, and waits for their successors. Unlike a rollout, a dead node cannot stall this.
#[derive(Deserialize, JsonSchema)]
pub struct RestartPods {
    /// The DaemonSet's namespace.
    namespace: String,
    /// Its name. If there is no such DaemonSet, there is nothing to do.
    daemon_set: String,
    /// The hosts on which a new pod must become ready; all that had one by default.
    wait_on: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct Old {
    path: String,
    uid: Option<String>,
    node: String,
}

impl RestartPods {
    async fn pods(&self, cx: &Reader<'_>) -> Result<Vec<Pod>> {
        let mut pods: Vec<Pod> =
            cx.cluster.list(&format!("/api/v1/namespaces/{}/pods", escape(&self.namespace))).await?;
        pods.retain(|pod| {
            pod.metadata
                .owner_references
                .iter()
                .flatten()
                .any(|owner| owner.kind == "DaemonSet" && owner.name == self.daemon_set)
        });
        Ok(pods)
    }
}

fn node_of(pod: &Pod) -> String {
    pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).unwrap_or_default()
}

fn is_ready(pod: &Pod) -> bool {
    pod.status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten())
        .any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

impl Action for RestartPods {
    type Memo = Vec<Old>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<Old>>> {
        let old: Vec<Old> = self
            .pods(cx)
            .await?
            .iter()
            .map(|pod| Old { path: pod_path(pod), uid: pod.metadata.uid.clone(), node: node_of(pod) })
            .collect();
        Ok(match old.is_empty() {
            true => Finding::settled(format!("{}/{} has no pods", self.namespace, self.daemon_set)),
            false => {
                Finding::Needed(Change::new(format!("restart the pods of {}/{}", self.namespace, self.daemon_set)), old)
            }
        })
    }

    async fn apply(&self, cx: &Writer<'_>, old: &Vec<Old>) -> Result<Output> {
        for pod in old {
            cx.delete(&pod.path, &json!({"preconditions": {"uid": pod.uid}})).await?;
        }
        let all = cx.cluster.nodes().await?;
        let identities = cx.cluster.identities(&self.wait_on.iter().flatten().cloned().collect()).await?;
        let chosen: Vec<&str> = match self.wait_on {
            Some(_) => identities.iter().filter_map(|identity| identity.find(&all).ok()?).map(Claim::name).collect(),
            None => all.iter().filter(|node| nodes::is_ready(node).is_some()).map(Claim::name).collect(),
        };
        cx.wait(180, async || {
            let pods = self.pods(cx).await?;
            let is_renewed = |old: &Old| {
                pods.iter().any(|pod| node_of(pod) == old.node && pod.metadata.uid != old.uid && is_ready(pod))
            };
            let late: Vec<&String> = old
                .iter()
                .filter(|old| chosen.contains(&old.node.as_str()) && !is_renewed(old))
                .map(|old| &old.node)
                .collect();
            require(late.is_empty(), || format!("{} has no new ready pod on {}", self.daemon_set, text::list(&late)))
        })
        .await?;
        Ok(Output::new(format!("restarted {}", text::count(old.len(), "pod"))))
    }
}
