//! `etcd.backup`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::cluster::collect::{files, restore_tools};
use crate::cluster::store::backup::location::Location;
use crate::cluster::store::backup::record::{self, ETCD_FILES, FILES, FORMAT, NODE, NODE_FILES, Record, SNAPSHOT};
use crate::cluster::store::{self, KUBE_SYSTEM_KEY};
use crate::decide::ca;
use crate::decide::etcd::restore_tool;
use crate::decide::node::setup::host_setup::file_name;
use crate::decide::rebuild::template::SavedEtcdService;
use crate::formats::archive;
use crate::formats::certificate::key_pins;
use crate::layout::facts::host::HostFacts;
use crate::local::encryption;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::shell::quote;
use crate::model::work::{Change, Effect};
use crate::model::{text, to_value};
use crate::operations::archive::{pack, read_files};
use crate::operations::backup::contents;
use crate::operations::backup::draft::{self, Draft};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_snapshot;
use crate::operations::output::{Finding, Output};

/// Saves a verified snapshot, the PKI and a control-plane node's configuration in a new directory, on this machine or
/// in S3. Then it deletes this cluster's oldest backups there.
#[derive(Deserialize, JsonSchema)]
pub struct Backup {
    /// The directory for backups, or `s3://BUCKET/PREFIX`.
    dir: String,
    /// How many of this cluster's backups to keep, with the new one; 0 keeps all.
    #[serde(default)]
    keep: usize,
    /// age or SSH public keys, or files of them, separated by commas. S3 requires it.
    encrypt_to: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The backup's directory or URL.
    path: String,
    /// The snapshot's revision.
    revision: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Target {
    dir: String,
    expired: Vec<String>,
    #[serde(default)]
    public_keys: Vec<String>,
    /// The newest that a rebuild can use. It stays if the new backup is no such one.
    #[serde(default)]
    last_with_node: Option<String>,
}

fn ca_of(facts: &HostFacts) -> String {
    key_pins(&facts.ca).into_iter().next().unwrap_or_default()
}

/// What would stand in the way of a restore. A backup is worth having all the same, so nothing here fails it.
async fn restore_warnings(cx: &Reader<'_>) -> Vec<String> {
    let Ok(membership) = cx.cluster.membership().await else { return Vec::new() };
    let inconsistency = cx.cluster.inconsistency(membership.healthy()).await;
    let differs = inconsistency.map(|found| format!("{}. Run `runbook status`", found.describe()));
    let members = membership.healthy_hosts();
    let tools = restore_tools::read_all(cx.cluster, cx.cluster.reachable(members.into_iter().collect()).await).await;
    let unknown = tools.iter().filter_map(|(host, tools)| {
        Some(format!("Could not check that {host} can restore etcd: {}", tools.as_ref().err()?.message))
    });
    let warning = |fault: Fault| format!("{}. Before you need to, {}", fault.message, fault.hint.unwrap_or_default());
    restore_tool::obstacles(&tools).into_iter().map(warning).chain(unknown).chain(differs).collect()
}

impl Action for Backup {
    const NAME: &str = "etcd.backup";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Contained;
    type Outputs = Outputs;
    type Memo = Target;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Target, Outputs>> {
        let dir = Location::parse(&self.dir)?;
        let public_keys = self.encrypt_to.as_deref().map(encryption::public_keys).transpose();
        let public_keys = public_keys.map_err(|fault| fault.within("encrypt_to"))?.unwrap_or_default();
        match &dir {
            Location::Local(path) => require(path.is_dir() || !path.exists(), || format!("{dir} is not a directory"))?,
            Location::S3 { .. } => require(!public_keys.is_empty(), || {
                "a backup contains every Secret and the CA's key, so it is never uploaded without encryption".to_owned()
            })
            .map_err(|fault| fault.hint("add -e encrypt_to=FILE, with a file of age or SSH public keys"))?,
        }
        let ((donor, facts), (source, _)) = futures::try_join!(contents::donor(cx), cx.cluster.source(&[]))?;
        // An empty store must never push real backups out.
        let holds_kubernetes = cx.cluster.etcd(&source).await?.status().await?.holds_kubernetes;
        require(holds_kubernetes, || format!("etcd on {source} contains no Kubernetes data"))
            .map_err(|fault| fault.hint("`runbook status` says what to do"))?;
        let namespace = cx.cluster.etcd(&source).await?.get(&facts.etcd_key(KUBE_SYSTEM_KEY)).await?;
        let uid = namespace.and_then(|object| store::uid_in(&object));
        let mut own = record::all_in(&dir).await?;
        let cas = ca::lineage(&ca_of(&facts), [&*facts]);
        own.retain(|(_, old)| old.is_of_cluster(&cas, uid.as_ref()));
        let last_with_node = own.iter().rfind(|(_, old)| old.has_node).map(|(location, _)| location.to_string());
        let mut expired: Vec<String> = own.iter().map(|(location, _)| location.to_string()).collect();
        expired.truncate(if self.keep == 0 { 0 } else { expired.len().saturating_sub(self.keep - 1) });
        let mut summary = format!("save a snapshot from {source}, with the PKI and configuration of {donor}, in {dir}");
        summary.extend(public_keys.iter().map(|key| format!("\nencrypt it to {key}")));
        let deletions = expired.iter().map(|location| format!("then delete {location}"));
        let in_clear = public_keys
            .is_empty()
            .then(|| "it contains every Secret, and is encrypted only with `encrypt_to`".to_owned());
        let change = Change {
            notes: deletions.chain(in_clear).chain(restore_warnings(cx).await).collect(),
            ..Change::new(summary)
        };
        Ok(Finding::Needed(change, Target { dir: dir.to_string(), expired, public_keys, last_with_node }))
    }

