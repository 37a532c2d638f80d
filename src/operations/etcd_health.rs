//! The health that etcd must have before a change.

use futures::future::try_join_all;

use super::context::Reader;
use crate::decide::etcd::membership::Membership;
use crate::model::etcd::Alarm;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// The membership, and a revision that every member but those on `without` has proved by a linearizable read.
pub async fn require_healthy(cx: &Reader<'_>, without: &[HostName]) -> Result<(Membership, i64)> {
    healthy(cx, without, false).await
}

pub async fn healthy(cx: &Reader<'_>, without: &[HostName], allow_no_space: bool) -> Result<(Membership, i64)> {
    let membership = cx.cluster.membership().await?;
    let is_excused = allow_no_space && membership.alarms().iter().all(|alarm| *alarm == Alarm::NoSpace);
    Fault::all(if is_excused { membership.faults_of_members(without) } else { membership.faults(without) })?;
    let needed = membership.healthy().filter(|(host, _)| !without.contains(host));
    let revisions =
        try_join_all(needed.map(async |(host, _)| cx.cluster.etcd(host).await?.prove_quorum().await)).await?;
    Ok((membership, revisions.into_iter().min().unwrap_or(0)))
}
