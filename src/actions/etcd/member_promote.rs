//! `etcd.member_promote`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::decide::etcd::membership::member_at;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Effect, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_member::promote;
use crate::operations::output::{Finding, Output};

/// Makes a learner a voter, once it has caught up.
#[derive(Deserialize, JsonSchema)]
pub struct Promote {
    /// The learner's peer URL.
    peer_url: String,
}

impl Action for Promote {
    const NAME: &str = "etcd.member_promote";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Irreversible;
    type Outputs = ();
    type Memo = Id;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Id>> {
        let membership = cx.cluster.membership().await?;
        let known = membership.members.iter().flat_map(|entry| &entry.member.peer_urls);
        let entry =
            member_at(&membership, &self.peer_url).ok_or_else(|| Fault::unknown("member", &self.peer_url, known))?;
        if !entry.member.learner {
            return Ok(Finding::settled(format!("{} is a voter", entry.label())));
        }
        let voters = Some(Voters { before: membership.voters(), after: membership.voters() + 1 });
        Ok(Finding::Needed(Change { voters, ..Change::new(format!("promote {}", entry.label())) }, entry.member.id))
    }

    async fn apply(&self, cx: &Writer<'_>, id: &Id) -> Result<Output> {
        promote(cx, *id, 300).await
    }
}
