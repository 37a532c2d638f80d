//! `restore.stage`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{staging_dir, tool};
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::store::member;
use crate::formats::snapshot::Snapshot;
use crate::layout::facts::host::HostFacts;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_snapshot::{HostCopy, save, upload};
use crate::operations::output::{Finding, Output};
use crate::shell::{one_liner, script};

/// Restores a one-member cluster beside the host's data, and verifies it. It uses the member's own tools, or else an
/// etcdutl on the host or in another etcd image there. Nothing that is running is touched.
#[derive(Deserialize, JsonSchema)]
pub struct Stage {
    /// A snapshot file or a backup; by default the host's own member is the source.
    snapshot: Option<String>,
    /// The file of the private key that decrypts it.
    identity: Option<String>,
    /// The hash that the snapshot must have.
    sha256: Option<String>,
    /// What to add to the revision, which is then marked compacted.
    #[serde(default)]
    bump: i64,
    /// Stage only if the host's stopped member is past this revision.
    if_beyond: Option<i64>,
    /// With `if_beyond`: other stopped members, which must not be ahead of it.
    #[serde(default)]
    others: Vec<HostName>,
    /// An etcdutl on this machine, which is uploaded if the host has none.
    etcdutl: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The ID that the restored cluster will have.
    cluster_id: Id,
    /// The revision that its source had.
    source_revision: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    File,
    RunningMember,
    MembersFiles,
}

impl Stage {
    /// The host's revision by its files, once no other member is found ahead of it.
    async fn stopped_revision(&self, cx: &Reader<'_>, facts: &HostFacts) -> Result<i64> {
        let host = cx.host()?;
        let own = member::read(host, facts.etcd_dir()).await?;
        let own = own.ok_or_else(|| Fault::new(format!("{} has no etcd data", host.name)))?;
        for other in &self.others {
            let machine = cx.cluster.fleet.host(other)?;
            let facts = cx.cluster.facts(other).await?;
            match member::read(&machine, facts.etcd_dir()).await {
                Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
                Ok(Some(theirs)) if theirs.cluster == own.cluster && theirs.revision > own.revision => {
                    return Err(Fault::new(format!("{other} now has a higher revision than {}", host.name))
                        .hint("the cluster had quorum meanwhile; check `runbook status`, and start again"));
                }
                _ => {}
            }
        }
        Ok(own.revision)
    }

    /// Puts the snapshot to restore into the staging directory, unless the member's files are the source.
    async fn provide(&self, cx: &Writer<'_>, source: Source, staging: &str) -> Result<Option<Snapshot>> {
        let host = cx.host()?;
        let copy = HostCopy { directory: staging, name: "source.db" };
        let path = self.snapshot.as_deref().unwrap_or_default();
        Ok(match source {
            Source::MembersFiles => None,
            Source::RunningMember => {
                Some(save(cx, host, &cx.snapshot_dir.join(format!("{}.db", cx.job.name)), copy).await?.snapshot)
            }
            Source::File => {
                let backup = cx.backup(path, self.identity.as_deref()).await?;
                require(self.sha256.as_ref().is_none_or(|sha256| *sha256 == backup.snapshot.sha256), || {
                    format!("{path} has changed since it was chosen")
                })?;
                upload(cx, host, (&backup.snapshot_file, &backup.snapshot), copy).await?;
                Some(backup.snapshot.clone())
            }
        })
    }
}

impl Action for Stage {
    const NAME: &str = "restore.stage";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;
    type Memo = Source;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Source, Outputs>> {
        let host = cx.host()?;
        let facts = cx.cluster.facts(&host.name).await?;
        let answers = async || async { cx.cluster.etcd(&host.name).await?.status().await }.await.is_ok();
        let (source, origin) = match (&self.snapshot, self.if_beyond) {
            (Some(path), _) => (Source::File, path.clone()),
            (None, Some(staged)) if self.stopped_revision(cx, &facts).await? <= staged => {
                return Ok(Finding::settled(format!("{} is still at revision {staged}", host.name)));
            }
            (None, None) if answers().await => (Source::RunningMember, "a snapshot of its running member".to_owned()),
            (None, _) => (Source::MembersFiles, "a copy of its member's files".to_owned()),
        };
        let tool = tool::find(cx, &facts, self.etcdutl.as_deref()).await?;
        let summary = format!("restore {origin} into a staging directory in {}, using {tool}", facts.etcd_dir());
        Ok(Finding::Needed(Change::new(summary), source))
    }

    async fn apply(&self, cx: &Writer<'_>, source: &Source) -> Result<Output<Outputs>> {
        let host = cx.host()?;
        let facts = cx.cluster.facts(&host.name).await?;
        let staging = staging_dir(&cx.job.run, facts.etcd_dir());
        let found = tool::find(cx, &facts, self.etcdutl.as_deref()).await?;
        let place = tool::provide(cx, found, &staging).await?;
        let snapshot = self.provide(cx, *source, &staging).await?;
        let summary = snapshot.map(|snapshot| format!(", from {}", snapshot.location)).unwrap_or_default();
        let etcd = facts.member(&host.name)?;
        let restore = script!(
            "scripts/stage.sh" for facts,
            IMAGE = etcd.image,
            TOOLS_DIR = facts.service().map(|service| service.directory()),
            TOOL_PLACE = place.for_script(),
            MEMBER = etcd.name,
            PEER_URL = etcd.peer_url,
            STAGING = staging,
            // The IDs follow from the token, so they are new, and the same at every try.
            TOKEN = cx.job.run,
            BUMP = self.bump.max(0),
            REPLAY = *source == Source::MembersFiles
        );
        cx.change("the staged restore", restore.timeout(cx.timeout(1800))).await?;

        let staged = member::read(host, &format!("{staging}/restored")).await?;
        let staged =
            staged.filter(|staged| staged.holds_kubernetes && staged.revision > self.bump).ok_or_else(|| {
                Fault::new("the staged restore does not contain the cluster's data").hint("try another source")
            })?;
        Ok(Output::new(format!("staged cluster {} at revision {}{summary}", staged.cluster, staged.revision))
            .with(Outputs { cluster_id: staged.cluster, source_revision: staged.revision - self.bump.max(0) }))
    }
}

impl Reversible for Stage {
    async fn undo(&self, cx: &Writer<'_>, _: &Source) -> Result<Output> {
        let host = cx.host()?;
        let facts = cx.cluster.facts(&cx.host()?.name).await?;
        // Not a job: that needs room on a disk which this very directory may have filled.
        let remove = one_liner!(r#"rm -rf "$STAGING""#, STAGING = staging_dir(&cx.job.run, facts.etcd_dir()));
        host.upload(cx.permit, remove, tokio::io::empty()).await?.ok("removing the staging directory")?;
        Ok(Output::new("removed the staging directory"))
    }
}
