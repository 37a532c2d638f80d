//! `encryption.add_key`

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;

use super::FLAG;
use crate::actions::FileChange;
use crate::decide::host_change::{Files, HostChange};
use crate::formats::manifest;
use crate::layout::kubeadm::API_SERVER;
use crate::layout::paths::manifest_path;
use crate::model::digest::random_bytes;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::secrets;
use crate::operations::archive::read_texts;
use crate::operations::context::Reader;

/// Gives an API server a new key that it only reads with, and restarts it. The first node makes the key, and the others
/// copy it, so the step needs `serial: 1`. Do not undo it once any node writes with the key.
#[derive(Deserialize, JsonSchema)]
pub struct AddKey {
    /// The key's name.
    name: String,
    /// All control-plane nodes.
    peers: Vec<HostName>,
}

impl FileChange for AddKey {
    const NAME: &str = "encryption.add_key";

    fn usual_impact(&self) -> Impact {
        Impact::RestartsApiServer
    }

    async fn plan(&self, cx: &Reader<'_>) -> Result<HostChange> {
        let host = &cx.host()?.name;
        let own = super::read(cx, host).await?;
        let mut change = HostChange::new(format!("add {} to {}, for reading only", self.name, own.path));
        if own.config.has_key(&self.name) {
            return Ok(change);
        }
        let mut config = own.config;
        for peer in self.peers.iter().filter(|peer| *peer != host) {
            let theirs = super::read(cx, peer).await?.config;
            if theirs.has_key(&self.name) {
                config = theirs;
            }
        }
        if !config.has_key(&self.name) {
            let secret = BASE64_STANDARD.encode(random_bytes(32));
            secrets::remember(&secret);
            config.add_key(&self.name, &secret);
        }
        change.write(&Files::new(), &own.path, &config.text()?);
        if own.text.is_none() {
            let present = read_texts(cx, host, &[manifest_path(API_SERVER)]).await?;
            for (path, text) in &present {
                change.edit(&present, path, &manifest::with_flag(text, FLAG, Some(&own.path), "client-ca-file")?);
            }
        }
        change.pods.insert(API_SERVER);
        Ok(change)
    }
}
