//! `kube.drop_mirror_pods`

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::{Action, Scope};
use crate::formats::nodes;
use crate::formats::pods::{is_mirror, pod_path};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};

/// Deletes the mirror pods of hosts that are gone, as kubeadm reads etcd's endpoints from them.
#[derive(Deserialize, JsonSchema)]
pub struct DropMirrorPods {
    /// The hosts that are gone.
    nodes: Vec<String>,
}

impl Action for DropMirrorPods {
    const NAME: &str = "kube.drop_mirror_pods";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Vec<String>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<String>>> {
        let mut paths = Vec::new();
        for host in &self.nodes {
            let Some(node) = cx.cluster.node(host).await? else { continue };
            let mirrors = cx.cluster.pods_on(&nodes::name_of(&node)).await?.into_iter().filter(is_mirror);
            paths.extend(mirrors.map(|pod| pod_path(&pod)));
        }
        Ok(if paths.is_empty() {
            Finding::settled("there are no stale mirror pods")
        } else {
            Finding::Needed(Change::new(format!("delete the mirror pods of {}", text::list(&self.nodes))), paths)
        })
    }

    async fn apply(&self, cx: &Writer<'_>, paths: &Vec<String>) -> Result<Output> {
        let at_once = json!({"gracePeriodSeconds": 0});
        futures::future::try_join_all(paths.iter().map(|path| cx.delete(path, &at_once))).await?;
        Ok(Output::new(format!("deleted {}", text::count(paths.len(), "mirror pod"))))
    }
}
