//! `etcd.member_rejoin`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::shell::quote;
use crate::model::work::{Change, Effect, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::{etcd_member, rejoin};

/// Moves the data of a stopped and removed member aside, adds the host again as a learner, and promotes it.
#[derive(Deserialize, JsonSchema)]
pub struct Rejoin {
    /// How long the learner may take to catch up; 30 minutes by default.
    learner_timeout: Option<HumanDuration>,
}

impl Action for Rejoin {
    const NAME: &str = "etcd.member_rejoin";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::AddsMember;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let facts = cx.facts().await?;
        let data_dir = &facts.member(&cx.host()?.name)?.data_dir;
        let change = format!("move its data to {data_dir}/member.before-RUN, add it as a learner, and promote it");
        // A plan still sees the member that an earlier step removes.
        let members = cx.cluster.membership().await?.members;
        let before =
            members.iter().filter(|entry| !entry.member.learner && !entry.is_at(cx.step_host.as_ref())).count();
        Ok(Finding::Needed(Change { voters: Some(Voters { before, after: before + 1 }), ..Change::new(change) }, ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = &cx.host()?.name;
        let facts = cx.facts().await?;
        let log = facts.member(host)?.deployment.log();
        let learner = rejoin::start_learner(cx).await?;
        let promoted = etcd_member::promote_started(cx, learner.id, &facts, self.learner_timeout).await;
        let promoted = promoted.map_err(|fault: Fault| fault.hint(format!("read {log} on {host}, then resume")))?;
        Ok(promoted.leaving(learner.kept_dir.map(|kept| {
            format!(
                "Delete the member's old data when you no longer need it. Run on {host}:\n  sudo rm -r {}",
                quote(&kept)
            )
        })))
    }
}
