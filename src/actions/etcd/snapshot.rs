//! `etcd.snapshot`

use std::io::Read;
use std::path::Path;

use ring::digest;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::actions::context::{Reader, Writer};
use crate::model::fault::{Fault, Result};
use crate::model::shell::with_variables;
use crate::model::work::{Change, Finding, Output};

/// Saves a snapshot on the operator's machine and on a member's host, and checks both. Gives `path`, `host`, `host_path` and `sha256`.
#[derive(Deserialize, JsonSchema)]
pub struct Snapshot {
    /// A host that must not be the source.
    without: Option<String>,
}

/// Keeps the copy, and the PKI that a restore needs beside it, only if the copy is whole.
const STORE: &str = r#"set -e; umask 077; folder=$state/backups/$run; mkdir -p "$folder"; file=$folder/$name
cat > "$file.partial" || { rm -f "$file.partial"; exit 1; }
[ "$(sha256sum < "$file.partial" | cut -c1-64)" = "$sha256" ] || { rm -f "$file.partial"; echo "the copy differs"; exit 1; }
mv "$file.partial" "$file"; tar -C /etc/kubernetes -chf "$folder/pki.tar" pki; sync "$file" 2>/dev/null || :; printf 'stored %s' "$file""#;

impl Action for Snapshot {
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let (donor, _) = cx.cluster.donor(self.without.as_deref()).await?;
        Ok(Finding::Needed(
            Change::new(format!("save a snapshot from {donor}, verify it, and keep it there and in this run's folder")),
            (),
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let (donor, _) = cx.cluster.donor(self.without.as_deref()).await?;
        let name = format!("{}.db", cx.job.name);
        let (path, draft) = (cx.private_dir.join(&name), cx.private_dir.join(format!("{name}.partial")));
        let saved = download(cx, &donor, &draft).await;
        let sha256 = saved.inspect_err(|_| drop(std::fs::remove_file(&draft)))?;
        std::fs::rename(&draft, &path).map_err(|error| Fault::io("write", &path, &error))?;

        let host = cx.cluster.fleet.host(&donor)?;
        let script =
            host.state_dir() + &with_variables(&[("run", &cx.job.run), ("name", &name), ("sha256", &sha256)], STORE);
        let source = tokio::fs::File::open(&path).await.map_err(|error| Fault::io("read", &path, &error))?;
        let answer = host.upload(cx.permit, &script, source).await?;
        let (_, host_path) = answer.split_once("stored ").ok_or_else(|| {
            Fault::new(format!("{donor} cannot keep the snapshot: {}", answer.trim())).hint("free some space there")
        })?;
        let summary = format!("verified snapshot at {} and {donor}:{host_path}", path.display());
        Ok(Output::new(summary)
            .with("path", path.display().to_string())
            .with("host", &donor)
            .with("host_path", host_path)
            .with("sha256", sha256))
    }
}

async fn download(cx: &Writer<'_>, host: &str, path: &Path) -> Result<String> {
    let fault = |error| Fault::io("write", path, &error);
    let mut file = tokio::fs::OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)
        .await
        .map_err(fault)?;
    let etcd = cx.cluster.etcd(host).await?;
    // The read makes the member catch up, so the snapshot holds every acknowledged write.
    etcd.prove_quorum().await?;
    etcd.snapshot(&mut file).await?;
    tokio::io::AsyncWriteExt::flush(&mut file).await.and(file.sync_all().await).map_err(fault)?;
    let length = file.metadata().await.map_err(fault)?.len();
    let sha256 = std::fs::File::open(path).and_then(|file| verify(file, length)).map_err(fault)?;
    sha256.ok_or_else(|| {
        Fault::new(format!("the snapshot from {host} fails its own checksum"))
            .hint("check that member's disk, and try again")
    })
}

/// etcd ends a snapshot with the SHA-256 of the rest. If that fits, gives the hash of the whole file.
fn verify(mut snapshot: impl Read, length: u64) -> std::io::Result<Option<String>> {
    let Some(body) = length.checked_sub(32).filter(|body| *body > 0) else { return Ok(None) };
    let (mut hash, mut buffer, mut trailer) = (digest::Context::new(&digest::SHA256), vec![0; 1 << 16], [0; 32]);
    let mut body = snapshot.by_ref().take(body);
    while let read @ 1.. = body.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    snapshot.read_exact(&mut trailer)?;
    let fits = hash.clone().finish().as_ref() == trailer;
    hash.update(&trailer);
    Ok(fits.then(|| hex::encode(hash.finish())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_or_empty_snapshot_fails_verification() {
        let whole = [&[7; 512][..], digest::digest(&digest::SHA256, &[7; 512]).as_ref()].concat();
        let check = |bytes: &[u8]| verify(bytes, bytes.len() as u64).unwrap();
        assert_eq!(check(&whole), Some(crate::model::digest::sha256(&whole)));
        assert_eq!((check(&whole[..500]), check(&[])), (None, None));
    }
}
