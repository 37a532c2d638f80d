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
use crate::shell::script;
use crate::transport::host::Host;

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

/// The file gets its name only once it is verified.
pub async fn download(cx: &Writer<'_>, host: &HostName, path: &Path) -> Result<(StoredFile, Snapshot)> {
    let draft = path.with_extension("partial");
    let fault = |error| Fault::io("write", path, &error);
    let saved = async {
        let mut file = create_private(&draft)?;
        receive(cx, host, &mut file).await?;
        file.sync_all().map_err(fault)?;
        let file = StoredFile::new(path.display().to_string(), file, None);
        let snapshot = verify(&file, host).await?;
        std::fs::rename(&draft, path).map(|()| (file, snapshot)).map_err(fault)
    };
    saved.await.inspect_err(|_| drop(std::fs::remove_file(&draft)))
}

/// The decrypted content, with a progress bar.
pub fn to_send(cx: &Reader<'_>, file: &StoredFile, what: &str) -> Result<impl AsyncRead + Unpin> {
    let (content, length) = file.content()?;
    Ok(cx.with_progress(what, length, AllowStdIo::new(content).compat()))
}

/// Copies a snapshot to a host, and gives its path there. A relative `directory` is in the host's state directory.
pub async fn upload(
    cx: &Writer<'_>,
    host: &Host,
    (file, snapshot): (&StoredFile, &Snapshot),
    directory: &str,
    name: &str,
) -> Result<String> {
    let script = script!("scripts/receive-snapshot.sh", DIRECTORY = directory, NAME = name, SHA256 = snapshot.sha256);
    let what = format!("uploading the snapshot to {}", host.name);
    let exit = host.upload(cx.permit, script, to_send(cx, file, &what)?).await?;
    if exit.rc != 0 {
        let fault = Fault::new(format!("{} cannot store the snapshot: {}", host.name, exit.stdout.trim()));
        return Err(fault.hint("check the free space there, then try again"));
    }
    Ok(exit.stdout.lines().last().unwrap_or_default().to_owned())
}
