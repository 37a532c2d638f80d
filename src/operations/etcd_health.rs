//! The health that etcd must have before a change.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::context::Reader;
use crate::decide::etcd::inconsistency::Revisions;
use crate::decide::etcd::membership::Membership;
use crate::model::etcd::{Alarm, Status};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// Every member but those on `without` must be healthy, and prove quorum by a linearizable read.
pub async fn require_healthy(cx: &Reader<'_>, without: &[HostName]) -> Result<Membership> {
    Ok(healthy(cx, without, false).await?.0)
}

/// Like `require_healthy`, and also gives the revisions of those members.
pub async fn healthy(
    cx: &Reader<'_>,
    without: &[HostName],
    allow_no_space: bool,
) -> Result<(Membership, BTreeMap<HostName, Revisions>)> {
    let membership = cx.cluster.membership().await?;
    let is_excused = allow_no_space && membership.alarms().iter().all(|alarm| *alarm == Alarm::NoSpace);
    Fault::all(if is_excused { membership.faults_of_members(without) } else { membership.faults(without) })?;
    let prove_quorum = async |(host, status): (&HostName, &Status)| {
        let second = cx.cluster.etcd(host).await?.prove_quorum().await?;
        Ok::<_, Fault>((host.clone(), Revisions { first: status.revision, second }))
    };
    let needed = membership.healthy().filter(|(host, _)| !without.contains(host));
    let revisions = try_join_all(needed.map(prove_quorum)).await?.into_iter().collect();
    Ok((membership, revisions))
}
