//! Makes a stopped member join as a new one, with its settings and certificates as they are.

use super::context::Writer;
use super::etcd_member;
use crate::cluster::store::member;
use crate::decide::etcd::membership;
use crate::model::etcd::Id;
use crate::model::fault::{FaultKind, Result};
use crate::shell::script;

pub struct Learner {
    pub id: Id,
    /// Where its earlier data is now, if it had any.
    pub kept_dir: Option<String>,
}

/// Inside the data directory, which is often a mount point: only there is the move a rename.
pub fn kept_dir(run: &str, data_dir: &str) -> String {
    format!("{data_dir}/member.before-{run}")
}

/// Adds the step's host as a learner, and starts it. Data that is already this learner's stays in place.
pub async fn start_learner(cx: &Writer<'_>) -> Result<Learner> {
    let host = cx.host()?;
    let facts = cx.facts().await?;
    let etcd = facts.member(&host.name)?;
    let membership = etcd_member::ensure(cx, &etcd.peer_url).await?;
    let id = membership::member_at(&membership, &etcd.peer_url).map(|entry| entry.member.id).unwrap_or_default();
    let is_stale = match member::read(host, &etcd.data_dir).await {
        Ok(own) => own.is_none_or(|own| (own.cluster, own.member) != (membership.cluster, id)),
        Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
        Err(_) => true,
    };
    let edited = etcd.joining(&membership::initial_cluster(&membership, id, &etcd.name))?;
    let kept = kept_dir(&cx.job.run, &etcd.data_dir);
    let script = script!("scripts/rejoin.sh" for facts, KEPT = kept, IS_STALE = is_stale).stdin(edited);
    let had_data = cx.change("starting the learner", script).await?.lines().any(|line| line == kept);
    Ok(Learner { id, kept_dir: had_data.then_some(kept) })
}
