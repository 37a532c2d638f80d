//! `etcd.health`

use std::time::Duration;

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::decide::etcd::inconsistency::Inconsistency;
use crate::decide::etcd::membership::Membership;
use crate::layout::kubeadm::ETCD;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::etcd_health::healthy;
use crate::operations::output::Output;
use crate::operations::running;

const DEFAULT_ELECTION_MILLIS: u64 = 1000;
/// etcd's own limit.
const LONGEST_ELECTION_MILLIS: u64 = 50_000;

/// Requires healthy members at the same revision, a stable leader, and no unknown member, learner, alarm or split brain.
#[derive(Deserialize, JsonSchema)]
pub struct Health {
    /// Hosts whose members may be down, and must not be needed for quorum.
    #[serde(default)]
    without: Vec<HostName>,
    /// Like `without`, but ignored if `etcd.order` would add their replacements first.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// How many voters there must be.
    voters: Option<usize>,
    /// Also compare every member's hash of its keys at one revision.
    #[serde(default)]
    equal_hashes: bool,
    /// Ignore a NOSPACE alarm.
    #[serde(default)]
    allow_no_space: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The leader's host.
    leader: HostName,
    /// How many voters there are.
    voters: usize,
    /// A revision that every member has reached.
    revision: i64,
}

impl Query for Health {
    const NAME: &str = "etcd.health";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        running::await_changed(cx, ETCD, None).await?;
        cx.wait(5, async || self.look(cx).await).await
    }
}

impl Health {
    async fn look(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let mut without = self.without.clone();
        if !self.replacing.is_empty() && !cx.cluster.membership().await?.grows_first(&self.replacing) {
            without.extend(self.replacing.clone());
        }
        let (membership, revisions) = healthy(cx, &without, self.allow_no_space).await?;
        Fault::all(Inconsistency::find(&revisions).map(|found| found.fault()))?;
        let revision = revisions.values().map(|seen| seen.second).min().unwrap_or(0);
        let voters = membership.voters();
        require(self.voters.is_none_or(|wanted| wanted == voters), || {
            format!("etcd has {voters} voters, not {}", self.voters.unwrap_or(0))
        })?;
        let leadership = |membership: &Membership| {
            membership.leader().map(|(entry, term)| (entry.host.clone().unwrap_or_default(), term))
        };
        let window = tokio::time::sleep(election_timeout(cx, &membership).await?);
        let (hashes, ()) = futures::join!(self.compare_hashes(cx, &membership, revision), window);
        let before = leadership(&membership);
        let now = leadership(&cx.cluster.membership().await?);
        let (leader, _) = now.filter(|now| Some(now) == before.as_ref()).ok_or_else(|| {
            Fault::new("etcd's leader is not stable").hint("look for a slow disk or a bad link between the members")
        })?;
        let summary =
            format!("{} of {voters} voters healthy, stable leader {leader}{}", membership.healthy().count(), hashes?);
        Ok(Output::new(summary).with(Outputs { leader, voters, revision }))
    }

    async fn compare_hashes(&self, cx: &Reader<'_>, membership: &Membership, revision: i64) -> Result<String> {
        if !self.equal_hashes {
            return Ok(String::new());
        }
        let hosts = membership.healthy_hosts();
        let hashes =
            try_join_all(hosts.iter().map(async |host| cx.cluster.etcd(host).await?.hash(revision).await)).await?;
        if hashes.windows(2).all(|pair| pair[0] == pair[1]) {
            return Ok(format!(", equal hashes at revision {revision}"));
        }
        let each: Vec<String> = hosts
            .iter()
            .zip(&hashes)
            .map(|(host, (hash, compacted))| format!("{host} {hash:x} (compacted at {compacted})"))
            .collect();
        Err(Fault::new(format!("the members' data differs at revision {revision}: {}", each.join(", ")))
            .hint("rebuild the member that differs with repair-member"))
    }
}

/// A leader that outlasts it is being heard by its followers.
async fn election_timeout(cx: &Reader<'_>, membership: &Membership) -> Result<Duration> {
    let mut longest = DEFAULT_ELECTION_MILLIS;
    for (host, _) in membership.healthy() {
        let set = cx.cluster.facts(host).await?.member(host)?.flags.get("election-timeout").map(str::parse::<u64>);
        longest = longest.max(set.and_then(Result::ok).unwrap_or(0));
    }
    Ok(Duration::from_millis(longest.min(LONGEST_ELECTION_MILLIS)))
}
