//! `etcd.member_update`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::model::etcd::{Id, Member};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};

/// Gives a running member the peer URLs that its own settings advertise.
#[derive(Deserialize, JsonSchema)]
pub struct MemberUpdate {
    /// The member's host.
    host: HostName,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Urls {
    id: Id,
    before: Vec<String>,
    after: Vec<String>,
}

impl MemberUpdate {
    async fn member(&self, cx: &Reader<'_>) -> Result<Member> {
        let etcd = cx.cluster.etcd(&self.host).await?;
        etcd.prove_quorum().await?;
        let status = etcd.status().await?;
        let own = status.members.into_iter().find(|member| member.id == status.member);
        own.ok_or_else(|| Fault::new(format!("etcd on {} does not list itself", self.host)))
    }

    async fn set(&self, cx: &Writer<'_>, id: Id, urls: &[String]) -> Result<Output> {
        cx.wait(120, async || {
            if self.member(cx).await?.peer_urls != urls {
                cx.cluster.etcd(&self.host).await?.set_peer_urls(cx.permit, id, urls).await?;
            }
            require(self.member(cx).await?.peer_urls == urls, || "the member has its earlier peer URL".to_owned())
        })
        .await?;
        Ok(Output::new(format!("the member {id} has the peer URL {}", urls.join(","))))
    }
}

impl Action for MemberUpdate {
    const NAME: &str = "etcd.member_update";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Urls;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Urls>> {
        // In a run, it may only just have started.
        let seconds = if cx.cluster.run_started.get().is_some() { 120 } else { 0 };
        let member = cx.wait(seconds, async || self.member(cx).await).await?;
        let facts = cx.cluster.facts(&self.host).await?;
        let mut after: Vec<String> = facts.member(&self.host)?.peer_url.split(',').map(str::to_owned).collect();
        after.sort();
        if member.peer_urls == after {
            return Ok(Finding::settled(format!("the member has the peer URL {}", after.join(","))));
        }
        let change = Change::new(format!("set the peer URL of the member {} to {}", member.id, after.join(",")));
        Ok(Finding::Needed(change, Urls { id: member.id, before: member.peer_urls, after }))
    }

    async fn apply(&self, cx: &Writer<'_>, urls: &Urls) -> Result<Output> {
        self.set(cx, urls.id, &urls.after).await
    }
}

impl Reversible for MemberUpdate {
    async fn undo(&self, cx: &Writer<'_>, urls: &Urls) -> Result<Output> {
        self.set(cx, urls.id, &urls.before).await
    }
}
