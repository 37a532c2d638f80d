//! `etcd.member_remove`

use schemars::JsonSchema;
use serde::Deserialize;

use super::health::require_healthy;
use crate::actions::Action;
use crate::actions::context::{Reader, Writer, require};
use crate::cluster::membership::Membership;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output, Voters};
use crate::transport::etcd::Id;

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
        if membership.seat_of(&self.host).is_some_and(|seat| seat.status.is_err() || seat.member.learner) {
            super::other_than(cx.cluster, &membership, None).await?.prove_quorum().await?;
            return Ok(membership);
        }
        // This also refuses strays, one of which could be the member that is meant.
        let (membership, _) = require_healthy(cx, &[]).await?;
        require(membership.voters() > 1 || membership.seat_of(&self.host).is_none(), || {
            format!("{} is the only voter", self.host)
        })?;
        Ok(membership)
    }
}

impl Action for Remove {
    type Memo = Id;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Id>> {
        let membership = cx.wait(5, async || self.allowing(cx).await).await?;
        let Some(seat) = membership.seat_of(&self.host) else {
            return Ok(Finding::settled(format!(
                "{} is not a member, and every member is another known host",
                self.host
            )));
        };
        let before = membership.voters();
        let voters = Some(Voters { before, after: before - usize::from(!seat.member.learner) });
        Ok(Finding::Needed(
            Change { voters, ..Change::new(format!("remove {} from etcd", seat.label())) },
            seat.member.id,
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, id: &Id) -> Result<Output> {
        remove(cx, *id).await
    }
}

/// Only a fresh member list counts as success: a reply can be lost after the change, or come before it is applied everywhere.
pub async fn remove(cx: &Writer<'_>, id: Id) -> Result<Output> {
    cx.wait(60, async || {
        let membership = cx.cluster.membership().await?;
        let Some(seat) = membership.seats.iter().find(|seat| seat.member.id == id) else {
            return Ok(
                Output::new(format!("member {id} is gone; {} voters remain", membership.voters())).with("id", id)
            );
        };
        let others_down = membership.seats.iter().filter(|other| other.member.id != id && other.status.is_err());
        if seat.status.is_ok() {
            Fault::all(others_down.map(|other| {
                Fault::new(format!("{} is down, so the healthy {} must stay", other.label(), seat.label()))
            }))?;
        }
        super::other_than(cx.cluster, &membership, Some(id)).await?.remove_member(cx.permit, id).await?;
        Err(Fault::new(format!("member {id} is being removed")))
    })
    .await
}
