//! Copies a snapshot of etcd to this machine, and to a host.

use std::path::Path;

use super::context::Writer;
use crate::formats::snapshot::Snapshot as Saved;
use crate::model::fault::{Fault, Result};
use crate::model::shell::with_variables;
use crate::transport::host::Host;

/// Takes standard input as `$folder/$name`, only if it arrives whole.
const RECEIVE: &str = r#"set -e; umask 077; mkdir -p "$folder"; file=$folder/$name; draft=$file.partial.$$
cat > "$draft" || { rm -f "$draft"; exit 1; }
[ "$(sha256sum < "$draft" | cut -c1-64)" = "$sha256" ] || { rm -f "$draft"; echo "the copy differs"; exit 1; }
mv "$draft" "$file"; sync "$file" 2>/dev/null || :
"#;

/// Saves what a member holds, quorum or not. The file gets its name only once it is verified.
pub async fn download(cx: &Writer<'_>, host: &str, path: &Path) -> Result<Saved> {
    let (draft, fault) = (path.with_extension("partial"), |error| Fault::io("write", path, &error));
    let saved = async {
        let mut directories = tokio::fs::DirBuilder::new();
        directories.recursive(true).mode(0o700).create(path.parent().unwrap_or(path)).await.map_err(fault)?;
        let mut options = tokio::fs::OpenOptions::new();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft).await.map_err(fault)?;
        cx.cluster.etcd(host).await?.snapshot(&mut file).await?;
        tokio::io::AsyncWriteExt::flush(&mut file).await.and(file.sync_all().await).map_err(fault)?;
        let saved = Saved::open(&draft).await.map_err(|fault| fault.hint(format!("check the disk of {host}")))?;
        std::fs::rename(&draft, path).map(|()| Saved { path: path.to_owned(), ..saved }).map_err(fault)
    };
    saved.await.inspect_err(|_| drop(std::fs::remove_file(&draft)))
}

/// Copies a snapshot to a host, runs `then` there, and gives its path. `folder` is shell code that sets `$folder`.
pub async fn upload(
    cx: &Writer<'_>,
    host: &Host,
    snapshot: &Saved,
    (folder, name): (&str, &str),
    then: &str,
) -> Result<String> {
    let script = format!("{folder}{RECEIVE}{then}\nprintf 'stored %s' \"$file\"");
    let script = with_variables(&[("name", name), ("sha256", &snapshot.sha256)], &script);
    let source = tokio::fs::File::open(&snapshot.path).await;
    let answer = host
        .upload(cx.permit, true, &script, source.map_err(|error| Fault::io("read", &snapshot.path, &error))?)
        .await?;
    answer.split_once("stored ").map(|(_, path)| path.to_owned()).ok_or_else(|| {
        Fault::new(format!("{} cannot keep the snapshot: {}", host.name, answer.trim())).hint("free some space there")
    })
}
