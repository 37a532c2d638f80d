//! `etcd.snapshot`

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::actions::context::{Reader, Writer};
use crate::cluster::store::snapshot::Snapshot as Saved;
use crate::model::fault::{Fault, Result};
use crate::model::shell::{quote, with_variables};
use crate::model::work::{Change, Finding, Output};
use crate::transport::host::Host;

/// Saves a snapshot on the operator's machine and on a member's host, and checks both. Gives `path`, `host`, `host_path` and `sha256`.
#[derive(Deserialize, JsonSchema)]
pub struct Snapshot {
    /// Hosts that are the source only if there is no other.
    #[serde(default)]
    without: Vec<String>,
}

/// Takes standard input as `$folder/$name`, only if it arrives whole.
const RECEIVE: &str = r#"set -e; umask 077; mkdir -p "$folder"; file=$folder/$name; draft=$file.partial.$$
cat > "$draft" || { rm -f "$draft"; exit 1; }
[ "$(sha256sum < "$draft" | cut -c1-64)" = "$sha256" ] || { rm -f "$draft"; echo "the copy differs"; exit 1; }
mv "$draft" "$file"; sync "$file" 2>/dev/null || :
"#;

impl Action for Snapshot {
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let (donor, _) = cx.cluster.source(&self.without).await?;
        Ok(Finding::Needed(
            Change::new(format!("save a snapshot from {donor}, verify it, and keep it there and in this run's folder")),
            (),
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let (donor, facts) = cx.cluster.source(&self.without).await?;
        // The read makes the member catch up, so the snapshot holds every acknowledged write.
        cx.cluster.etcd(&donor).await?.prove_quorum().await?;
        let name = format!("{}.db", cx.job.name);
        let saved = download(cx, &donor, &cx.private_dir.join(&name)).await?;
        let host = cx.cluster.fleet.host(&donor)?;
        let folder = format!("{}folder=$state/backups/{}\n", host.state_dir(), quote(&cx.job.run));
        // A restore needs the PKI beside it.
        let folders = facts.key_folders().into_iter().map(|path| quote(path.trim_start_matches('/')));
        let pki = format!(r#"tar -C / -chf "$folder/pki.tar" -- {}"#, folders.collect::<Vec<_>>().join(" "));
        let host_path = upload(cx, &host, &saved, (&folder, &name), &pki).await?;
        let summary = format!("verified snapshot at {} and {donor}:{host_path}", saved.path.display());
        Ok(Output::new(summary)
            .with("path", saved.path.display().to_string())
            .with("host", &donor)
            .with("host_path", host_path)
            .with("sha256", saved.sha256))
    }
}

/// Saves what a member holds, quorum or not. The file gets its name only once it is verified.
pub async fn download(cx: &Writer<'_>, host: &str, path: &Path) -> Result<Saved> {
    let (draft, fault) = (path.with_extension("partial"), |error| Fault::io("write", path, &error));
    let saved = async {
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
