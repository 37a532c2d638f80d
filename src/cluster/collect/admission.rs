//! Tries dry-run writes, and reads the admission webhooks and their Services.

use futures::future::{join_all, try_join_all};
use serde_json::json;

use crate::cluster::Cluster;
use crate::decide::health::admission::{Admission, Backend, FailedWrite, Object, Webhook};
use crate::formats::leases::NODE_LEASES;
use crate::formats::objects::escape;
use crate::model::Value;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::transport::kube::{PatchKind, Reply, Write};

pub const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

/// A mutating webhook may count on labels and annotations being there.
pub fn test_object() -> Value {
    let marks = json!({"runbook/dry-run": "true"});
    json!({"metadata": {"generateName": "runbook-dry-run-", "labels": marks, "annotations": marks}})
}

/// A policy or RBAC may well refuse the object, with any code. That shows that admission works.
pub fn has_failed(reply: &Reply) -> bool {
    reply.status >= 500 && !reply.message().contains("denied the request")
}

pub async fn read(cluster: &Cluster) -> Result<Admission> {
    let all = [&Object::OF_A_JOIN[..], &[Object::UserPod]].concat();
    let (webhooks, failed_writes) = futures::try_join!(all_webhooks(cluster), failed_writes(cluster, &all))?;
    Ok(Admission { webhooks, failed_writes })
}

/// Reads the webhooks only if one of these writes fails.
pub async fn read_for(cluster: &Cluster, objects: &[Object]) -> Result<Admission> {
    let failed_writes = failed_writes(cluster, objects).await?;
    let webhooks = if failed_writes.is_empty() { Vec::new() } else { all_webhooks(cluster).await? };
    Ok(Admission { webhooks, failed_writes })
}

async fn all_webhooks(cluster: &Cluster) -> Result<Vec<Webhook>> {
    let kinds = ["mutatingwebhookconfiguration", "validatingwebhookconfiguration"];
    Ok(try_join_all(kinds.map(|kind| webhooks(cluster, kind))).await?.concat())
}

async fn failed_writes(cluster: &Cluster, objects: &[Object]) -> Result<Vec<FailedWrite>> {
    let object = test_object();
    let mut pod = test_object();
    pod["spec"] = json!({"containers": [{"name": "test", "image": "pause"}]});
    let note = json!({"metadata": {"annotations": {"runbook/dry-run": "true"}}});
    let nodes = cluster.get::<Value>("/api/v1/nodes?limit=1").await?.unwrap_or_default();
    let node = nodes["items"][0]["metadata"]["name"].as_str().map(|name| format!("/api/v1/nodes/{}", escape(name)));
    let mut writes = vec![
        (Object::ConfigMap, CONFIG_MAPS, Write::Create(&object)),
        (Object::Secret, "/api/v1/namespaces/kube-system/secrets", Write::Create(&object)),
        (Object::Pod, "/api/v1/namespaces/kube-system/pods", Write::Create(&pod)),
        (Object::Lease, NODE_LEASES, Write::Create(&object)),
        (Object::UserPod, "/api/v1/namespaces/default/pods", Write::Create(&pod)),
    ];
    writes.extend(node.as_deref().map(|path| (Object::Node, path, Write::Patch(PatchKind::Merge, &note))));
    writes.retain(|(object, ..)| objects.contains(object));
    let server = cluster.api().await?;
    let replies = join_all(writes.iter().map(|(_, path, write)| server.dry_run(path, *write))).await;
    let mut failed = Vec::new();
    for ((object, ..), reply) in writes.into_iter().zip(replies) {
        let message = match reply {
            Ok(reply) if !has_failed(&reply) => continue,
            Ok(reply) => reply.message(),
            Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
            Err(fault) => fault.message,
        };
        failed.push(FailedWrite { object, message });
    }
    Ok(failed)
}

async fn webhooks(cluster: &Cluster, kind: &'static str) -> Result<Vec<Webhook>> {
    let configurations: Vec<Value> = cluster.list(&format!("/apis/admissionregistration.k8s.io/v1/{kind}s")).await?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let all = configurations
        .iter()
        .flat_map(|it| it["webhooks"].as_array().into_iter().flatten().map(move |hook| (it, hook)));
    let read = async |(configuration, webhook): (&Value, &Value)| {
        let backend = backend(cluster, &webhook["clientConfig"]["service"]).await?;
        let configuration = text(&configuration["metadata"]["name"]);
        Ok::<_, Fault>(Webhook { kind, configuration, name: text(&webhook["name"]), backend })
    };
    try_join_all(all.filter(|(_, webhook)| webhook["failurePolicy"] != "Ignore").map(read)).await
}

async fn backend(cluster: &Cluster, reference: &Value) -> Result<Backend> {
    let (Some(namespace), Some(name)) = (reference["namespace"].as_str(), reference["name"].as_str()) else {
        return Ok(Backend::Present);
    };
    let read = async |resource: &str| {
        cluster.get::<Value>(&format!("/api/v1/namespaces/{}/{resource}/{}", escape(namespace), escape(name))).await
    };
    let Some(service) = read("services").await? else { return Ok(Backend::NoService(format!("{namespace}/{name}"))) };
    // Without a selector, its addresses come from elsewhere.
    if service["spec"]["selector"].is_null() {
        return Ok(Backend::Present);
    }
    let endpoints = read("endpoints").await?.unwrap_or_default();
    let is_ready =
        endpoints["subsets"].as_array().into_iter().flatten().any(|subset| subset["addresses"][0].is_object());
    Ok(if is_ready { Backend::Present } else { Backend::NoReadyPod(format!("{namespace}/{name}")) })
}
