//! `etcd.join_host`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::decide::etcd::membership;
use crate::formats::manifest;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Diff, Effect, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_member;
use crate::operations::join::etcd_host::NewEtcdHost;
use crate::operations::join::joining_node::require_blank;
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::output::{Finding, Output};
use crate::operations::reset::{self, ResetPart};
use crate::shell::{Script, script};

/// Adds a blank host to an external etcd that kubeadm has set up, as a learner, then promotes it. The host gets a
/// healthy member's manifest and kubelet settings, and certificates from the existing CA. A failed join is undone.
#[derive(Deserialize, JsonSchema)]
pub struct JoinHost {
    /// The hosts being removed; copied from only as a last resort.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// How long the new member may take to catch up; 30m by default.
    learner_timeout: Option<HumanDuration>,
}

impl Action for JoinHost {
    const NAME: &str = "etcd.join_host";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Commits;
    const IMPACT: Impact = Impact::AddsMember;
    type Outputs = ();
    /// The new member's peer URL.
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String>> {
        let host = &cx.host()?.name;
        let membership = cx.cluster.membership().await?;
        if membership.healthy_hosts().contains(host) {
            return Ok(Finding::settled(format!("{host} is a voter")));
        }
        let new = NewEtcdHost::look(cx, host, &self.replacing).await?;
        // The undo resets the host, so it must have had nothing to lose.
        require_blank(host, &new.joining.preflight.leftovers)?;
        let text = new.manifest()?;
        let flags = manifest::flags(&text).unwrap_or_default();
        let peer_url = flags.get("initial-advertise-peer-urls").unwrap_or_default().to_owned();
        let peer = &new.preparation.peer;
        let change = Change {
            voters: Some(Voters { before: membership.voters(), after: membership.voters() + 1 }),
            ..Change::new(format!("join at {peer_url}, with the manifest of {peer} and new certificates"))
        };
        let diff = Diff::new(format!("etcd.yaml, compared with {peer}'s"), &new.peer()?.settings, &text);
        Ok(Finding::Needed(change.diff(diff), peer_url))
    }

    async fn apply(&self, cx: &Writer<'_>, peer_url: &String) -> Result<Output> {
        let host = &cx.host()?.name;
        let new = NewEtcdHost::look(cx, host, &self.replacing).await?;
        let install = new.set_up(cx).await?.then(new.certificates(cx, &self.replacing).await?);

        let membership = etcd_member::ensure(cx, peer_url).await?;
        let id = membership::member_at(&membership, peer_url).map(|entry| entry.member.id).unwrap_or_default();
        let text = manifest::joining(&new.manifest()?, &membership::initial_cluster(&membership, id, host))?;
        let start = script!("scripts/start-pod.sh" for new.peer_facts, TEXT = text);
        cx.change("starting the learner", install.then(start)).await?;
        StagingDir::clear(cx).await?;
        let log = new.peer()?.deployment.log();
        let promoted = etcd_member::promote_started(cx, id, &new.peer_facts, self.learner_timeout).await;
        let promoted = promoted.map_err(|fault: Fault| fault.hint(format!("read {log} on {host}")))?;
        Ok(promoted.leaving(new.preparation.follow_ups()))
    }
}

impl Reversible for JoinHost {
    async fn undo(&self, cx: &Writer<'_>, peer_url: &String) -> Result<Output> {
        // The member goes first: stopping a voter could cost the quorum that its removal needs.
        if let Some(entry) = membership::member_at(&cx.cluster.membership().await?, peer_url) {
            etcd_member::remove(cx, entry.member.id).await?;
        }
        StagingDir::clear(cx).await?;
        let kept = reset::undo_join(cx, Script::default(), &[ResetPart::Etcd, ResetPart::Node]).await?;
        Ok(Output::new(format!("removed {} from etcd and reset it; its files are in {kept}", cx.host()?.name)))
    }
}
