//! `kubeadm.repoint_cluster`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::outdated::Outdated;
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::{dns, endpoints};
use crate::decide::endpoint::kube_proxy::{self, KUBECONFIG_KEY};
use crate::decide::node::identity::MatchesHost;
use crate::formats::address::{Address, Reach};
use crate::formats::nodes;
use crate::formats::repoint::{self, Redirect};
use crate::formats::server_lists::ServerListChange;
use crate::layout::kubeadm::config_maps::{CLUSTER_INFO, KUBE_PROXY, KUBEADM_CONFIG};
use crate::layout::kubespray::member_names::Names;
use crate::model::fault::{FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::NodeName;
use crate::model::work::{Change, Diff, Effect};
use crate::model::{Value, text};
use crate::operations::context::{Reader, Writer};
use crate::operations::daemon_pods::{DaemonPod, DaemonSet};
use crate::operations::join::server_urls::NewServerUrls;
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};

const PROXY: DaemonSet<'static> = DaemonSet { namespace: "kube-system", name: "kube-proxy" };

/// Updates the endpoint in the ConfigMaps cluster-info, kubeadm-config and kube-proxy, the CA in cluster-info, and
/// kubeadm-config's external etcd list. The undo restarts kube-proxy pods that started since.
#[derive(Deserialize, JsonSchema)]
pub struct RepointCluster {
    /// The endpoint to use.
    to: String,
    /// The hosts, or `host:port` pairs, to replace.
    from: Vec<String>,
    /// The names of the etcd members to add to that list, by host.
    #[serde(default)]
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    members: Names,
    /// The ConfigMaps come from a snapshot, so also replace the servers that have left the cluster since.
    #[serde(default)]
    restored: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Whether kube-proxy's pods need a restart.
    kube_proxy: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Rewrite {
    #[serde(flatten)]
    edit: Edit,
    /// For kube-proxy's ConfigMap: the pods that had read it as it was.
    #[serde(default)]
    readers: Vec<DaemonPod>,
}

impl Action for RepointCluster {
    const NAME: &str = "kubeadm.repoint_cluster";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = Outputs;
    type Memo = Vec<Rewrite>;

    fn impact(&self) -> Impact {
        Address::parse(&self.to).map_or(Impact::Unknown, |to| Impact::SetsEndpoint(to.to_string()))
    }

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<Rewrite>, Outputs>> {
        let to = Address::parse(&self.to)?;
        let (donor, facts) = cx.cluster.donor(&[]).await?;
        let mut change = Change::new(format!("update the cluster's ConfigMaps, with the endpoint {to}"));
        let mut edits = Vec::new();
        let urls = NewServerUrls::of(cx, &self.members, &[]).await?;
        let outdated = if self.restored { Outdated::find(cx).await? } else { Outdated::default() };
        let stale = [self.from.clone(), outdated.servers].concat();
        let added = [urls.client_urls, outdated.client_urls].concat();
        let list_change = ServerListChange { drop: &stale, add: &added };
        for (path, key) in
            [(CLUSTER_INFO, "kubeconfig"), (KUBEADM_CONFIG, "ClusterConfiguration"), (KUBE_PROXY, KUBECONFIG_KEY)]
        {
            let map = cx.cluster.get::<Value>(path).await?.unwrap_or_default();
            let Some(before) = map["data"][key].as_str() else { continue };
            let from = dns::with_aliases(&*cx.cluster.fleet.host(&donor)?, &stale, [before]).await?;
            let redirect = Redirect { to: &to, from: &from };
            let edited = match path {
                CLUSTER_INFO => redirect.cluster_info(before, &facts.ca),
                KUBEADM_CONFIG => {
                    redirect.cluster_configuration(before).and_then(|text| list_change.external_endpoints(&text))
                }
                _ => redirect.kubeconfig(before),
            };
            let name = |field: &str| map["metadata"][field].as_str().unwrap_or_default();
            let target = format!("ConfigMap {}/{}, {key}", name("namespace"), name("name"));
            let after = edited.map_err(|fault| {
                fault
                    .within(&target)
                    .hint("write it as block YAML, without `{}` or `[]`, with `kubectl edit configmap`")
            })?;
            if after != before {
                change.diffs.push(Diff::new(target, before, &after));
                edits.push(Rewrite {
                    edit: Edit::new(path, Some(json!({"data": {key: before}})), Some(json!({"data": {key: after}}))),
                    readers: if path == KUBE_PROXY { PROXY.pods(cx).await? } else { Vec::new() },
                });
            }
        }
        Ok(if edits.is_empty() {
            Finding::Settled(
                Output::new("the cluster's ConfigMaps are up to date")
                    .with(Outputs { kube_proxy: has_outdated_proxy(cx).await? })
                    .leaving(outdated.follow_ups),
            )
        } else {
            Finding::Needed(change, edits)
        })
    }

