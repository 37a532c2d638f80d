//! `etcd.member_add`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::decide::etcd::membership::{Membership, initial_cluster, member_at};
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Effect, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_health::require_healthy;
use crate::operations::etcd_member::{self, ensure};
use crate::operations::output::{Finding, Output};

/// Adds a learner. Quorum is unaffected.
#[derive(Deserialize, JsonSchema)]
pub struct AddLearner {
    /// The new member's name.
    name: String,
    /// Its peer URL, such as `https://10.0.0.4:2380`.
    peer_url: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The member's ID.
    id: Id,
    /// The `--initial-cluster` to start it with.
    initial_cluster: String,
}

impl AddLearner {
    fn describe(&self, membership: &Membership) -> Option<Output<Outputs>> {
        let id = member_at(membership, &self.peer_url)?.member.id;
        Some(
            Output::new(format!("{} is member {id}", self.peer_url))
                .with(Outputs { id, initial_cluster: initial_cluster(membership, id, &self.name) }),
        )
    }
}

impl Action for AddLearner {
    const NAME: &str = "etcd.member_add";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = Outputs;
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<(), Outputs>> {
        if let Some(output) = self.describe(&cx.cluster.membership().await?) {
            return Ok(Finding::Settled(output));
        }
        let voters = require_healthy(cx, &[]).await?.voters();
        let change = Change::new(format!("add {} to etcd as a learner", self.peer_url));
        Ok(Finding::Needed(Change { voters: Some(Voters { before: voters, after: voters }), ..change }, ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output<Outputs>> {
        self.describe(&ensure(cx, &self.peer_url).await?).ok_or_else(|| Fault::new("the learner is not listed"))
    }
}

impl Reversible for AddLearner {
    async fn undo(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        match member_at(&cx.cluster.membership().await?, &self.peer_url) {
            Some(entry) => etcd_member::remove(cx, entry.member.id).await,
            None => Ok(Output::new(format!("{} is not a member", self.peer_url))),
        }
    }
}
