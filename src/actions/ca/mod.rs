//! The steps of rotate-ca.

pub mod dependents;
pub mod distributed;
pub mod generate;
pub mod publish;
pub mod refresh_pods;
pub mod rotatable;
pub mod rotate;
pub mod withdraw;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use serde_json::json;

use crate::decide::host_change::Files;
use crate::formats::kubeconfig::Kubeconfig;
use crate::formats::{certificate, objects, repoint};
use crate::layout::kubeadm::certificates::{Authority, ROTATION_DIR};
use crate::layout::kubeadm::config_maps::{CLUSTER_INFO, EXTENSION_AUTHENTICATION};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::{Value, text};
use crate::operations::archive::read_texts;
use crate::operations::context::{Reader, require};
use crate::operations::object_edit::Edit;

const ROOT_CAS: &str = "/api/v1/configmaps?fieldSelector=metadata.name%3Dkube-root-ca.crt";

/// The new CAs and keys on that host, by their names in the PKI directory. It is empty if there are none.
async fn staged(cx: &Reader<'_>, issuer: &HostName) -> Result<Files> {
    let directory = format!("{}/{ROTATION_DIR}", cx.cluster.facts(issuer).await?.layout.pki_dir);
    let files = read_texts(cx, issuer, std::slice::from_ref(&directory)).await?;
    let named =
        |(path, text): (String, String)| Some((path.strip_prefix(&directory)?.strip_prefix('/')?.to_owned(), text));
    Ok(files.into_iter().filter_map(named).collect())
}

/// `None` in a plan, which is made before there are any.
async fn new_files(cx: &Reader<'_>, issuer: &HostName) -> Result<Option<Files>> {
    match staged(cx, issuer).await? {
        _ if cx.cluster.run_started.get().is_none() => Ok(None),
        files if files.contains_key("ca.crt") => Ok(Some(files)),
        _ => Err(Fault::new(format!("{issuer} no longer has the new CAs"))
            .hint("run `runbook abandon`, and then rotate-ca again")),
    }
}

/// The edits that give each CA bundle in the cluster's ConfigMaps the text that `wanted` makes of it.
async fn edit_bundles(cx: &Reader<'_>, wanted: impl Fn(Authority, &str) -> String) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for (path, key, authority) in [
        (CLUSTER_INFO, "kubeconfig", Authority::Cluster),
        (EXTENSION_AUTHENTICATION, "client-ca-file", Authority::Cluster),
        (EXTENSION_AUTHENTICATION, "requestheader-client-ca-file", Authority::FrontProxy),
    ] {
        let map = cx.cluster.get::<Value>(path).await?.unwrap_or_default();
        let Some(before) = map["data"][key].as_str() else { continue };
        let own = if path == CLUSTER_INFO { Kubeconfig::parse(before).ca() } else { before.to_owned() };
        let bundle = wanted(authority, &own);
        if certificate::block_hashes(&bundle) != certificate::block_hashes(&own) {
            let after = if path == CLUSTER_INFO { repoint::with_ca(before, &bundle)? } else { bundle };
            edits.push(Edit::new(path, Some(json!({"data": {key: before}})), Some(json!({"data": {key: after}}))));
        }
    }
    Ok(edits)
}

/// Waits until the controller-manager has given each namespace's kube-root-ca.crt CAs whose pins are as wanted.
async fn await_root_cas(cx: &Reader<'_>, otherwise: &str, is_wanted: impl Fn(&[String]) -> bool) -> Result<()> {
    cx.wait(180, async || {
        let (mut maps, mut deleted) = futures::try_join!(
            cx.cluster.list::<ConfigMap>(ROOT_CAS),
            cx.cluster.list::<Namespace>("/api/v1/namespaces")
        )?;
        maps.retain(|map| {
            !map.data.iter().flat_map(|it| it.values()).any(|pem| is_wanted(&certificate::key_pins(pem)))
        });
        // Nothing is written in a namespace that is being deleted.
        deleted.retain(|namespace| namespace.metadata.deletion_timestamp.is_some());
        let mut late: Vec<&str> = maps.iter().map(|map| objects::namespace(&map.metadata)).collect();
        late.retain(|name| deleted.iter().all(|namespace| objects::name(&namespace.metadata) != *name));
        require(late.is_empty(), || format!("kube-root-ca.crt {otherwise} in {}", text::list(&late)))
            .map_err(|fault| fault.hint("read the log of kube-controller-manager, which writes it"))
    })
    .await
}
