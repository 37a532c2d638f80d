//! The versions that run now.

use k8s_openapi::api::core::v1::Node;

use crate::decide::node::identity::MatchesHost;
use crate::decide::version_skew::Running;
use crate::formats::nodes;
use crate::formats::version::{self, Version};
use crate::model::fault::{Fault, Result};
use crate::operations::context::{Reader, require};

fn known(what: &str, text: &str) -> Result<Version> {
    Version::find(text).ok_or_else(|| {
        Fault::new(format!("{what} is `{text}`, which is not a version")).hint("upgrade this cluster by hand")
    })
}

pub async fn running(cx: &Reader<'_>) -> Result<(Running, Vec<Node>)> {
    let (membership, nodes) = futures::try_join!(cx.cluster.membership(), cx.cluster.nodes())?;
    let mut running = Running::default();
    for host in &membership.api_hosts {
        cx.cluster.forget(host).await;
        let facts = cx.cluster.facts(host).await?;
        require(facts.layout.is_kubespray() || facts.layout.topology.is_stacked(), || {
            format!("{host} uses an external etcd")
        })
        .map_err(|fault| fault.hint("upgrade this cluster by hand"))?;
        require(!facts.layout.is_kubespray(), || {
            format!("{host} is managed by Kubespray, which would undo an upgrade")
        })
        .map_err(|fault| fault.hint("use Kubespray's upgrade-cluster.yml"))?;
        let tag = facts.api.as_ref().map_or("", |api| version::tag(&api.image));
        running.api_servers.insert(host.clone(), known(&format!("the API server's tag on {host}"), tag)?);
    }
    for node in &nodes {
        let version = nodes::info(node).kubelet_version;
        running.kubelets.insert(nodes::name_of(node), known(&format!("the kubelet of {}", node.name()), &version)?);
    }
    Ok((running, nodes))
}
