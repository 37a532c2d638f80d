//! `etcd.one_cluster`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::host_state::Purpose;
use crate::cluster::collect::survey;
use crate::decide::etcd::membership::split_brain;
use crate::decide::etcd::quorum::DataRole;
use crate::decide::etcd::split::Split;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Runs the split-brain check of `runbook status` on the reachable hosts. It needs no quorum and no API.
#[derive(Deserialize, JsonSchema)]
pub struct OneCluster {
    /// Hosts that this run resets. Their members may have been removed already.
    #[serde(default)]
    leaving: Vec<HostName>,
    /// Pass if a certificate has expired: fixing a split brain needs valid ones.
    #[serde(default)]
    unless_expired: bool,
}

impl Query for OneCluster {
    const NAME: &str = "etcd.one_cluster";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let mut reachable = cx.cluster.reachable(cx.cluster.hosts()).await;
        reachable.retain(|(_, facts)| facts.etcd.is_some());
        let hosts: Vec<&HostName> = reachable.iter().map(|(host, _)| host).collect();
        if hosts.is_empty() {
            return Ok(Output::new("not checked: no reachable host has an etcd that kubeadm or Kubespray installed"));
        }
        let passed = Output::new(format!("no split brain on {}", text::list(&hosts)));
        // The survey reads the files of members that do not answer, which is slow.
        if cx.cluster.membership().await.is_ok_and(|membership| membership.is_one_cluster_on(&hosts)) {
            return Ok(passed);
        }
        let survey = survey::read(cx.cluster, Purpose::Change).await?;
        let Some(split) = Split::find(&survey, &survey.assess(&[])?) else { return Ok(passed) };
        if self.unless_expired && survey.states().any(|(_, state)| state.expiring(0).next().is_some()) {
            return Ok(Output::new("etcd has a split brain, which cannot be fixed until the certificates are valid"));
        }
        if self.is_excused(cx, &split).await {
            return Ok(Output::new(split.evidence(&survey).join("\n")));
        }
        Err(split_brain(&split.evidence(&survey).join("\n")))
    }
}

impl OneCluster {
    /// A host with another CA serves none of this cluster's clients, and no runbook would reset it.
    async fn is_excused(&self, cx: &Reader<'_>, split: &Split) -> bool {
        for (host, role) in &split.outsiders {
            let is_on_its_way_out = *role == DataRole::Removed && self.leaving.contains(host);
            if !is_on_its_way_out && cx.cluster.is_foreign(host).await != Ok(true) {
                return false;
            }
        }
        split.misplaced.is_empty()
    }
}
