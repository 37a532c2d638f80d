//! Copies a snapshot of etcd to this machine, and to a host.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use futures::io::AllowStdIo;
use tokio::io::AsyncRead;
use tokio_util::compat::FuturesAsyncReadCompatExt;

use super::context::{Reader, Writer};
use crate::cluster::store::stored_file::StoredFile;
use crate::formats::snapshot::Snapshot;
use crate::model::activity::Activity;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::{one_liner, script};
use crate::transport::host::Host;

const LEAST_SECONDS_TO_SAVE: u64 = 20;
const SLOWEST_BYTES_A_SECOND: u64 = 10 << 20;

/// A file that only its owner can read, in a directory of the same kind.
pub fn create_private(path: &Path) -> Result<File> {
    let directory = DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path));
    let open = |()| OpenOptions::new().read(true).write(true).create(true).truncate(true).mode(0o600).open(path);
    directory.and_then(open).map_err(|error| Fault::io("write", path, &error))
}

/// Writes what a member holds, quorum or not.
pub async fn receive(cx: &Reader<'_>, host: &HostName, sink: &mut impl Write) -> Result<()> {
    let what = &format!("downloading a snapshot from {host}");
    let report = |done_bytes, total_bytes| (cx.report)(Activity::Transfer { what, done_bytes, total_bytes });
    cx.cluster.etcd(host).await?.snapshot(sink, report).await
}

/// Reads a snapshot that has just come from that host.
pub async fn verify(file: &StoredFile, host: &HostName) -> Result<Snapshot> {
    Snapshot::read(file).await.map_err(|fault| fault.hint(format!("check the disk of {host}")))
}

/// A verified snapshot that is both on this machine and on its member's host.
pub struct Saved {
    pub snapshot: Snapshot,
    pub host_path: String,
}

/// Where a host keeps a snapshot.
#[derive(Clone, Copy)]
pub struct HostCopy<'a> {
    /// A relative one is in the host's state directory.
    pub directory: &'a str,
    pub name: &'a str,
}

/// Saves what the host's member holds. The local file gets its name only once it is verified.
pub async fn save(cx: &Writer<'_>, host: &Host, path: &Path, copy: HostCopy<'_>) -> Result<Saved> {
    let draft = path.with_extension("partial");
    let fault = |error| Fault::io("write", path, &error);
    let saved = async {
        let mut file = create_private(&draft)?;
        let host_path = save_on_host(cx, host, copy, |data| file.write_all(data).map_err(fault)).await?;
        if host_path.is_none() {
            file = create_private(&draft)?;
            receive(cx, &host.name, &mut file).await?;
        }
        file.sync_all().map_err(fault)?;
        let file = StoredFile::new(path.display().to_string(), file, None);
        let verified = verify(&file, &host.name).await;
        if let (Err(_), Some(damaged)) = (&verified, &host_path) {
            host.run_idempotent(cx.permit, one_liner!(r#"rm -f "$FILE""#, FILE = damaged)).await?;
        }
        let snapshot = verified?;
        std::fs::rename(&draft, path).map_err(fault)?;
        let host_path = match host_path {
            Some(host_path) => host_path,
            None => upload(cx, host, (&file, &snapshot), copy).await?,
        };
        Ok(Saved { snapshot, host_path })
    };
    saved.await.inspect_err(|_| drop(std::fs::remove_file(&draft)))
}

/// Has the member's own etcdctl make the host's copy, so that the data crosses the operator's link only once.
/// Gives its path, or `None` if that etcdctl is missing or fails.
async fn save_on_host(
    cx: &Writer<'_>,
    host: &Host,
    copy: HostCopy<'_>,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Option<String>> {
    let facts = cx.cluster.facts(&host.name).await?;
    let member = facts.member(&host.name)?;
    let total_bytes = cx.cluster.etcd(&host.name).await?.status().await?.db_bytes.unsigned_abs();
    let [ca, certificate, key] = member.client_files();
    let script = script!(
        "scripts/save-snapshot.sh" for facts,
        DIRECTORY = copy.directory,
        NAME = copy.name,
        URL = member.local().url(),
        CA = ca,
        CERTIFICATE = certificate,
        KEY = key,
        SECONDS_ALLOWED = LEAST_SECONDS_TO_SAVE + total_bytes / SLOWEST_BYTES_A_SECOND
    );
    let what = &format!("downloading a snapshot from {}", host.name);
    (cx.report)(Activity::Transfer { what, done_bytes: 0, total_bytes });
    let mut done_bytes = 0;
    let mut sink = |data: &[u8]| {
        done_bytes += data.len() as u64;
        (cx.report)(Activity::Transfer { what, done_bytes, total_bytes: total_bytes.max(done_bytes) });
        write(data)
    };
    let exit = host.receive(cx.permit, script, &mut sink).await?;
    if exit.rc != 0 {
        tracing::debug!(host = %host.name, "{}", exit.fault("saving a snapshot there"));
        return Ok(None);
    }
    Ok(exit.stderr.lines().last().map(str::to_owned))
}

/// The decrypted content, with a progress bar.
pub fn to_send(cx: &Reader<'_>, file: &StoredFile, what: &str) -> Result<impl AsyncRead + Unpin> {
    let (content, length) = file.content()?;
    Ok(cx.with_progress(what, length, AllowStdIo::new(content).compat()))
}

/// Copies a snapshot to a host, and gives its path there.
pub async fn upload(
    cx: &Writer<'_>,
    host: &Host,
    (file, snapshot): (&StoredFile, &Snapshot),
    copy: HostCopy<'_>,
) -> Result<String> {
    let script =
        script!("scripts/receive-snapshot.sh", DIRECTORY = copy.directory, NAME = copy.name, SHA256 = snapshot.sha256);
    let what = format!("uploading the snapshot to {}", host.name);
    let exit = host.upload(cx.permit, script, to_send(cx, file, &what)?).await?;
    if exit.rc != 0 {
        let fault = Fault::new(format!("{} cannot store the snapshot: {}", host.name, exit.stdout.trim()));
        return Err(fault.hint("check the free space there, then try again"));
    }
    Ok(exit.stdout.lines().last().unwrap_or_default().to_owned())
}