    async fn apply(&self, cx: &Writer<'_>, edits: &Vec<Rewrite>) -> Result<Output<Outputs>> {
        for rewrite in edits {
            rewrite.edit.make(cx).await?;
        }
        let needs_restart =
            edits.iter().any(|rewrite| rewrite.edit.path == KUBE_PROXY) || has_outdated_proxy(cx).await?;
        let follow_ups = if self.restored { Outdated::find(cx).await?.follow_ups } else { Vec::new() };
        Ok(Output::new(format!("edited {}; the endpoint is {}", names(edits), self.to))
            .with(Outputs { kube_proxy: needs_restart })
            .leaving(follow_ups))
    }
}

impl Reversible for RepointCluster {
    async fn undo(&self, cx: &Writer<'_>, edits: &Vec<Rewrite>) -> Result<Output> {
        for rewrite in edits {
            rewrite.edit.take_back(cx).await?;
        }
        let restored = Output::new(format!("restored {}", names(edits)));
        match edits.iter().find(|rewrite| rewrite.edit.path == KUBE_PROXY) {
            Some(rewrite) => self.restart_proxies(cx, &rewrite.readers, restored).await,
            None => Ok(restored),
        }
    }
}

impl RepointCluster {
    /// kube-proxy reads its kubeconfig only when it starts, so the pods that have started since have the new endpoint.
    async fn restart_proxies(&self, cx: &Writer<'_>, before: &[DaemonPod], restored: Output) -> Result<Output> {
        let now = PROXY.pods(cx).await?;
        let newer: Vec<DaemonPod> = now.iter().filter(|pod| pod.is_newer_than(before)).cloned().collect();
        let was_ready = |node: &NodeName| before.iter().any(|pod| pod.node == *node && pod.is_ready);
        let is_ready = |node: &NodeName| now.iter().any(|pod| pod.node == *node && pod.is_ready);
        // A pod that the run deleted may have no successor yet.
        let interrupted = before.iter().map(|pod| &pod.node).filter(|node| was_ready(node) && !is_ready(node));
        let restarted = newer.iter().map(|pod| &pod.node).filter(|node| was_ready(node) || is_ready(node));
        let awaited: BTreeSet<&NodeName> = interrupted.chain(restarted).collect();
        if newer.is_empty() && awaited.is_empty() {
            return Ok(restored);
        }
        if let Some(old) = silent_server(cx).await? {
            let summary = format!("{}; kube-proxy was not restarted, as {old} does not answer", restored.summary());
            let follow_up = format!(
                "kube-proxy still uses {}. Once {old} answers, run:\n  \
                 kubectl -n kube-system rollout restart ds/kube-proxy",
                self.to
            );
            return Ok(Output::new(summary).leaving([follow_up]));
        }
        for pod in &newer {
            pod.delete(cx).await?;
        }
        let are_ready = cx.wait(180, async || {
            let nodes = cx.cluster.nodes().await?;
            let reports =
                |name: &&NodeName| nodes.iter().any(|node| **name == node.name() && nodes::is_ready(node).is_some());
            PROXY.require_ready(cx, &awaited.iter().copied().filter(reports).collect::<Vec<_>>(), &newer).await
        });
        let hint =
            "read `kubectl -n kube-system describe pod -l k8s-app=kube-proxy`, fix the cause, and roll back again";
        are_ready.await.map_err(|fault| fault.hint(hint))?;
        Ok(Output::new(format!("{}; restarted {} of kube-proxy", restored.summary(), text::count(newer.len(), "pod"))))
    }
}

async fn has_outdated_proxy(cx: &Reader<'_>) -> Result<bool> {
    let (config_map, pods) = futures::try_join!(cx.cluster.get::<Value>(KUBE_PROXY), PROXY.pods(cx))?;
    let created: Vec<_> = pods.iter().filter(|pod| pod.is_ready).filter_map(|pod| pod.created).collect();
    Ok(kube_proxy::has_outdated_pod(&config_map.unwrap_or_default(), &created))
}

/// The server in kube-proxy's ConfigMap, if no node reaches it. A restart would then only cut off pods that work.
async fn silent_server(cx: &Reader<'_>) -> Result<Option<Address>> {
    let map = cx.cluster.get::<Value>(KUBE_PROXY).await?.unwrap_or_default();
    let servers = repoint::servers(map["data"][KUBECONFIG_KEY].as_str().unwrap_or_default());
    let Some(server) = servers.into_iter().next() else { return Ok(None) };
    let mut is_silent = false;
    for host in endpoints::witnesses(cx.cluster).await {
        match cx.cluster.fleet.host(&host)?.reach(&server.host, server.port).await {
            Ok(Reach::Open) => return Ok(None),
            Ok(Reach::Closed | Reach::Silent) => is_silent = true,
            Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
            // A host that allows no tunnel says nothing either way.
            Err(_) => {}
        }
    }
    Ok(Some(server).filter(|_| is_silent))
}

fn names(edits: &[Rewrite]) -> String {
    edits.iter().filter_map(|rewrite| rewrite.edit.path.rsplit('/').next()).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undo_data_without_readers_is_read() {
        let stored = json!([{"path": KUBE_PROXY, "before": {"data": {}}, "after": null}]);
        let edits: Vec<Rewrite> = serde_json::from_value(stored).unwrap();
        assert_eq!((names(&edits), edits[0].readers.len()), ("kube-proxy".to_owned(), 0));
    }
}
