//! `etcd.compact`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::model::etcd::Alarm;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_member;
use crate::operations::output::{Finding, Output};

/// Drops the history of all keys, and keeps their current values. Watchers that are behind must relist.
#[derive(Deserialize, JsonSchema)]
pub struct Compact {
    /// Only under a NOSPACE alarm, when the API servers' own compaction fails.
    #[serde(default)]
    only_if_full: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The oldest revision that is kept.
    revision: i64,
}

impl Action for Compact {
    const NAME: &str = "etcd.compact";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    type Outputs = Outputs;
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<(), Outputs>> {
        Ok(if self.only_if_full && !cx.cluster.membership().await?.alarms().contains(&Alarm::NoSpace) {
            Finding::settled("there is no NOSPACE alarm, so compaction is left to the API servers")
        } else {
            Finding::Needed(Change::new("compact etcd: drop the history before the current revision"), ())
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output<Outputs>> {
        let etcd = etcd_member::other_than(cx.cluster, &cx.cluster.membership().await?, None).await?;
        let revision = etcd.prove_quorum().await?;
        etcd.compact(cx.permit, revision, cx.timeout(600).0).await?;
        Ok(Output::new(format!("compacted at revision {revision}")).with(Outputs { revision }))
    }
}
