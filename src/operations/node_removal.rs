//! Deletes a Node with its pods, its Leases and its entry in kubeadm's ClusterStatus.

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::json;

use super::cluster_status;
use super::context::Writer;
use crate::formats::leases::{NODE_LEASES, SYSTEM_LEASES};
use crate::formats::nodes::node_path;
use crate::formats::objects::{self, escape};
use crate::formats::pods::pod_path;
use crate::model::fault::Result;
use crate::model::name::NodeName;

pub async fn remove_node(cx: &Writer<'_>, name: &NodeName) -> Result<()> {
    let at_once = json!({"gracePeriodSeconds": 0});
    // The Node goes after this, as a second look finds nothing to do without it.
    cluster_status::remove(cx, name).await?;
    cx.delete(&node_path(name), &at_once).await?;
    Ok(())
}

/// Its pods and its Leases. Left to the garbage collector, they would pass to a node that is rebuilt under the same name.
pub async fn remove_remains(cx: &Writer<'_>, name: &NodeName) -> Result<()> {
    let at_once = json!({"gracePeriodSeconds": 0});
    let mut remains: Vec<String> = cx.cluster.pods_on(name).await?.iter().map(pod_path).collect();
    remains.push(format!("{NODE_LEASES}/{}", escape(name)));
    let identities: Vec<Lease> = cx
        .cluster
        .list(&format!("{SYSTEM_LEASES}?labelSelector={}", escape(&format!("kubernetes.io/hostname={name}"))))
        .await?;
    remains.extend(identities.iter().map(|lease| format!("{SYSTEM_LEASES}/{}", objects::name(&lease.metadata))));
    futures::future::try_join_all(remains.iter().map(|path| cx.delete(path, &at_once))).await?;
    Ok(())
}
