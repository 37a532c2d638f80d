//! `restore.rejoin`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{delete_later, kept_dir};
use crate::actions::{Action, Scope};
use crate::cluster::store::member;
use crate::decide::etcd::membership;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect, Voters};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_member;
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// Backs up a stopped old member's data, adds the member to the restored cluster as a learner, and promotes it.
#[derive(Deserialize, JsonSchema)]
pub struct Rejoin {
    /// A host that is in the restored cluster already.
    seed: HostName,
}

impl Action for Rejoin {
    const NAME: &str = "restore.rejoin";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::AddsMember;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let before = cx.cluster.membership().await.map_or(1, |membership| membership.voters());
        let change = Change::new(format!(
            "move its old data to member.before-RUN, join {} as a learner, and promote it",
            self.seed
        ));
        Ok(Finding::Needed(Change { voters: Some(Voters { before, after: before + 1 }), ..change }, ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = cx.host()?;
        let seed = &self.seed;
        let facts = cx.cluster.facts(&host.name).await?;
        let etcd = facts.member(&host.name)?;
        cx.wait(60, async || {
            let is_healthy = cx.cluster.membership().await?.healthy_hosts().contains(seed);
            require(is_healthy, || format!("{seed} is not a healthy voter"))
        })
        .await?;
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
        let hint = |fault: Fault| fault.hint(format!("read {} on {}, then resume", etcd.deployment.log(), host.name));
        let promoted = etcd_member::promote(cx, id, 300).await.map_err(hint)?;
        Ok(promoted.leaving(had_data.then(|| delete_later(&host.name, &kept))))
    }
}
