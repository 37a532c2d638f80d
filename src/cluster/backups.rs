//! The backups that a run reads. Each is downloaded and verified once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Cluster;
use super::store::backup::Backup;
use super::store::backup::location::Location;
use crate::decide::objects::SavedObjects;
use crate::local::encryption::Keys;
use crate::model::fault::Result;

#[derive(Default)]
pub struct Opened {
    backups: tokio::sync::Mutex<HashMap<String, Arc<Backup>>>,
    /// By the snapshot's hash and the selection.
    objects: tokio::sync::Mutex<HashMap<String, Arc<SavedObjects>>>,
}

impl Cluster {
    /// `identity` is the file of a private key. `report` gets the progress of a download.
    pub async fn backup(
        &self,
        location: &str,
        identity: Option<&str>,
        report: impl Fn(u64, u64),
    ) -> Result<Arc<Backup>> {
        let location = Location::parse(location)?;
        let mut opened = self.backups.backups.lock().await;
        if let Some(backup) = opened.get(&location.to_string()) {
            return Ok(backup.clone());
        }
        let identity = identity.filter(|path| !path.is_empty()).map(Path::new);
        let keys = identity.map(|path| Keys::read(path, || self.fleet.ssh.unlocked_key(path))).transpose()?;
        let backup = Arc::new(Backup::open(location, keys, report).await?);
        opened.insert(backup.location.to_string(), backup.clone());

        Ok(backup)
    }

    /// Calls `read` only the first time for each key.
    pub async fn saved_objects(
        &self,
        key: String,
        read: impl AsyncFnOnce() -> Result<SavedObjects>,
    ) -> Result<Arc<SavedObjects>> {
        let mut known = self.backups.objects.lock().await;
        if let Some(objects) = known.get(&key) {
            return Ok(objects.clone());
        }
        let objects = Arc::new(read().await?);
        Ok(known.entry(key).or_insert(objects).clone())
    }
}
