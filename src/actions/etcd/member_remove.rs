//! `etcd.member_remove`

use schemars::JsonSchema;
use serde::Deserialize;

use super::health::require_healthy;
use crate::actions::Action;
use crate::actions::context::{Reader, Writer};
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output, Voters};
use crate::transport::etcd::Id;

/// Removes a host's member, only while all the others are healthy and hold quorum without it.
#[derive(Deserialize, JsonSchema)]
pub struct Remove {
    /// The host whose member goes.
    host: String,
}

impl Action for Remove {
    type Memo = Id;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Id>> {
        // This also refuses strays, one of which could be the member that is meant.
        let (membership, _) = cx.wait(5, async || require_healthy(cx, Some(&self.host)).await).await?;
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
