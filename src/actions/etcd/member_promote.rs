//! `etcd.member_promote`

use schemars::JsonSchema;
use serde::Deserialize;

use super::member_add::seat_at;
use crate::actions::Action;
use crate::actions::context::{Reader, Writer};
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output, Voters};
use crate::transport::etcd::Id;

/// Makes a learner a voter, once it has caught up.
#[derive(Deserialize, JsonSchema)]
pub struct Promote {
    /// The learner's peer URL.
    peer_url: String,
}

impl Action for Promote {
    type Memo = Id;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Id>> {
        let membership = cx.cluster.membership().await?;
        let known = membership.seats.iter().flat_map(|seat| &seat.member.peer_urls);
        let seat =
            seat_at(&membership, &self.peer_url).ok_or_else(|| Fault::unknown("member", &self.peer_url, known))?;
        if !seat.member.learner {
            return Ok(Finding::settled(format!("{} is a voter", seat.label())));
        }
        let voters = Some(Voters { before: membership.voters(), after: membership.voters() + 1 });
        Ok(Finding::Needed(Change { voters, ..Change::new(format!("promote {}", seat.label())) }, seat.member.id))
    }

    async fn apply(&self, cx: &Writer<'_>, id: &Id) -> Result<Output> {
        promote(cx, *id).await
    }
}

pub async fn promote(cx: &Writer<'_>, id: Id) -> Result<Output> {
    cx.wait(300, async || {
        let membership = cx.cluster.membership().await?;
        let seat = membership.seats.iter().find(|seat| seat.member.id == id);
        let seat = seat.ok_or_else(|| Fault::new(format!("there is no member {id}")))?;
        if !seat.member.learner {
            return Ok(Output::new(format!("member {id} is one of {} voters", membership.voters())));
        }
        // A leader with little history may take a learner for caught up that has never started.
        if seat.host.is_some() {
            seat.status.as_ref().map_err(Fault::clone)?;
        }
        super::other_than(cx.cluster, &membership, Some(id)).await?.promote(cx.permit, id).await?;
        Err(Fault::new("the learner is being promoted"))
    })
    .await
}
