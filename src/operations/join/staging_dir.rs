//! Files that a join sends ahead. They wait in the newcomer's memory, as some hold keys.

use crate::model::fault::Result;
use crate::model::shell::quote;
use crate::operations::context::{Writer, require};

pub struct StagingDir;

impl StagingDir {
    pub fn folder(cx: &Writer<'_>) -> String {
        format!("/run/runbook-join-{}", cx.job.run)
    }

    /// Gives the file's path as a shell word.
    pub async fn send(cx: &Writer<'_>, name: &str, content: &[u8]) -> Result<String> {
        let (folder, length) = (quote(&Self::folder(cx)), content.len());
        let file = format!("{folder}/{}", quote(name));
        let store = format!(
            "umask 077; mkdir -p {folder}/patches; cat > {folder}/.$$ && [ $(wc -c < {folder}/.$$) = {length} ] && \
             mv {folder}/.$$ {file} && echo stored"
        );
        let answer = cx.host()?.upload(cx.permit, true, &store, content).await?;
        require(answer.trim() == "stored", || format!("{name} cannot be sent: {}", answer.trim())).map(|()| file)
    }

    /// The join's own command cannot do this, as a resume may send it all again after that has ended.
    pub async fn clear(cx: &Writer<'_>) -> Result<()> {
        let remove = format!("rm -rf {}", quote(&Self::folder(cx)));
        cx.host()?.upload(cx.permit, true, &remove, tokio::io::empty()).await.map(drop)
    }
}
