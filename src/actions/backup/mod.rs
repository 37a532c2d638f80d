//! The actions that read a backup beside the running cluster.

pub mod restore_objects;
pub mod verify;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::store::backup::Backup;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::backup::scratch::Scratch;
use crate::operations::context::Reader;

/// A backup, and where to read it.
#[derive(Deserialize, JsonSchema)]
pub struct Source {
    /// A backup or a snapshot file, on this machine or in S3.
    snapshot: String,
    /// The file of the private key that decrypts it.
    identity: Option<String>,
    /// The control-plane node to read it on; by default the first that has room.
    host: Option<HostName>,
    /// An etcdutl on this machine, which is uploaded if the host has none.
    etcdutl: Option<String>,
}

impl Source {
    async fn open(&self, cx: &Reader<'_>) -> Result<std::sync::Arc<Backup>> {
        cx.backup(&self.snapshot, self.identity.as_deref()).await
    }

    async fn scratch(&self, cx: &Reader<'_>) -> Result<Scratch> {
        Scratch::prepare(cx, self.open(cx).await?, self.host.as_ref(), self.etcdutl.as_deref()).await
    }
}
