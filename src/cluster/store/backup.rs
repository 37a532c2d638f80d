//! A backup's directory: the names of its files, and its record.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

pub const FORMAT: u32 = 1;
pub const SNAPSHOT: &str = "snapshot.db";
pub const FILES: &str = "files.tar";
/// Only where etcd is a service.
pub const ETCD_FILES: &str = "etcd-files.tar";
pub const CHECKSUMS: &str = "SHA256SUMS";
pub const RECORD: &str = "backup.json";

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
    /// Of the snapshot.
    pub sha256: String,
}

impl Record {
    pub fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(RECORD);
        let bytes = std::fs::read(&path).map_err(|error| {
            Fault::io("read", &path, &error).hint(match all_in(directory).last() {
                Some((newest, _)) => {
                    format!("pass one of the backups in that directory; the newest is {}", newest.display())
                }
                None => "pass a snapshot file, or the directory of one backup".to_owned(),
            })
        })?;
        Self::parse(&bytes).map_err(|why| {
            Fault::new(format!("{} cannot be read by this version of runbook: {why}", path.display()))
                .hint(format!("pass the {SNAPSHOT} in the same directory instead"))
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let value: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if value["format"] != FORMAT {
            return Err(format!("its format is {}", value["format"]));
        }
        serde_json::from_value(value).map_err(|error| error.to_string())
    }
}

/// The backups in a directory, oldest first. Links and hidden drafts are none.
pub fn all_in(dir: &Path) -> Vec<(PathBuf, Record)> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten().filter(|entry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir()) && !entry.file_name().to_string_lossy().starts_with('.')
    });
    let record = |directory: PathBuf| {
        Some((directory.clone(), Record::parse(&std::fs::read(directory.join(RECORD)).ok()?).ok()?))
    };
    let mut all: Vec<_> = entries.map(|entry| entry.path()).filter_map(record).collect();
    all.sort_by_key(|(_, record)| record.taken);
    all
}
