//! A run over SSH holds the Lease too, while the API answers, so that it and a run with a kubeconfig see each other.
//!
//! Among runs over SSH only the hosts' locks count: a Lease outlives an outage, and comes back with a restore.

use std::time::Duration;

use super::lease::{self, Call, LEASE};
use super::{Holder, LockStatus, Locks, Purpose};
use crate::cluster::Cluster;
use crate::model::fault::Result;
use crate::transport::Permit;

const API_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a run stands with the API.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Api {
    #[default]
    Unused,
    Down,
    Up,
}

/// `None` also if the API does not answer, which must never hold up a run that has its hosts' locks.
async fn try_call(cluster: &Cluster, call: Call<'_>) -> Option<LockStatus> {
    let asked = async { lease::call(&cluster.api().await?, call).await };
    tokio::time::timeout(API_TIMEOUT, asked).await.ok()?.ok()?
}

impl Locks {
    /// A Lease from before a run that is under way has come back with a restore.
    fn may_replace_lease(&self, holder: &Holder) -> bool {
        holder.is_over_ssh || self.may_replace(holder) || self.purpose == Purpose::Continue && holder.run < self.me.run
    }

    fn uses_lease_beside(&self, hosts: &[String]) -> bool {
        self.api.get() == Api::Up && !hosts.is_empty() && !hosts.iter().any(|host| host == LEASE)
    }

    pub(super) async fn check_lease_free(&self, hosts: &[String], cluster: &Cluster) -> Result<()> {
        let seen = if self.uses_lease_beside(hosts) { try_call(cluster, Call::Show).await } else { None };
        self.require_no_other_holder(seen)
    }

    pub(super) async fn take_lease(&self, permit: &Permit, hosts: &[String], cluster: &Cluster) -> Result<()> {
        if !self.uses_lease_beside(hosts) {
            return Ok(());
        }
        let me = Holder { is_over_ssh: true, ..self.me.clone() };
        self.require_no_other_holder(try_call(cluster, Call::Take(permit, &me, &|it| self.may_replace_lease(it))).await)
    }

    fn require_no_other_holder(&self, seen: Option<LockStatus>) -> Result<()> {
        seen.filter(|seen| !self.may_replace_lease(&seen.holder))
            .map_or(Ok(()), |seen| Err(self.refusal(&seen, &[LEASE])))
    }

    /// An older Lease goes too, if this run has had the cluster to itself: it may have restored that Lease.
    pub async fn release_lease(&self, permit: &Permit, cluster: &Cluster) {
        if self.api.get() != Api::Unused && !self.held.borrow().contains_key(LEASE) {
            let had_locks = self.has_taken_all.get();
            let may_delete = |holder: &Holder| holder.run == self.me.run || had_locks && holder.run < self.me.run;
            try_call(cluster, Call::Release(permit, &may_delete)).await;
        }
    }
}
