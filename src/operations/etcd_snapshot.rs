//! Copies a snapshot of etcd to this machine, and to a host.

use std::path::Path;

use super::context::Writer;
use crate::formats::snapshot::Snapshot as Saved;
use crate::model::activity::Activity;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::script;
use crate::transport::host::Host;

/// Saves what a member holds, quorum or not. The file gets its name only once it is verified.
pub async fn download(cx: &Writer<'_>, host: &HostName, path: &Path) -> Result<Saved> {
    let draft = path.with_extension("partial");
    let fault = |error| Fault::io("write", path, &error);
    let saved = async {
        let mut directories = tokio::fs::DirBuilder::new();
        directories.recursive(true).mode(0o700).create(path.parent().unwrap_or(path)).await.map_err(fault)?;
        let mut options = tokio::fs::OpenOptions::new();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft).await.map_err(fault)?;
        let what = &format!("downloading a snapshot from {host}");
        let report = |done_bytes, total_bytes| (cx.report)(Activity::Transfer { what, done_bytes, total_bytes });
        cx.cluster.etcd(host).await?.snapshot(&mut file, report).await?;
        tokio::io::AsyncWriteExt::flush(&mut file).await.and(file.sync_all().await).map_err(fault)?;
        let saved = Saved::open(&draft).await.map_err(|fault| fault.hint(format!("check the disk of {host}")))?;
        std::fs::rename(&draft, path).map(|()| Saved { path: path.to_owned(), ..saved }).map_err(fault)
    };
    saved.await.inspect_err(|_| drop(std::fs::remove_file(&draft)))
}

/// Copies a snapshot to a host, and gives its path there. A relative `directory` is in the host's state directory.
pub async fn upload(cx: &Writer<'_>, host: &Host, snapshot: &Saved, directory: &str, name: &str) -> Result<String> {
    let script = script!("scripts/receive-snapshot.sh", DIRECTORY = directory, NAME = name, SHA256 = snapshot.sha256);
    let unreadable = |error| Fault::io("read", &snapshot.path, &error);
    let file = tokio::fs::File::open(&snapshot.path).await.map_err(unreadable)?;
    let length = file.metadata().await.map_err(unreadable)?.len();
    let what = format!("uploading the snapshot to {}", host.name);
    let exit = host.upload(cx.permit, script, cx.with_progress(&what, length, file)).await?;
    if exit.rc != 0 {
        let fault = Fault::new(format!("{} cannot store the snapshot: {}", host.name, exit.stdout.trim()));
        return Err(fault.hint("check the free space there, then try again"));
    }
    Ok(exit.stdout.lines().last().unwrap_or_default().to_owned())
}
