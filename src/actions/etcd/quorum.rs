//! `etcd.quorum`

use futures::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::layout::kubeadm::ETCD;
use crate::model::fault::{Fault, Result};
use crate::model::work::quorum;
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::operations::running;

/// Requires that etcd answers a linearizable read, and that no second cluster accepts writes. A member list does not
/// show quorum.
#[derive(Deserialize, JsonSchema)]
pub struct Quorum {}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The revision that was read.
    revision: i64,
}

impl Query for Quorum {
    const NAME: &str = "etcd.quorum";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        running::await_changed(cx, ETCD, None).await?;
        cx.wait(0, async || self.look(cx).await).await
    }
}

impl Quorum {
    async fn look(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let membership = cx.cluster.membership().await?;
        membership.require_no_rival()?;
        let counts = format!("{} of {} voters answer", membership.healthy().count(), membership.voters());
        let lost = || {
            if membership.healthy().count() >= quorum(membership.voters()) {
                return Fault::new(format!("etcd has no quorum for now: {counts}, but a read through them times out"))
                    .hint("if that lasts, `runbook diagnose` checks their disks and the network between them");
            }
            Fault::new(format!("etcd has no quorum: {counts}"))
                .hint("bring the missing members back; `runbook status` says how")
        };
        let reads: Vec<_> = membership
            .healthy()
            .map(|(host, _)| async { cx.cluster.etcd(host).await?.prove_quorum().await }.boxed_local())
            .collect();
        if reads.is_empty() {
            return Err(lost());
        }
        let (revision, _) = futures::future::select_ok(reads).await.map_err(|_| lost())?;
        Ok(Output::new(format!("etcd has quorum: {counts}")).with(Outputs { revision }))
    }
}
