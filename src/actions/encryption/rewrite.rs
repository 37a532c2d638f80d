//! `encryption.rewrite`

use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::{Action, Scope};
use crate::cluster::collect::kinds;
use crate::formats::encryption::key_of;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

const PARALLEL_WRITES: usize = 8;

/// Has the API server store again each object that it encrypts with this key. Then it reads every Secret from etcd
/// itself, and fails if one is in clear or under another key.
#[derive(Deserialize, JsonSchema)]
pub struct Rewrite {
    /// The name of the key that the API servers write with.
    name: String,
}

#[derive(Deserialize)]
struct Listed {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
    #[serde(default)]
    namespace: String,
}

/// An empty patch changes nothing in an object, but the server stores one again that is under an old key.
async fn store_again(cx: &Writer<'_>, path: &str) -> Result<()> {
    let reply = cx.write(path, Write::Patch(PatchKind::Merge, &json!({}))).await?;
    // Deleted, or written by somebody else meanwhile.
    if matches!(reply.status, 404 | 409) { Ok(()) } else { reply.ok().map(drop).map_err(|fault| fault.within(path)) }
}

impl Rewrite {
    async fn require_all_secrets_encrypted(&self, cx: &Reader<'_>) -> Result<usize> {
        let prefix = cx.cluster.donor(&[]).await?.1.etcd_key("/secrets/");
        let mut count = 0;
        let mut others = Vec::new();
        let etcd = cx.cluster.etcd(&cx.cluster.source(&[]).await?.0).await?;
        let check = |key: &[u8], value: &[u8]| {
            count += 1;
            if key_of(value) != Some(self.name.as_bytes()) {
                others.push(String::from_utf8_lossy(key).into_owned());
            }
        };
        etcd.scan(&prefix, check).await?;
        require(others.is_empty(), || format!("not encrypted with {}: {}", self.name, text::list(&others)))
            .map_err(|fault| fault.hint("check that each API server has restarted, then resume"))?;
        Ok(count)
    }
}

impl Action for Rewrite {
    const NAME: &str = "encryption.rewrite";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new(format!("store each encrypted object again, with {}", self.name)), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let server = cx.cluster.api().await?;
        let config = super::read(cx, &server.host).await?.config;
        let mut paths = Vec::new();
        for kind in kinds::read(&server).await?.stored {
            if config.writing_key(&kind.plural, &kind.group) == Some(&self.name) {
                let objects: Vec<Listed> = kinds::list(&server, &kind.collection(None)).await?;
                paths.extend(objects.iter().map(|it| kind.path(&it.metadata.namespace, &it.metadata.name)));
            }
        }
        cx.say(&format!("storing {} again", text::count(paths.len(), "object")));
        let writes = stream::iter(&paths).map(|path| store_again(cx, path)).buffer_unordered(PARALLEL_WRITES);
        let faults: Vec<Fault> = writes.filter_map(async |written| written.err()).take(5).collect().await;
        let hint = "fix what refuses the write, such as an admission webhook, then resume";
        Fault::all(faults.into_iter().map(|fault| fault.hint(hint)))?;
        let secrets = self.require_all_secrets_encrypted(cx).await?;
        let summary = format!(
            "stored {} again; etcd holds {}, all under {}",
            text::count(paths.len(), "object"),
            text::count(secrets, "Secret"),
            self.name
        );
        let follow_up = "Take a backup, which then has the new key. Older backups still hold the Secrets as they were \
                         stored before:\n  runbook apply etcd-backup -i INVENTORY";
        Ok(Output::new(summary).leaving([follow_up.to_owned()]))
    }
}
