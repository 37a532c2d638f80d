//! `etcd.move_leader`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::actions::context::{Reader, Writer};
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output};

/// Hands leadership to the most up-to-date other voter, if the host has it.
#[derive(Deserialize, JsonSchema)]
pub struct MoveLeader {
    /// The host that must not lead.
    away_from: String,
}

impl Action for MoveLeader {
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        Ok(match cx.cluster.membership().await?.leader() {
            Some((seat, _)) if !seat.is_at(Some(&self.away_from)) => {
                Finding::settled(format!("{} does not lead", self.away_from))
            }
            _ => Finding::Needed(Change::new(format!("move etcd's leadership away from {}", self.away_from)), ()),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        cx.wait(30, async || {
            let membership = cx.cluster.membership().await?;
            let (leader, _) = membership.leader().ok_or_else(|| Fault::new("etcd is electing a leader"))?;
            if !leader.is_at(Some(&self.away_from)) {
                return Ok(Output::new(format!("{} leads", leader.label())));
            }
            let heir = membership
                .healthy()
                .filter(|(host, _)| *host != self.away_from)
                .max_by_key(|(_, status)| status.raft_index);
            let (host, heir) = heir.ok_or_else(|| Fault::new("no other voter is healthy"))?;
            cx.cluster.etcd(&self.away_from).await?.move_leader(cx.permit, heir.member).await?;
            Ok(Output::new(format!("{host} leads")))
        })
        .await
    }
}
