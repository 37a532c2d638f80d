//! `etcd.snapshot`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::shell::quote_all;
use crate::model::text::mebibytes;
use crate::model::work::{Change, Effect};
use crate::operations::archive::pack;
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_snapshot::{HostCopy, Saved, save};
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// Saves a snapshot locally and on a member's host, and verifies both. It refuses if no member has disk space for it.
/// That host keeps the last three runs' snapshots.
#[derive(Deserialize, JsonSchema)]
pub struct Snapshot {
    /// Hosts to use only as a last resort.
    #[serde(default)]
    without: Vec<HostName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The snapshot on this machine.
    path: String,
    /// The host that keeps a copy.
    host: HostName,
    /// The copy on that host.
    host_path: String,
    /// The snapshot's hash.
    sha256: String,
}

const RUNS_KEPT: usize = 3;
/// Beside the copy, etcd needs room to grow and to defragment. It exits if a write fails.
const LEAST_SPARE_BYTES: i64 = 512 << 20;

/// The member's host that keeps the copy.
struct Keeper {
    host: HostName,
    /// The directories of earlier runs' snapshots, oldest first.
    earlier: Vec<String>,
}

impl Keeper {
    fn expired(&self) -> &[String] {
        &self.earlier[..self.earlier.len().saturating_sub(RUNS_KEPT - 1)]
    }
}

impl Snapshot {
    /// The usual source if it has room, else another healthy member that has.
    async fn keeper(&self, cx: &Reader<'_>) -> Result<Keeper> {
        let membership = cx.cluster.membership().await?;
        let bytes = membership.healthy().map(|(_, status)| status.db_bytes).max().unwrap_or(0);
        let needed = bytes.saturating_add(bytes.max(LEAST_SPARE_BYTES));
        let mut faults = Vec::new();
        for host in cx.cluster.sources(&membership, &self.without).await? {
            let machine = cx.cluster.fleet.host(&host)?;
            let seen = machine.sections(script!("scripts/snapshots.sh")).await?;
            let free = seen.kib("free-kib").unwrap_or(0);
            let earlier = seen.lines("earlier");
            if free >= needed {
                return Ok(Keeper { host, earlier });
            }
            let mut hint = "free some space there, or point `runbook_host_dir` at a larger disk".to_owned();
            if !earlier.is_empty() {
                hint += &format!("; this deletes its earlier snapshots: rm -r {}", quote_all(&earlier));
            }
            let sizes = format!("it has {} free, and needs {}", mebibytes(free), mebibytes(needed));
            faults.push(
                Fault::new(format!("{host} does not have enough disk space for an etcd snapshot: {sizes}")).hint(hint),
            );
        }
        Err(Fault::all(faults).err().unwrap_or_else(|| Fault::new("no etcd member is healthy")))
    }
}

impl Action for Snapshot {
    const NAME: &str = "etcd.snapshot";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Contained;
    type Outputs = Outputs;
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<(), Outputs>> {
        let keeper = self.keeper(cx).await?;
        let host = &keeper.host;
        let mut change =
            Change::new(format!("save a snapshot from {host}, verify it, and keep it there and on this machine"));
        change.notes.extend(keeper.expired().iter().map(|path| format!("then delete the old snapshot {path}")));
        Ok(Finding::Needed(change, ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output<Outputs>> {
        let mut keeper = self.keeper(cx).await?;
        keeper.earlier.retain(|path| !path.ends_with(&cx.job.run));
        let donor = keeper.host.clone();
        let facts = cx.cluster.facts(&donor).await?;
        // The read makes the member catch up, so the snapshot holds every acknowledged write.
        cx.cluster.etcd(&donor).await?.prove_quorum().await?;
        let name = format!("{}.db", cx.job.name);
        let host = cx.cluster.fleet.host(&donor)?;
        let copy = HostCopy { directory: &format!("backups/{}", cx.job.run), name: &name };
        let Saved { snapshot: saved, host_path } = save(cx, &host, &cx.snapshot_dir.join(&name), copy).await?;
        let key_directories: Vec<String> = facts.key_directories().into_iter().map(str::to_owned).collect();
        let pki = pack(cx, &donor, &key_directories).await?;
        let keep_pki = script!(
            "scripts/keep-pki.sh",
            RUN = cx.job.run,
            SHA256 = sha256(&pki),
            EXPIRED = keeper.expired().join("\n")
        );
        host.upload(cx.permit, keep_pki, pki.as_slice())
            .await?
            .ok(&format!("{donor}: saving the PKI beside the snapshot"))?;
        let summary = format!("verified snapshot at {} and {donor}:{host_path}", saved.location);
        Ok(Output::new(summary).with(Outputs { path: saved.location, host: donor, host_path, sha256: saved.sha256 }))
    }
}
