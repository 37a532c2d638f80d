//! `etcd.move_leader`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};

/// If one of the hosts is the leader, moves leadership to the most up-to-date other voter.
#[derive(Deserialize, JsonSchema)]
pub struct MoveLeader {
    /// The hosts that must not lead.
    away_from: Vec<HostName>,
}

impl Action for MoveLeader {
    const NAME: &str = "etcd.move_leader";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        Ok(match cx.cluster.membership().await?.leader() {
            Some((entry, _)) if !entry.is_among(&self.away_from) => {
                Finding::settled(format!("the etcd leader is not {}", self.away_from.join(" or ")))
            }
            _ => Finding::Needed(
                Change::new(format!("move etcd's leadership away from {}", self.away_from.join(", "))),
                (),
            ),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        cx.wait(30, async || {
            let membership = cx.cluster.membership().await?;
            let (leader, _) = membership.leader().ok_or_else(|| Fault::new("etcd is electing a leader"))?;
            if !leader.is_among(&self.away_from) {
                return Ok(Output::new(format!("{} is the leader", leader.label())));
            }
            let heir = membership
                .healthy()
                .filter(|(host, _)| !self.away_from.contains(host))
                .max_by_key(|(_, status)| status.raft_index);
            let (host, heir) = heir.ok_or_else(|| Fault::new("no other voter is healthy"))?;
            cx.cluster
                .etcd(&leader.host.clone().unwrap_or_default())
                .await?
                .move_leader(cx.permit, heir.member)
                .await?;
            Ok(Output::new(format!("{host} is the leader")))
        })
        .await
    }
}
