//! `etcd.backup`

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::cluster::collect::restore_tools;
use crate::cluster::store::backup::{self, CHECKSUMS, ETCD_FILES, FILES, FORMAT, RECORD, Record, SNAPSHOT};
use crate::decide::etcd::restore_tool;
use crate::formats::certificate::key_pins;
use crate::formats::manifest;
use crate::journal::run_directory::{sync_parent, write_private};
use crate::layout::facts::host::HostFacts;
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::model::to_value;
use crate::model::work::{Change, Effect};
use crate::operations::archive::pack;
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_snapshot;
use crate::operations::output::{Finding, Output};

/// Saves a verified snapshot, the PKI and the encryption configuration in a new local directory. Then it deletes this
/// cluster's oldest backups.
#[derive(Deserialize, JsonSchema)]
pub struct Backup {
    /// The directory for backups.
    dir: String,
    /// How many of this cluster's backups to keep, with the new one; 0 keeps all.
    #[serde(default)]
    keep: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The backup's directory.
    path: String,
    /// The snapshot's revision.
    revision: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Target {
    dir: PathBuf,
    expired: Vec<PathBuf>,
}

fn ca_of(facts: &HostFacts) -> String {
    key_pins(&facts.ca).into_iter().next().unwrap_or_default()
}

/// The flag names a path inside the API server's container.
fn encryption_config(facts: &HostFacts) -> Option<String> {
    let api = facts.api.as_ref()?;
    manifest::host_path(&api.manifest, api.flags.get("encryption-provider-config")?)
}

/// An external member's settings and CA, from which all its other certificates can be issued again.
fn external_files(facts: &HostFacts) -> Option<Vec<String>> {
    let etcd = facts.external_member()?;
    let ca = etcd.flags.get("trusted-ca-file")?;
    let ca = manifest::host_path(&etcd.settings, ca).unwrap_or(ca.to_owned());
    let key = etcd.has_ca_key.then(|| etcd.ca_key_path());
    Some([etcd.deployment.settings_path(), ca].into_iter().chain(key).collect())
}

/// A healthy member, and one with the key of an external etcd's CA if any has it.
async fn key_keeper(cx: &Reader<'_>) -> Result<(HostName, Arc<HostFacts>)> {
    for host in cx.cluster.membership().await?.healthy_hosts() {
        let facts = cx.cluster.facts(&host).await?;
        if facts.external_member().is_some_and(|etcd| etcd.has_ca_key) {
            return Ok((host, facts));
        }
    }
    cx.cluster.source(&[]).await
}

/// What would stand in the way of a restore. A backup is worth having all the same, so nothing here fails it.
async fn restore_warnings(cx: &Reader<'_>) -> Vec<String> {
    let members = cx.cluster.membership().await.map(|membership| membership.healthy_hosts()).unwrap_or_default();
    let tools = restore_tools::read_all(cx.cluster, cx.cluster.reachable(members.into_iter().collect()).await).await;
    let unknown = tools.iter().filter_map(|(host, tools)| {
        Some(format!("Could not check that {host} can restore etcd: {}", tools.as_ref().err()?.message))
    });
    let warning = |fault: Fault| format!("{}. Before you need to, {}", fault.message, fault.hint.unwrap_or_default());
    restore_tool::obstacles(&tools).into_iter().map(warning).chain(unknown).collect()
}

impl Action for Backup {
    const NAME: &str = "etcd.backup";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Contained;
    type Outputs = Outputs;
    type Memo = Target;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Target, Outputs>> {
        let dir = std::path::absolute(&self.dir).map_err(|error| Fault::io("use", self.dir.as_ref(), &error))?;
        require(dir.is_dir() || !dir.exists(), || format!("{} is not a directory", dir.display()))?;
        let ((donor, facts), (source, _)) = futures::try_join!(cx.cluster.donor(&[]), cx.cluster.source(&[]))?;
        // An empty store must never push real backups out.
        let holds_kubernetes = cx.cluster.etcd(&source).await?.status().await?.holds_kubernetes;
        require(holds_kubernetes, || format!("etcd on {source} contains no Kubernetes data"))
            .map_err(|fault| fault.hint("`runbook status` says what to do"))?;
        let mut expired: Vec<PathBuf> =
            backup::all_in(&dir).into_iter().filter(|(_, old)| old.ca == ca_of(&facts)).map(|(path, _)| path).collect();
        expired.truncate(if self.keep == 0 { 0 } else { expired.len().saturating_sub(self.keep - 1) });
        let extra = encryption_config(&facts).map(|path| format!(" and {path}")).unwrap_or_default();
        let warnings = restore_warnings(cx).await;
        let change = Change {
            notes: expired.iter().map(|path| format!("then delete {}", path.display())).chain(warnings).collect(),
            ..Change::new(format!(
                "save a snapshot from {source}, with the PKI of {donor}{extra}, in {}",
                dir.display()
            ))
        };
        Ok(Finding::Needed(change, Target { dir, expired }))
    }

