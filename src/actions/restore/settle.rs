//! `restore.settle`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::model::etcd::Id;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Starts the restored member and waits for it. Then it clears the old alarms, and removes dead hosts' API servers from
/// the `kubernetes` Service.
#[derive(Deserialize, JsonSchema)]
pub struct Settle {
    /// The ID that the cluster must have.
    #[schemars(with = "String")]
    cluster_id: Id,
    /// The addresses of the hosts that are gone.
    #[serde(default)]
    gone: Vec<String>,
}

impl Action for Settle {
    const NAME: &str = "restore.settle";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new(format!("start etcd as cluster {}", self.cluster_id)), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = &cx.host()?.name;
        let facts = cx.cluster.facts(host).await?;
        let staging = super::staging_dir(&cx.job.run, facts.etcd_dir());
        let start = one_liner!(r#"rm -rf "$STAGING"; start_pods etcd"# for facts, STAGING = staging);
        cx.change("starting etcd", start).await?;
        let settled = cx.wait(300, async || {
            let etcd = cx.cluster.etcd(host).await?;
            let status = etcd.status().await?;
            require(status.cluster == self.cluster_id, || format!("{host} runs cluster {}", status.cluster))?;
            let revision = etcd.prove_quorum().await?;
            for alarm in status.alarms {
                etcd.disarm(cx.permit, alarm).await?;
            }
            for address in &self.gone {
                etcd.delete(cx.permit, &facts.etcd_key(&format!("/masterleases/{address}"))).await?;
            }
            Ok(Output::new(format!("cluster {} serves at revision {revision}", status.cluster)))
        });
        let log = facts.member(host)?.deployment.log();
        settled.await.map_err(|fault| fault.hint(format!("read {log} on {host}, then resume")))
    }
}
