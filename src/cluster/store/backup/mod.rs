//! Opens a snapshot file, or a backup that etcd-backup has made.

pub mod location;
pub mod record;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use tokio::sync::OnceCell;

use super::stored_file::StoredFile;
use crate::decide::rebuild::template::Template;
use crate::formats::archive;
use crate::formats::host_file::HostFile;
use crate::formats::snapshot::Snapshot;
use crate::local::encryption::Keys;
use crate::model::digest::sha256_of;
use crate::model::fault::{Fault, Result};
use location::Location;
use record::{CHECKSUMS, ETCD_FILES, FILES, NODE, NODE_FILES, RECORD, Record, SNAPSHOT};

pub struct Backup {
    pub location: Location,
    /// `None` for a snapshot file by itself.
    pub record: Option<Record>,
    pub snapshot: Snapshot,
    pub snapshot_file: StoredFile,
    keys: Option<Keys>,
    checksums: OnceCell<BTreeMap<String, String>>,
}

async fn require(location: &Location, keys: &Option<Keys>, report: impl Fn(u64, u64)) -> Result<StoredFile> {
    let file = location.open(report).await?;
    let file =
        file.ok_or_else(|| Fault::new(format!("{location} is missing from the backup")).hint("use another backup"))?;
    Ok(StoredFile::new(location.to_string(), file, keys.clone()))
}

async fn no_backup(location: &Location) -> Result<Fault> {
    let hint = match record::all_in(location).await?.last() {
        Some((newest, _)) => format!("pass one of the backups in that directory; the newest is {newest}"),
        None => "check the path; it must be a snapshot file, or the directory of one backup".to_owned(),
    };
    Ok(Fault::new(format!("{location} is neither a snapshot file nor a directory that has a {RECORD}")).hint(hint))
}

impl Backup {
    /// Verifies the snapshot, but none of the other files. `report` gets the progress of a download.
    pub async fn open(location: Location, keys: Option<Keys>, report: impl Fn(u64, u64)) -> Result<Self> {
        let record = Record::read(&location).await?;
        let snapshot_file = match &record {
            Some(record) if !record.encrypted_to.is_empty() && keys.is_none() => {
                return Err(Fault::new(format!("{location} is encrypted, to {}", record.encrypted_to.join(", ")))
                    .hint("name the file of a private key for it with -e identity=FILE"));
            }
            Some(record) => require(&location.join(&record.stored_name(SNAPSHOT)), &keys, report).await?,
            None => match location.open(report).await? {
                Some(file) => StoredFile::new(location.to_string(), file, keys.clone()),
                None => return Err(no_backup(&location).await?),
            },
        };
        let mut snapshot = Snapshot::read(&snapshot_file).await?;
        if let Some(record) = &record {
            if record.sha256 != snapshot.sha256 {
                return Err(Fault::new(format!("{} is not the file that this backup recorded", snapshot.location)).hint(
                    "use another backup; or, if you replaced the file on purpose, pass the file instead of its directory",
                ));
            }
            // Where ConfigMaps are encrypted, only the record tells the CA.
            if snapshot.ca_pins.is_empty() {
                snapshot.ca_pins.push(record.ca.clone());
            }
        }
        Ok(Self { location, record, snapshot, snapshot_file, keys, checksums: OnceCell::new() })
    }

    /// By the files' stored names. There are none for a snapshot file by itself.
    async fn checksums(&self) -> Result<&BTreeMap<String, String>> {
        let read = async || {
            if self.record.is_none() {
                return Ok(BTreeMap::new());
            }
            let file = require(&self.location.join(CHECKSUMS), &None, |_, _| ()).await?;
            let text = String::from_utf8_lossy(&file.bytes()?).into_owned();
            let pairs = text.lines().filter_map(|line| line.trim().split_once("  "));
            let all: BTreeMap<String, String> = pairs.map(|(hash, name)| (name.to_owned(), hash.to_owned())).collect();
            // The record is listed last.
            if all.contains_key(RECORD) { Ok(all) } else { Err(file.damaged()) }
        };
        self.checksums.get_or_try_init(read).await
    }

    async fn verified(&self, stored_name: &str, hash: &str) -> Result<StoredFile> {
        let file = require(&self.location.join(stored_name), &self.keys, |_, _| ()).await?;
        if sha256_of(file.raw()).map_err(|error| file.fault(&error))? == hash { Ok(file) } else { Err(file.damaged()) }
    }

    /// `None` if the backup was made without it.
    pub async fn file(&self, name: &str) -> Result<Option<StoredFile>> {
        let Some(name) = self.record.as_ref().map(|record| record.stored_name(name)) else { return Ok(None) };
        let Some(hash) = self.checksums().await?.get(&name) else { return Ok(None) };
        self.verified(&name, hash).await.map(Some)
    }

    /// Checks, and decrypts, each file but the snapshot.
    pub async fn verify_files(&self) -> Result<()> {
        let known = record::file_names();
        let others = |(name, _): &(&String, &String)| known.contains(name) && !name.starts_with(SNAPSHOT);
        for (name, hash) in self.checksums().await?.iter().filter(others) {
            let file = self.verified(name, hash).await?;
            std::io::copy(&mut file.content()?.0, &mut std::io::sink()).map_err(|error| file.fault(&error))?;
        }
        Ok(())
    }

    /// The hosts' files in all its archives.
    pub async fn host_files(&self) -> Result<Vec<HostFile>> {
        let mut all = Vec::new();
        for name in [FILES, ETCD_FILES, NODE_FILES] {
            let Some(file) = self.file(name).await? else { continue };
            // The error would quote the archive, which holds keys.
            all.extend(archive::unpack(&file.bytes()?).map_err(|_| file.damaged())?);
        }
        Ok(all)
    }

    /// The control-plane node that was saved. `None` if the backup has none.
    pub async fn template(&self) -> Result<Option<Template>> {
        let Some(file) = self.file(NODE).await? else { return Ok(None) };
        let node = serde_json::from_slice(&file.bytes()?).map_err(|_| file.damaged())?;
        Template::new(node, self.host_files().await?).map(Some).map_err(|fault| fault.within(&self.location))
    }

    /// Its location, and when it was taken.
    pub fn describe(&self) -> String {
        let taken = self.taken().map(|time| format!(", taken at {}", time.strftime("%F %T UTC")));
        format!("{}{}", self.location, taken.unwrap_or_default())
    }

    /// When it was taken, as far as that is known.
    pub fn taken(&self) -> Option<jiff::Timestamp> {
        self.record.as_ref().map(|record| record.taken).or(self.snapshot.taken)
    }
}
