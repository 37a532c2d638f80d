//! `kube.restart_pods`

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::formats::nodes;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::{HostName, NodeName};
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::daemon_pods::{DaemonPod, DaemonSet};
use crate::operations::output::{Finding, Output};

/// Each request in flight takes a tunnel of its own.
const DELETED_AT_ONCE: usize = 8;

/// Deletes all of a DaemonSet's pods at once, and waits for new ones. Unlike a rollout, it does not stall on a dead
/// node.
#[derive(Deserialize, JsonSchema)]
pub struct RestartPods {
    /// The DaemonSet's namespace.
    namespace: String,
    /// Its name. If there is no such DaemonSet, there is nothing to do.
    daemon_set: String,
    /// The hosts on which a new pod must become ready; all that had one by default.
    wait_on: Option<Vec<HostName>>,
}

impl RestartPods {
    fn daemon_set(&self) -> DaemonSet<'_> {
        DaemonSet { namespace: &self.namespace, name: &self.daemon_set }
    }
}

impl Action for RestartPods {
    const NAME: &str = "kube.restart_pods";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::DeletesPods;
    type Outputs = ();
    type Memo = Vec<DaemonPod>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<DaemonPod>>> {
        let old = self.daemon_set().pods(cx).await?;
        Ok(if old.is_empty() {
            Finding::settled(format!("{}/{} has no pods", self.namespace, self.daemon_set))
        } else {
            Finding::Needed(Change::new(format!("restart the pods of {}/{}", self.namespace, self.daemon_set)), old)
        })
    }

    async fn apply(&self, cx: &Writer<'_>, old: &Vec<DaemonPod>) -> Result<Output> {
        stream::iter(old).map(Ok).try_for_each_concurrent(DELETED_AT_ONCE, |pod| pod.delete(cx)).await?;
        let all = cx.cluster.nodes().await?;
        let identities = cx.cluster.identities(&self.wait_on.iter().flatten().cloned().collect()).await?;
        let chosen: Vec<&str> = match self.wait_on {
            Some(_) => {
                identities.iter().filter_map(|identity| identity.find(&all).ok()?).map(MatchesHost::name).collect()
            }
            None => all.iter().filter(|node| nodes::is_ready(node).is_some()).map(MatchesHost::name).collect(),
        };
        let awaited: Vec<&NodeName> =
            old.iter().map(|pod| &pod.node).filter(|node| chosen.contains(&node.as_str())).collect();
        cx.wait(180, async || self.daemon_set().require_ready(cx, &awaited, old).await).await?;
        Ok(Output::new(format!("restarted {}", text::count(old.len(), "pod"))))
    }
}
