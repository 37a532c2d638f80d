//! Adds, promotes and removes etcd members.

use super::context::{Writer, require};
use super::output::Output;
use crate::cluster::Cluster;
use crate::decide::etcd::membership::{Membership, member_at};
use crate::layout::facts::host::HostFacts;
use crate::model::duration::HumanDuration;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};
use crate::shell::one_liner;
use crate::transport::etcd::Etcd;

/// How long a new node's member may take to catch up. If it is given up, the next try starts from nothing.
pub const LEARNER_TIMEOUT: HumanDuration = HumanDuration::seconds(1800);

const START_SECONDS: u64 = 120;

/// Adds a learner unless there is a member at this URL, and gives the membership with it.
pub async fn ensure(cx: &Writer<'_>, peer_url: &str) -> Result<Membership> {
    cx.wait(60, async || {
        let membership = cx.cluster.membership().await?;
        if member_at(&membership, peer_url).is_some() {
            return Ok(membership);
        }
        other_than(cx.cluster, &membership, None).await?.add_learner(cx.permit, peer_url).await?;
        Err(Fault::new("the learner is being added"))
    })
    .await
}

pub async fn promote(cx: &Writer<'_>, id: Id, usual_seconds: u64) -> Result<Output> {
    cx.wait(usual_seconds, async || {
        let membership = cx.cluster.membership().await?;
        let entry = membership.members.iter().find(|entry| entry.member.id == id);
        let entry = entry.ok_or_else(|| Fault::new(format!("there is no member {id}")))?;
        if !entry.member.learner {
            return Ok(Output::new(format!("member {id} is one of {} voters", membership.voters())));
        }
        // A leader with little history may take a learner for caught up that has never started.
        if entry.host.is_some() {
            entry.status.as_ref().map_err(Fault::clone)?;
        }
        other_than(cx.cluster, &membership, Some(id)).await?.promote(cx.permit, id).await?;
        Err(Fault::new("the learner is being promoted"))
    })
    .await
}

/// Promotes the learner that was just started on the step's host, in the layout of `peer`.
/// Catching up may take long, but a learner that does not start fails soon.
pub async fn promote_started(
    cx: &Writer<'_>,
    id: Id,
    peer: &HostFacts,
    limit: Option<HumanDuration>,
) -> Result<Output> {
    let promotion = promote(cx, id, limit.unwrap_or(LEARNER_TIMEOUT).0.as_secs());
    let death = async {
        loop {
            let is_up = async || {
                let exit = cx.inspect(one_liner!("etcd_stays_up" for peer)).await?;
                require(exit.rc == 0, || "the new etcd member is not running".to_owned())
            };
            if let Err(fault) = cx.wait(START_SECONDS, is_up).await {
                return fault;
            }
        }
    };
    tokio::select! {
        promoted = promotion => promoted,
        fault = death => Err(fault),
    }
}

/// Only a fresh member list counts as success: a reply can be lost after the change, or come before it is applied
/// everywhere.
pub async fn remove(cx: &Writer<'_>, id: Id) -> Result<Output> {
    cx.wait(60, async || {
        let membership = cx.cluster.membership().await?;
        let Some(entry) = membership.members.iter().find(|entry| entry.member.id == id) else {
            return Ok(Output::new(format!("member {id} is removed; {} voters remain", membership.voters())));
        };
        let others_down = membership.members.iter().filter(|other| other.member.id != id && other.status.is_err());
        if entry.status.is_ok() {
            Fault::all(others_down.map(|other| {
                Fault::new(format!(
                    "{} is down, so the healthy member {} cannot be removed",
                    other.label(),
                    entry.label()
                ))
            }))?;
        }
        other_than(cx.cluster, &membership, Some(id)).await?.remove_member(cx.permit, id).await?;
        Err(Fault::new(format!("member {id} is being removed")))
    })
    .await
}

/// A client of a healthy voter other than `avoid`. The member concerned may stop before it can answer.
pub async fn other_than(cluster: &Cluster, membership: &Membership, avoid: Option<Id>) -> Result<Etcd> {
    let other = membership.healthy().find(|(_, status)| Some(status.member) != avoid);
    cluster
        .etcd(other.ok_or_else(|| Fault::new("no other etcd member is healthy").hint("bring one back first"))?.0)
        .await
}
