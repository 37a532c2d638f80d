//! `kubeadm.repoint_cluster`

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::context::{Reader, Writer};
use crate::actions::control_plane::arrivals::Arrivals;
use crate::actions::kube::edit::Edit;
use crate::actions::{Action, Reversible};
use crate::cluster::address::Address;
use crate::cluster::member_names::Names;
use crate::cluster::nodes::{CLUSTER_INFO, KUBE_PROXY, KUBEADM_CONFIG};
use crate::cluster::repoint::Redirect;
use crate::cluster::server_lists::Turnover;
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::work::{Change, Diff, Finding, Output};

/// Rewrites the endpoint in cluster-info, kubeadm-config and kube-proxy's ConfigMap, and mends the CA in cluster-info.
/// kubeadm-config's list of external etcd members follows too. Gives `kube_proxy`: whether its pods need a restart.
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
}

impl Action for RepointCluster {
    type Memo = Vec<Edit>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<Edit>>> {
        let (to, (donor, facts)) = (Address::parse(&self.to)?, cx.cluster.donor(&[]).await?);
        let (mut change, mut edits) =
            (Change::new(format!("bring the cluster's own settings up to date, with the endpoint {to}")), Vec::new());
        let arrivals = Arrivals::of(cx, &self.members, &[]).await?;
        let turnover = Turnover { drop: &self.from, add: &arrivals.client_urls };
        for (path, key) in
            [(CLUSTER_INFO, "kubeconfig"), (KUBEADM_CONFIG, "ClusterConfiguration"), (KUBE_PROXY, "kubeconfig.conf")]
        {
            let map = cx.cluster.get::<Value>(path).await?.unwrap_or_default();
            let Some(before) = map["data"][key].as_str() else { continue };
            let from =
                super::repoint_host::with_aliases(&*cx.cluster.fleet.host(&donor)?, &self.from, [before]).await?;
            let redirect = Redirect { to: &to, from: &from };
            let after = match path {
                CLUSTER_INFO => redirect.cluster_info(before, &facts.ca),
                KUBEADM_CONFIG => turnover.external_endpoints(&redirect.cluster_configuration(before)),
                _ => redirect.kubeconfig(before),
            };
            if after != before {
                let name = |field: &str| map["metadata"][field].as_str().unwrap_or_default();
                change.diffs.push(Diff::new(
                    format!("ConfigMap {}/{}, {key}", name("namespace"), name("name")),
                    before,
                    &after,
                ));
                edits.push(Edit::new(path, Some(json!({"data": {key: before}})), Some(json!({"data": {key: after}}))));
            }
        }
        Ok(if edits.is_empty() {
            Finding::Settled(Output::new("no setting in the cluster is stale").with("kube_proxy", false))
        } else {
            Finding::Needed(change, edits)
        })
    }

    async fn apply(&self, cx: &Writer<'_>, edits: &Vec<Edit>) -> Result<Output> {
        for edit in edits {
            edit.make(cx).await?;
        }
        Ok(Output::new(format!("edited {}; the endpoint is {}", names(edits), self.to))
            .with("kube_proxy", edits.iter().any(|edit| edit.path == KUBE_PROXY)))
    }
}

impl Reversible for RepointCluster {
    async fn undo(&self, cx: &Writer<'_>, edits: &Vec<Edit>) -> Result<Output> {
        for edit in edits {
            edit.take_back(cx).await?;
        }
        Ok(Output::new(format!("{} are as they were", names(edits))))
    }
}

fn names(edits: &[Edit]) -> String {
    edits.iter().filter_map(|edit| edit.path.rsplit('/').next()).collect::<Vec<_>>().join(", ")
}
