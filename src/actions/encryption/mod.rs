//! Encryption at rest: a new key is first read with everywhere, then written with, and then all is rewritten.

pub mod add_key;
pub mod next_key;
pub mod rewrite;
pub mod use_key;

use crate::formats::encryption::EncryptionConfig;
use crate::layout::kubeadm::certificates::ENCRYPTION_CONFIG;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::backup::contents::encryption_config;
use crate::operations::context::Reader;

const FLAG: &str = "encryption-provider-config";

/// One API server's configuration.
struct OnHost {
    /// Where it is, or else where it will be. The PKI directory is mounted already, and is part of each backup.
    path: String,
    /// `None` without encryption.
    text: Option<String>,
    config: EncryptionConfig,
}

async fn read(cx: &Reader<'_>, host: &HostName) -> Result<OnHost> {
    let facts = cx.cluster.facts(host).await?;
    let api = facts.api.as_ref();
    let api = api.ok_or_else(|| Fault::new(format!("{host} has no API server")).hint("run `runbook diagnose`"))?;
    let Some(named) = api.flags.get(FLAG) else {
        let path = format!("{}/{ENCRYPTION_CONFIG}", facts.layout.pki_dir);
        return Ok(OnHost { path, text: None, config: EncryptionConfig::default() });
    };
    let missing =
        || Fault::new(format!("--{FLAG} names {named}, which {host} does not have")).hint("restore that file");
    let path = encryption_config(&facts).ok_or_else(missing)?;
    let text = cx.cluster.fleet.host(host)?.read(&path).await?.ok_or_else(missing)?;
    let config = EncryptionConfig::parse(&path, &text).map_err(|fault| fault.within(host))?;
    Ok(OnHost { path, text: Some(text), config })
}
