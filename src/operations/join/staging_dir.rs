//! Files that a join sends ahead. They wait in the new host's memory, as some hold keys.

use crate::model::fault::Result;
use crate::operations::context::Writer;
use crate::shell::{Script, one_liner, script};

pub struct StagingDir;

impl StagingDir {
    pub fn path(cx: &Writer<'_>) -> String {
        format!("/run/runbook-join-{}", cx.job.run)
    }

    /// Gives the file's path on the host.
    pub async fn send(cx: &Writer<'_>, name: &str, content: &[u8]) -> Result<String> {
        let directory = Self::path(cx);
        let script = script!("scripts/receive.sh", DIRECTORY = directory, NAME = name, LENGTH = content.len());
        cx.host()?.upload(cx.permit, script, content).await?.ok(&format!("sending {name}"))?;
        Ok(format!("{directory}/{name}"))
    }

    /// Sends a file, and gives the script that puts it at `path`. The undo of a preparation takes it away again.
    pub async fn send_for(cx: &Writer<'_>, name: &str, content: &[u8], path: &str, mode: &str) -> Result<Script> {
        let source = Self::send(cx, name, content).await?;
        Ok(one_liner!(r#"put_file "$FILE" "$MODE" < "$SOURCE""#, FILE = path, MODE = mode, SOURCE = source))
    }

    /// The join's own command cannot do this, as a resume may send it all again after that has ended.
    pub async fn clear(cx: &Writer<'_>) -> Result<()> {
        let remove = one_liner!(r#"rm -rf "$DIRECTORY""#, DIRECTORY = Self::path(cx));
        cx.host()?.upload(cx.permit, remove, tokio::io::empty()).await?.ok("removing the join's files").map(drop)
    }
}
