//! `etcd.member_remove`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::decide::etcd::membership::Membership;
use crate::model::etcd::Id;
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output, Voters};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_health::require_healthy;
use crate::operations::etcd_member::{self, remove};

/// Removes a host's member while the cluster has quorum. A healthy one goes only if all the others are healthy, and never the last.
#[derive(Deserialize, JsonSchema)]
pub struct Remove {
    /// The host whose member goes.
    host: String,
}

impl Remove {
    /// Removing a member that is down only adds to the margin, so others may be down too. Else two could block each other.
    async fn allowing(&self, cx: &Reader<'_>) -> Result<Membership> {
        let membership = cx.cluster.membership().await?;
        if membership.member_on(&self.host).is_some_and(|entry| entry.status.is_err() || entry.member.learner) {
            etcd_member::other_than(cx.cluster, &membership, None).await?.prove_quorum().await?;
            return Ok(membership);
        }
        // This also refuses strays, one of which could be the member that is meant.
        let (membership, _) = require_healthy(cx, &[]).await?;
        require(membership.voters() > 1 || membership.member_on(&self.host).is_none(), || {
            format!("{} is the only voter", self.host)
        })?;
        Ok(membership)
    }
}

impl Action for Remove {
    type Memo = Id;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Id>> {
        let membership = cx.wait(5, async || self.allowing(cx).await).await?;
        let Some(entry) = membership.member_on(&self.host) else {
            return Ok(Finding::settled(format!(
                "{} is not a member, and every member is another known host",
                self.host
            )));
        };
        let before = membership.voters();
        let voters = Some(Voters { before, after: before - usize::from(!entry.member.learner) });
        Ok(Finding::Needed(
            Change { voters, ..Change::new(format!("remove {} from etcd", entry.label())) },
            entry.member.id,
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, id: &Id) -> Result<Output> {
        remove(cx, *id).await
    }
}
