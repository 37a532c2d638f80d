//! `etcd.disarm`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::model::etcd::Alarm;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::text::mebibytes;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_member;
use crate::operations::output::{Finding, Output};

const DEFAULT_QUOTA: i64 = 2 << 30;

/// Clears a NOSPACE alarm, only if every member is under its quota.
#[derive(Deserialize, JsonSchema)]
pub struct Disarm {}

impl Action for Disarm {
    const NAME: &str = "etcd.disarm";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        Ok(if cx.cluster.membership().await?.alarms().contains(&Alarm::NoSpace) {
            Finding::Needed(Change::new("clear the NOSPACE alarm"), ())
        } else {
            Finding::settled("there is no NOSPACE alarm")
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let membership = cx.cluster.membership().await?;
        let mut faults = Vec::new();
        for (host, status) in membership.healthy() {
            let facts = cx.cluster.facts(host).await?;
            let quota = facts.member(host)?.flags.get("quota-backend-bytes").and_then(|bytes| bytes.parse().ok());
            let quota = quota.filter(|quota| *quota != 0).unwrap_or(DEFAULT_QUOTA);
            if (0..=status.db_bytes).contains(&quota) {
                faults.push(
                    Fault::new(format!(
                        "the etcd database on {host} is {}, and its quota is {}",
                        mebibytes(status.db_bytes),
                        mebibytes(quota)
                    ))
                    .hint("delete what is not needed, or raise --quota-backend-bytes; then run this again"),
                );
            }
        }
        Fault::all(faults)?;
        etcd_member::other_than(cx.cluster, &membership, None).await?.disarm(cx.permit, Alarm::NoSpace).await?;
        Ok(Output::new("the alarm is cleared"))
    }
}