    async fn apply(&self, cx: &Writer<'_>, target: &Target) -> Result<Output<Outputs>> {
        let directory = target.dir.join(&cx.job.run);
        let draft = target.dir.join(format!(".{}", cx.job.run));
        if !directory.exists() {
            fill(cx, &draft).await.inspect_err(|_| drop(std::fs::remove_dir_all(&draft)))?;
            let moved = std::fs::rename(&draft, &directory).and_then(|()| sync_parent(&directory));
            moved.map_err(|error| Fault::io("write", &directory, &error))?;
        }
        let Record { revision, keys, .. } = Record::read(&directory)?;
        let (_, keeper) = key_keeper(cx).await?;
        let keyless = keeper
            .external_member()
            .filter(|etcd| !etcd.has_ca_key)
            .map(|etcd| format!("Back up the key of etcd's CA yourself: no healthy member has {}", etcd.ca_key_path()));
        let warnings = restore_warnings(cx).await;
        let stuck = target.expired.iter().filter(|old| old.exists()).filter_map(|old| {
            Some(format!(
                "An old backup could not be deleted ({}). Check that it contains no files of yours, then run:\n  \
                 rm -r {}",
                delete(old).err()?,
                quote(&old.to_string_lossy())
            ))
        });
        Ok(Output::new(format!("verified backup of {keys} keys at revision {revision} in {}", directory.display()))
            .with(Outputs { path: directory.display().to_string(), revision })
            .leaving(stuck.chain(keyless).chain(warnings)))
    }
}

/// Deletes only what a backup consists of, and the record first: what is left is then never taken for a backup.
fn delete(directory: &Path) -> std::io::Result<()> {
    let mut files = [RECORD, SNAPSHOT, FILES, ETCD_FILES, CHECKSUMS].into_iter().map(|name| directory.join(name));
    files.try_for_each(|file| if file.exists() { std::fs::remove_file(file) } else { Ok(()) })?;
    std::fs::remove_dir(directory)
}

async fn fill(cx: &Writer<'_>, directory: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .map_err(|error| Fault::io("create", directory, &error))?;
    let ((donor, facts), (source, _)) = futures::try_join!(cx.cluster.donor(&[]), cx.cluster.source(&[]))?;
    let etcd = cx.cluster.etcd(&source).await?;
    etcd.prove_quorum().await?;
    let snapshot = etcd_snapshot::download(cx, &source, &directory.join(SNAPSHOT)).await?;
    require(snapshot.status.holds_kubernetes, || format!("the snapshot from {source} contains no Kubernetes data"))?;

    let paths: Vec<String> =
        std::iter::once(facts.layout.pki_dir.to_owned()).chain(encryption_config(&facts)).collect();
    let mut files = vec![(FILES, pack(cx, &donor, &paths).await?)];
    let (keeper, member) = key_keeper(cx).await?;
    if let Some(paths) = external_files(&member) {
        files.push((ETCD_FILES, pack(cx, &keeper, &paths).await?));
    }
    let record = Record {
        format: FORMAT,
        taken: jiff::Timestamp::now(),
        ca: ca_of(&facts),
        etcd_version: etcd.status().await?.version,
        revision: snapshot.status.revision,
        keys: snapshot.keys,
        sha256: snapshot.sha256.clone(),
        host: source,
    };
    let record = format!("{:#}\n", to_value(record));
    let mut checksums = format!("{}  {SNAPSHOT}\n", snapshot.sha256);
    for (name, content) in files {
        checksums += &format!("{}  {name}\n", sha256(&content));
        write_private(&directory.join(name), &content)?;
    }
    checksums += &format!("{}  {RECORD}\n", sha256(&record));
    write_private(&directory.join(CHECKSUMS), checksums.as_bytes())?;
    write_private(&directory.join(RECORD), record.as_bytes())
}
