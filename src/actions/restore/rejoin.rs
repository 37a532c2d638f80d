//! `restore.rejoin`

use schemars::JsonSchema;
use serde::Deserialize;

use super::delete_later;
use crate::actions::{Action, Scope};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect, Voters};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::operations::{etcd_member, rejoin};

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
        let learner = rejoin::start_learner(cx).await?;
        let hint = |fault: Fault| fault.hint(format!("read {} on {}, then resume", etcd.deployment.log(), host.name));
        let promoted = etcd_member::promote(cx, learner.id, 300).await.map_err(hint)?;
        Ok(promoted.leaving(learner.kept_dir.map(|kept| delete_later(&host.name, &kept))))
    }
}
