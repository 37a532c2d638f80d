//! `encryption.use_key`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::FileChange;
use crate::decide::host_change::{Files, HostChange};
use crate::layout::kubeadm::API_SERVER;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};

/// Makes an API server write with a key that all have, and restarts it. It goes on reading with the other keys. Give the
/// step `irreversible: true`, so that no rollback removes the key.
#[derive(Deserialize, JsonSchema)]
pub struct UseKey {
    /// The key's name.
    name: String,
    /// All control-plane nodes.
    peers: Vec<HostName>,
}

impl FileChange for UseKey {
    const NAME: &str = "encryption.use_key";

    fn usual_impact(&self) -> Impact {
        Impact::RestartsApiServer
    }

    async fn plan(&self, cx: &Reader<'_>) -> Result<HostChange> {
        let own = super::read(cx, &cx.host()?.name).await?;
        let mut wanted = own.config.clone();
        wanted.use_key(&self.name);
        let mut change = HostChange::new(format!("write with {}", self.name));
        // A plan is made before the key is added.
        if cx.cluster.run_started.get().is_none() {
            return Ok(HostChange { pods: [API_SERVER].into(), is_outline: true, ..change });
        }
        for peer in &self.peers {
            let mut theirs = super::read(cx, peer).await?.config;
            theirs.use_key(&self.name);
            require(theirs.has_key(&self.name) && theirs == wanted, || {
                format!("{peer} does not have the same key {}, so it could not read what is written", self.name)
            })
            .map_err(|fault| fault.hint(format!("copy {} to it, and restart its API server", own.path)))?;
        }
        if wanted != own.config {
            change.write(&Files::new(), &own.path, &wanted.text()?);
            change.pods.insert(API_SERVER);
        }
        Ok(change)
    }
}
