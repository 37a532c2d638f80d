//! A configuration file for kubeadm's commands that would otherwise ask the API, the network or the runtime.

use std::net::IpAddr;

use serde_json::json;

use super::context::Reader;
use crate::formats::address::API_PORT;
use crate::formats::version::{self, Version};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::api_version::KubeadmApiVersion;
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::name::HostName;

/// The cluster's own configuration, or with the API down what a control plane's files tell of it.
pub async fn of_cluster(cx: &Reader<'_>, facts: &HostFacts) -> Value {
    cx.cluster.configuration().await.unwrap_or_else(|_| {
        let tag = facts.api.as_ref().map_or("", |api| version::tag(&api.image));
        json!({
            "apiVersion": Version::find_minor(tag).map_or(KubeadmApiVersion::V1beta4, KubeadmApiVersion::of).api_version(),
            "kind": "ClusterConfiguration",
            "kubernetesVersion": tag.replace('_', "+"),
            "certificatesDir": facts.layout.pki_dir,
        })
    })
}

/// The file's text for one host.
pub async fn for_host(cx: &Reader<'_>, host: &HostName, cluster: &Value) -> Result<String> {
    Ok(at(&*cx.cluster.facts(host).await?, None, cluster))
}

/// The same, with `new_address` in place of the one that its API server advertises.
pub fn at(facts: &HostFacts, new_address: Option<IpAddr>, cluster: &Value) -> String {
    // A worker has no such address, and nothing that runs there uses it.
    let address = facts.api.as_ref().map_or("192.0.2.1", |api| &api.address.host);
    let address = new_address.map_or(address.to_owned(), |it| it.to_string());
    let socket = facts.layout.runtime.socket().map(|socket| format!("unix://{socket}"));
    let port = facts.api.as_ref().map_or(API_PORT, |api| api.address.port);
    let own = json!({
        "apiVersion": cluster["apiVersion"],
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address, "bindPort": port},
        "nodeRegistration": {"criSocket": socket, "name": facts.kubelet_name()},
    });
    format!("---\n{own}\n---\n{cluster}\n")
}
