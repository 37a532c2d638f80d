//! A DaemonSet's pods, and the wait for their successors.

use k8s_openapi::api::core::v1::Pod;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::context::{Reader, Writer, require};
use crate::formats::objects::escape;
use crate::formats::pods::pod_path;
use crate::model::fault::Result;
use crate::model::name::NodeName;
use crate::model::text;

pub struct DaemonSet<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

/// One of its pods at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DaemonPod {
    path: String,
    uid: Option<String>,
    pub node: NodeName,
    /// They change when a container starts again in the same pod.
    #[serde(default)]
    containers: Vec<String>,
    #[serde(default)]
    pub is_ready: bool,
    #[serde(skip)]
    pub created: Option<jiff::Timestamp>,
}

impl DaemonPod {
    fn of(pod: &Pod) -> Self {
        let containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        Self {
            path: pod_path(pod),
            uid: pod.metadata.uid.clone(),
            node: pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref().map(NodeName::new)).unwrap_or_default(),
            containers: containers.filter_map(|container| container.container_id.clone()).collect(),
            created: pod.metadata.creation_timestamp.as_ref().map(|time| time.0),
            is_ready: pod.metadata.deletion_timestamp.is_none()
                && conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
        }
    }

    /// Whether it, or a container in it, has started since these were seen.
    pub fn is_newer_than(&self, earlier: &[Self]) -> bool {
        !earlier.iter().any(|pod| pod.uid == self.uid && pod.containers == self.containers)
    }

    pub async fn delete(&self, cx: &Writer<'_>) -> Result<()> {
        cx.delete(&self.path, &json!({"preconditions": {"uid": self.uid}})).await
    }
}

impl DaemonSet<'_> {
    pub async fn pods(&self, cx: &Reader<'_>) -> Result<Vec<DaemonPod>> {
        let is_ours = |pod: &Pod| {
            let mut owners = pod.metadata.owner_references.iter().flatten();
            owners.any(|owner| owner.kind == "DaemonSet" && owner.name == self.name)
        };
        let mut pods = Vec::new();
        let keep = |pod: Pod| pods.extend(is_ours(&pod).then(|| DaemonPod::of(&pod)));
        cx.cluster.for_each(&format!("/api/v1/namespaces/{}/pods", escape(self.namespace)), keep).await?;
        Ok(pods)
    }

    /// Requires a ready pod on each of these nodes that is none of `deleted`.
    pub async fn require_ready(&self, cx: &Reader<'_>, nodes: &[&NodeName], deleted: &[DaemonPod]) -> Result<()> {
        let mut pods = self.pods(cx).await?;
        pods.retain(|pod| pod.is_ready && deleted.iter().all(|old| old.uid != pod.uid));
        let late: Vec<_> = nodes.iter().filter(|node| pods.iter().all(|pod| pod.node != ***node)).collect();
        require(late.is_empty(), || format!("{} has no new ready pod on {}", self.name, text::list(&late)))
    }
}
