//! Takes a node out of the list of API servers that kubeadm kept in its ConfigMap until 1.22.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::context::{Reader, Writer};
use crate::layout::kubeadm::cluster_status::{KEY, without};
use crate::layout::kubeadm::config_maps::KUBEADM_CONFIG;
use crate::model::fault::Result;
use crate::model::name::NodeName;
use crate::transport::kube::{PatchKind, Write};

/// The ClusterStatus with and without a node.
pub struct Removal {
    pub before: String,
    pub after: String,
    revision: Option<String>,
}

/// `None` if the node is not listed.
pub async fn plan_removal(cx: &Reader<'_>, node: &NodeName) -> Result<Option<Removal>> {
    let map = cx.cluster.get::<ConfigMap>(KUBEADM_CONFIG).await?.unwrap_or_default();
    let before = map.data.unwrap_or_default().remove(KEY).unwrap_or_default();
    let revision = map.metadata.resource_version;
    Ok(without(&before, node).map(|after| Removal { before, after, revision }))
}

pub async fn remove(cx: &Writer<'_>, node: &NodeName) -> Result<()> {
    cx.wait(30, async || {
        let Some(Removal { after, revision, .. }) = plan_removal(cx, node).await? else { return Ok(()) };
        let patch = json!({"metadata": {"resourceVersion": revision}, "data": {KEY: after}});
        cx.write(KUBEADM_CONFIG, Write::Patch(PatchKind::Merge, &patch)).await?.ok().map(drop)
    })
    .await
}
