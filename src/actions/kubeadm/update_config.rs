//! `kubeadm.update_config`

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::{Action, Reversible, Scope};
use crate::decide::reconfigure::patch::Patch;
use crate::layout::kubeadm::config_maps::KUBEADM_CONFIG;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Diff, Effect};
use crate::model::{Value, yaml};
use crate::operations::context::{Reader, Writer};
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};

const KEY: &str = "ClusterConfiguration";

/// Merges a patch into the ClusterConfiguration in the ConfigMap kubeadm-config, from which upgrades and joins work. It
/// changes no node.
#[derive(Deserialize, JsonSchema)]
pub struct UpdateConfig {
    /// Part of a ClusterConfiguration.
    patch: Value,
}

impl Action for UpdateConfig {
    const NAME: &str = "kubeadm.update_config";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Edit;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Edit>> {
        let before = cx.cluster.configuration().await?;
        let after = Patch::parse(&self.patch)?.merged_into(&before)?;
        if after == before {
            return Ok(Finding::settled("kubeadm-config is up to date"));
        }
        let stored = cx.cluster.get::<Value>(KUBEADM_CONFIG).await?.unwrap_or_default()["data"][KEY].clone();
        let text = yaml::write(&after)?;
        let diff = Diff::new(format!("ConfigMap kube-system/kubeadm-config, {KEY}"), &yaml::write(&before)?, &text);
        let edit = Edit::new(KUBEADM_CONFIG, Some(json!({"data": {KEY: stored}})), Some(json!({"data": {KEY: text}})));
        Ok(Finding::Needed(Change::new("update kubeadm-config").diff(diff), edit))
    }

    async fn apply(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        cx.wait(60, async || edit.make(cx).await).await?;
        Ok(Output::new("updated kubeadm-config"))
    }
}

impl Reversible for UpdateConfig {
    async fn undo(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        edit.take_back(cx).await
    }
}