    async fn apply(&self, cx: &Writer<'_>, target: &Target) -> Result<Output<Outputs>> {
        let dir = Location::parse(&target.dir)?;
        let backup = dir.join(&cx.job.run);
        let mut follow_ups = Vec::new();
        let Record { revision, keys, has_node, .. } = match Record::read(&backup).await? {
            Some(record) => record,
            None => save(cx, &dir, &target.public_keys, &mut follow_ups).await?,
        };
        for old in target.expired.iter().filter(|old| has_node || Some(*old) != target.last_with_node.as_ref()) {
            let location = Location::parse(old)?;
            let Err(fault) = draft::delete(cx, &location).await else { continue };
            follow_ups.push(match location {
                Location::S3 { .. } => format!("Delete the old backup {old} yourself: {}", fault.message),
                Location::Local(_) => format!(
                    "An old backup could not be deleted ({}). Check that it contains no files of yours, then run:\n  \
                     rm -r {}",
                    fault.message,
                    quote(old)
                ),
            });
        }
        let (_, keeper) = contents::key_keeper(cx).await?;
        let keyless = keeper
            .external_member()
            .filter(|etcd| !etcd.has_ca_key)
            .map(|etcd| format!("Back up the key of etcd's CA yourself: no healthy member has {}", etcd.ca_key_path()));
        let encryption = match target.public_keys.len() {
            0 => String::new(),
            count => format!(", encrypted to {}", text::count(count, "key")),
        };
        Ok(Output::new(format!("verified backup of {keys} keys at revision {revision} in {backup}{encryption}"))
            .with(Outputs { path: backup.to_string(), revision })
            .leaving(follow_ups.into_iter().chain(keyless).chain(restore_warnings(cx).await)))
    }
}

async fn save(cx: &Writer<'_>, dir: &Location, public_keys: &[String], follow_ups: &mut Vec<String>) -> Result<Record> {
    let mut draft = Draft::new(dir, &cx.job.run, public_keys);
    let ((donor, facts), (source, _)) = futures::try_join!(contents::donor(cx), cx.cluster.source(&[]))?;
    let etcd = cx.cluster.etcd(&source).await?;
    etcd.prove_quorum().await?;
    let file = draft.add(SNAPSHOT, async |mut sink| etcd_snapshot::receive(cx, &source, &mut sink).await).await?;
    let snapshot = etcd_snapshot::verify(&file, &source).await?;
    require(snapshot.status.holds_kubernetes, || format!("the snapshot from {source} contains no Kubernetes data"))?;

    let key_files = read_files(cx, &donor, &contents::key_files(&facts)).await?;
    draft.add_bytes(FILES, &archive::pack(&key_files).map_err(|fault| fault.within(&donor))?).await?;
    let (keeper, member) = contents::key_keeper(cx).await?;
    let mut etcd_files = Vec::new();
    if let Some(paths) = contents::etcd_files(&member) {
        etcd_files = read_files(cx, &keeper, &paths).await?;
        draft.add_bytes(ETCD_FILES, &archive::pack(&etcd_files).map_err(|fault| fault.within(&keeper))?).await?;
    }
    let whole_node = async {
        // Such a backup must not push out the last one that has the right keys.
        ca::require_keys(&donor, &facts, &Vec::from_iter(&key_files))?;
        ca::require_keys(&keeper, &member, &Vec::from_iter(&etcd_files))?;
        let (node, paths) = contents::node(cx, &donor, &facts).await?;
        Ok::<_, Fault>((node, pack(cx, &donor, &paths).await?))
    };
    let whole_node = whole_node.await;
    let has_node = whole_node.is_ok();
    match whole_node {
        Ok((node, archive)) => {
            draft.add_bytes(NODE_FILES, &archive).await?;
            draft.add_bytes(NODE, format!("{:#}\n", to_value(&node)).as_bytes()).await?;
            follow_ups.extend((!node.has_member).then(|| {
                "Keep the etcd hosts' own set-up safe too: rebuild-control-plane does not rebuild such a cluster"
                    .to_owned()
            }));
            if let Some(etcd) = node.etcd_service.as_ref().filter(|_| node.has_member) {
                add_programs(cx, &mut draft, etcd).await?;
            }
        }
        Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
        // The data of a cluster in trouble is worth saving all the more.
        Err(fault) => {
            follow_ups.push(format!(
                "Fix this, and back up again, because rebuild-control-plane cannot use this backup: {}",
                fault.message
            ));
        }
    }
    let record = Record {
        format: FORMAT,
        taken: jiff::Timestamp::now(),
        ca: ca_of(&facts),
        etcd_version: etcd.status().await?.version,
        revision: snapshot.status.revision,
        keys: snapshot.keys,
        sha256: snapshot.sha256,
        host: source,
        kube_system_uid: snapshot.kube_system_uid,
        has_node,
        encrypted_to: public_keys.to_vec(),
    };
    draft.publish(cx, &record).await.map(|()| record)
}

/// No image or package has the programs of an etcd service.
async fn add_programs(cx: &Writer<'_>, draft: &mut Draft<'_>, saved: &SavedEtcdService) -> Result<()> {
    let paths = saved.service.program_paths();
    let hashes = files::hashes(cx.cluster, &saved.host, &paths.each_ref().map(String::as_str)).await?;
    for (path, hash) in hashes {
        cx.say(&format!("copying {path} from {}", saved.host));
        draft.add_bytes(file_name(&path), &cx.cluster.fleet.host(&saved.host)?.download(&path, &hash).await?).await?;
    }
    Ok(())
}
