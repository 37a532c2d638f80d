//! `etcd.defrag`

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::text::mebibytes;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_health::healthy;
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Longer than a compaction pauses between two batches.
const SETTLING: Duration = Duration::from_millis(500);

/// Frees a member's unused space. The member is unavailable meanwhile, so all others must be healthy.
#[derive(Deserialize, JsonSchema)]
pub struct Defrag {}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The size of the member's database afterwards.
    bytes: i64,
}

impl Action for Defrag {
    const NAME: &str = "etcd.defrag";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::PausesEtcd;
    type Outputs = Outputs;
    /// The size before.
    type Memo = i64;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<i64, Outputs>> {
        let host = cx.host()?;
        cx.wait(60, async || healthy(cx, &[], true).await).await?;
        let status = cx.cluster.etcd(&host.name).await?.status().await?;
        let facts = cx.cluster.facts(&host.name).await?;
        let free = cx.inspect(one_liner!(r#"free_kib "$ETCD_DATA""# for facts)).await?.ok("df")?;
        let free = free.trim().parse::<i64>().unwrap_or(0).saturating_mul(1024);
        let used = status.db_bytes_in_use;
        require(free > used, || {
            format!("{} has {} of disk free, and the new file needs {}", host.name, mebibytes(free), mebibytes(used))
        })
        .map_err(|fault| fault.hint(format!("free some space in {}", facts.etcd_dir())))?;
        let notes =
            vec![format!("the database is {}, of which {} are in use", mebibytes(status.db_bytes), mebibytes(used))];
        Ok(Finding::Needed(Change { notes, ..Change::new("defragment the etcd member") }, status.db_bytes))
    }

    async fn apply(&self, cx: &Writer<'_>, before: &i64) -> Result<Output<Outputs>> {
        let etcd = cx.cluster.etcd(&cx.host()?.name).await?;
        cx.wait(600, async || {
            let used = etcd.status().await?.db_bytes_in_use;
            tokio::time::sleep(SETTLING).await;
            require(etcd.status().await?.db_bytes_in_use >= used, || "the member is still compacting".to_owned())
        })
        .await?;
        etcd.defragment(cx.permit, cx.timeout(600).0).await?;
        let after = cx.wait(60, async || etcd.prove_quorum().await.and(etcd.status().await)).await?.db_bytes;
        Ok(Output::new(format!("from {} to {}", mebibytes(*before), mebibytes(after))).with(Outputs { bytes: after }))
    }
}
