//! `etcd.member_remove`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::decide::etcd::membership::Membership;
use crate::decide::etcd::removal::{self, RemovalCheck};
use crate::model::etcd::Id;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_health::require_healthy;
use crate::operations::etcd_member::{self, remove};
use crate::operations::output::{Finding, Output};

/// Removes a host's member; this needs quorum. It never removes the last member, or a healthy one while another is
/// unhealthy.
#[derive(Deserialize, JsonSchema)]
pub struct Remove {
    /// The member's host.
    host: HostName,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The ID that the member had.
    id: Id,
}

impl Remove {
    /// The members, once the removal is safe.
    async fn checked_membership(&self, cx: &Reader<'_>) -> Result<Membership> {
        let membership = cx.cluster.membership().await?;
        match RemovalCheck::of(&membership, &self.host) {
            RemovalCheck::Quorum => {
                etcd_member::other_than(cx.cluster, &membership, None).await?.prove_quorum().await?;
                Ok(membership)
            }
            RemovalCheck::AllHealthy => require_healthy(cx, &[]).await,
        }
    }
}

impl Action for Remove {
    const NAME: &str = "etcd.member_remove";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Irreversible;
    type Outputs = Outputs;
    type Memo = Id;

    fn impact(&self) -> Impact {
        Impact::RemovesMember(self.host.to_string())
    }

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Id, Outputs>> {
        let membership = cx.wait(5, async || self.checked_membership(cx).await).await?;
        let Some(entry) = membership.member_on(&self.host) else {
            return Ok(Finding::settled(format!(
                "{} is not an etcd member: every member belongs to another known host",
                self.host
            )));
        };
        let voters = Some(removal::voters_without(&membership, entry)?);
        Ok(Finding::Needed(
            Change { voters, ..Change::new(format!("remove {} from etcd", entry.label())) },
            entry.member.id,
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, id: &Id) -> Result<Output<Outputs>> {
        let removed = remove(cx, *id).await?;
        Ok(Output::new(removed.summary()).with(Outputs { id: *id }))
    }
}
