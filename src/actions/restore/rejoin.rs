//! `restore.rejoin`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{delete_later, kept_dir};
use crate::actions::Action;
use crate::cluster::store::member;
use crate::decide::etcd::membership;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::work::{Change, Finding, Output, Voters};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::{control_plane, etcd_member};

const JOIN: &str = r#"path=$(manifest_of etcd)
if [ -n "$is_stale" ] && [ -e "$data/member" ]; then
  require_etcd_stopped
  if [ -e "$kept" ]; then mv -T "$data/member" "$kept.$(date +%s)"; else mv -T "$data/member" "$kept"; fi
fi
copy_aside "$path"; replace_content "$path"
start_pods etcd
# A kubelet whose Node is not in the restored data may refuse the pod while it registers, and tries again only after a restart.
patience=100; while [ -z "$(pod_processes etcd)" ] && [ $((patience -= 1)) -gt 0 ]; do sleep 0.3; done
[ "$patience" != 0 ] || start_pods etcd
[ ! -e "$kept" ] || echo kept"#;

/// Makes a stopped member of the old cluster one of the restored cluster: as a learner, with its data set aside, and then a voter.
#[derive(Deserialize, JsonSchema)]
pub struct Rejoin {
    /// A host that is in the restored cluster already.
    seed: String,
}

impl Action for Rejoin {
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let before = cx.cluster.membership().await.map_or(1, |membership| membership.voters());
        let change = Change::new(format!("set its data aside, join {} as a learner, and promote it", self.seed));
        Ok(Finding::Needed(Change { voters: Some(Voters { before, after: before + 1 }), ..change }, ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let (host, seed) = (cx.host()?, &self.seed);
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
        let kept = kept_dir(cx, &etcd.data_dir);
        let variables = [("data", &*etcd.data_dir), ("kept", &kept), ("is_stale", if is_stale { "yes" } else { "" })];
        let join = control_plane::script(cx, JOIN, &variables).await?.stdin(edited);
        let had_data = cx.change("starting the learner", join).await?.contains("kept");
        let hint = |fault: Fault| fault.hint(format!("read {} on {}, then resume", etcd.log(), host.name));
        let promoted = etcd_member::promote(cx, id).await.map_err(hint)?;
        Ok(promoted.leaving(had_data.then(|| delete_later(&host.name, &kept))))
    }
}
