//! `etcd.member_add`

use schemars::JsonSchema;
use serde::Deserialize;

use super::health::require_healthy;
use crate::actions::context::{Reader, Writer};
use crate::actions::{Action, Reversible};
use crate::cluster::membership::{Membership, Seat};
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output, Voters};
use crate::transport::etcd::Id;

/// Adds a learner, which cannot cost quorum. Gives `id`, and `initial_cluster` to start it with.
#[derive(Deserialize, JsonSchema)]
pub struct AddLearner {
    /// The new member's name.
    name: String,
    /// Where the others reach it, as in `https://10.0.0.4:2380`.
    peer_url: String,
}

pub fn seat_at<'a>(membership: &'a Membership, peer_url: &str) -> Option<&'a Seat> {
    membership.seats.iter().find(|seat| seat.member.peer_urls.iter().any(|url| url == peer_url))
}

/// The `--initial-cluster` for a member that has not started yet, and so has no name in the list.
pub fn initial_cluster(membership: &Membership, id: Id, name: &str) -> String {
    let urls = membership.seats.iter().map(|seat| &seat.member).flat_map(|member| {
        member.peer_urls.iter().map(move |url| format!("{}={url}", if member.id == id { name } else { &member.name }))
    });
    urls.collect::<Vec<_>>().join(",")
}

/// Adds a learner unless there is a member at this URL, and gives the membership with it.
pub async fn ensure(cx: &Writer<'_>, peer_url: &str) -> Result<Membership> {
    cx.wait(60, async || {
        let membership = cx.cluster.membership().await?;
        if seat_at(&membership, peer_url).is_some() {
            return Ok(membership);
        }
        super::other_than(cx.cluster, &membership, None).await?.add_learner(cx.permit, peer_url).await?;
        Err(Fault::new("the learner is being added"))
    })
    .await
}

impl AddLearner {
    fn describe(&self, membership: &Membership) -> Option<Output> {
        let id = seat_at(membership, &self.peer_url)?.member.id;
        Some(
            Output::new(format!("{} is member {id}", self.peer_url))
                .with("id", id)
                .with("initial_cluster", initial_cluster(membership, id, &self.name)),
        )
    }
}

impl Action for AddLearner {
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        if let Some(output) = self.describe(&cx.cluster.membership().await?) {
            return Ok(Finding::Settled(output));
        }
        let voters = require_healthy(cx, &[]).await?.0.voters();
        let change = Change::new(format!("add {} to etcd as a learner", self.peer_url));
        Ok(Finding::Needed(Change { voters: Some(Voters { before: voters, after: voters }), ..change }, ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        Ok(self.describe(&ensure(cx, &self.peer_url).await?).unwrap_or_default())
    }
}

impl Reversible for AddLearner {
    async fn undo(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        match seat_at(&cx.cluster.membership().await?, &self.peer_url) {
            Some(seat) => super::member_remove::remove(cx, seat.member.id).await,
            None => Ok(Output::new(format!("{} is not a member", self.peer_url))),
        }
    }
}
