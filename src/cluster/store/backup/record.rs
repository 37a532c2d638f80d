//! The names of a backup's files, and its record.

use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::location::Location;
use crate::cluster::store::stored_file::StoredFile;
use crate::layout::kubespray::etcd_service::PROGRAMS;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// Format 1 has no `NODE`, no `NODE_FILES` and no encryption.
pub const FORMAT: u32 = 2;
pub const SNAPSHOT: &str = "snapshot.db";
pub const FILES: &str = "files.tar";
/// Only where etcd is not kubeadm's stacked one.
pub const ETCD_FILES: &str = "etcd-files.tar";
pub const NODE: &str = "node.json";
pub const NODE_FILES: &str = "node-files.tar";
pub const CHECKSUMS: &str = "SHA256SUMS";
/// It is written last and deleted first. Without it, a directory is no backup.
pub const RECORD: &str = "backup.json";
pub const ENCRYPTED_SUFFIX: &str = ".age";

/// Every name that a backup's file can have, the record first.
pub fn file_names() -> Vec<String> {
    let contents = [SNAPSHOT, FILES, ETCD_FILES, NODE, NODE_FILES].into_iter().chain(PROGRAMS);
    let both = contents.flat_map(|name| [name.to_owned(), format!("{name}{ENCRYPTED_SUFFIX}")]);
    [RECORD, CHECKSUMS].map(str::to_owned).into_iter().chain(both).collect()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub taken: jiff::Timestamp,
    pub host: HostName,
    /// The hash of the CA's public key, which tells one cluster's backups from another's.
    pub ca: String,
    pub etcd_version: String,
    pub revision: i64,
    pub keys: usize,
    /// Of the snapshot, before encryption.
    pub sha256: String,
    /// The public keys; none if it is not encrypted.
    #[serde(default)]
    pub encrypted_to: Vec<String>,
    /// It tells clusters apart that share a CA.
    #[serde(default)]
    pub kube_system_uid: Option<String>,
    /// Whether it has `NODE` and `NODE_FILES`.
    #[serde(default)]
    pub has_node: bool,
}

impl Record {
    /// The outer fault is that of reading, and the inner one that of the content.
    async fn try_read(directory: &Location) -> Result<Option<Result<Self, String>>> {
        let location = directory.join(RECORD);
        let Some(file) = location.open(|_, _| ()).await? else { return Ok(None) };
        Ok(Some(Self::parse(&StoredFile::new(location.to_string(), file, None).bytes()?)))
    }

    /// `None` if the directory is no backup.
    pub async fn read(directory: &Location) -> Result<Option<Self>> {
        Self::try_read(directory).await?.transpose().map_err(|why| {
            Fault::new(format!("{} cannot be read by this version of runbook: {why}", directory.join(RECORD)))
                .hint(format!("pass the {SNAPSHOT} in the same directory instead"))
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let value: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if !(1..=FORMAT).any(|format| value["format"] == format) {
            return Err(format!("its format is {}", value["format"]));
        }
        serde_json::from_value(value).map_err(|error| error.to_string())
    }

    /// `cas` has the pins of the cluster's CA and of its earlier ones.
    pub fn is_of_cluster(&self, cas: &[String], kube_system_uid: Option<&String>) -> bool {
        cas.contains(&self.ca)
            && self.kube_system_uid.as_ref().zip(kube_system_uid).is_none_or(|(saved, live)| saved == live)
    }

    pub fn stored_name(&self, name: &str) -> String {
        format!("{name}{}", if self.encrypted_to.is_empty() { "" } else { ENCRYPTED_SUFFIX })
    }
}

/// The backups in a directory, oldest first.
pub async fn all_in(dir: &Location) -> Result<Vec<(Location, Record)>> {
    let read = async |directory: Location| match Record::try_read(&directory).await {
        // Other users' directories may lie beside the backups.
        Err(_) if matches!(directory, Location::Local(_)) => Ok(None),
        record => record.map(|record| Some((directory, record?.ok()?))),
    };
    let all: Vec<_> = futures::stream::iter(dir.directories().await?).map(read).buffered(8).try_collect().await?;
    let mut all: Vec<(Location, Record)> = all.into_iter().flatten().collect();
    all.sort_by_key(|(_, record)| record.taken);
    Ok(all)
}
