//! A backup that is being written. It becomes visible only when it is whole, and nothing of an encrypted one is ever in
//! clear on this machine's disk.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::cluster::store::backup::location::{Location, temporary_file};
use crate::cluster::store::backup::record::{self, CHECKSUMS, ENCRYPTED_SUFFIX, RECORD, Record};
use crate::cluster::store::stored_file::StoredFile;
use crate::journal::run_directory::sync_parent;
use crate::local::encryption::Keys;
use crate::model::activity::Activity;
use crate::model::digest::sha256_of;
use crate::model::fault::{Fault, Result};
use crate::model::to_value;
use crate::operations::context::Writer;
use crate::operations::etcd_snapshot::create_private;

pub struct Draft<'a> {
    target: Location,
    /// Where the files wait on this machine. For S3, they wait in files that have no name.
    directory: Option<PathBuf>,
    public_keys: &'a [String],
    /// By their stored names.
    files: Vec<(String, StoredFile)>,
}

impl<'a> Draft<'a> {
    pub fn new(dir: &Location, run: &str, public_keys: &'a [String]) -> Self {
        let directory = match dir {
            Location::Local(path) => Some(path.join(format!(".{run}"))),
            Location::S3 { .. } => None,
        };
        let draft = Self { target: dir.join(run), directory, public_keys, files: Vec::new() };
        draft.discard();
        draft
    }

    fn discard(&self) {
        if let Some(directory) = &self.directory {
            // There is none, unless a try has failed.
            let _ = std::fs::remove_dir_all(directory);
        }
    }

    async fn write(
        &mut self,
        stored_name: String,
        public_keys: &[String],
        fill: impl AsyncFnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<StoredFile> {
        let mut file: File = match &self.directory {
            Some(directory) => create_private(&directory.join(&stored_name))?,
            None => temporary_file()?,
        };
        let name = self.target.join(&stored_name).to_string();
        let unwritable = |error| Fault::io("write", name.as_ref(), &error);
        let mut keys = None;
        if public_keys.is_empty() {
            fill(&mut file).await?;
        } else {
            let (mut writer, own_keys) = Keys::encrypt(public_keys, &mut file)?;
            fill(&mut writer).await?;
            writer.finish().map_err(unwritable)?;
            keys = Some(own_keys);
        }
        file.sync_all().map_err(unwritable)?;
        let file = StoredFile::new(name, file, keys);
        self.files.push((stored_name, file.clone()));
        Ok(file)
    }

    /// The result can be read, even if it is encrypted.
    pub async fn add(
        &mut self,
        name: &str,
        fill: impl AsyncFnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<StoredFile> {
        let suffix = if self.public_keys.is_empty() { "" } else { ENCRYPTED_SUFFIX };
        self.write(format!("{name}{suffix}"), self.public_keys, fill).await
    }

    pub async fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.add(name, async |sink| write_all(sink, name, bytes)).await.map(drop)
    }

    pub async fn publish(mut self, cx: &Writer<'_>, record: &Record) -> Result<()> {
        let text = format!("{:#}\n", to_value(record));
        self.write(RECORD.to_owned(), &[], async |sink| write_all(sink, RECORD, text.as_bytes())).await?;
        let mut checksums = String::new();
        for (name, file) in &self.files {
            checksums += &format!("{}  {name}\n", sha256_of(file.raw()).map_err(|error| file.fault(&error))?);
        }
        self.write(CHECKSUMS.to_owned(), &[], async |sink| write_all(sink, CHECKSUMS, checksums.as_bytes())).await?;
        if let (Some(directory), Location::Local(target)) = (&self.directory, &self.target) {
            let synced = sync_parent(&directory.join(RECORD));
            let moved = synced.and_then(|()| std::fs::rename(directory, target)).and_then(|()| sync_parent(target));
            return moved.map_err(|error| Fault::io("write", target, &error));
        }
        self.files.sort_by_key(|(name, _)| name == RECORD);
        let uploaded = self.upload(cx).await;
        if uploaded.is_err() {
            // Without the record, what this may leave is not taken for a backup.
            let _ = delete(cx, &self.target).await;
        }
        uploaded
    }

    async fn upload(&self, cx: &Writer<'_>) -> Result<()> {
        for (name, file) in &self.files {
            let Location::S3 { bucket, key, .. } = self.target.join(name) else { continue };
            let what = &format!("uploading {}", file.name);
            let total_bytes = file.raw().seek(SeekFrom::End(0)).map_err(|error| file.fault(&error))?;
            let report = |done_bytes| (cx.report)(Activity::Transfer { what, done_bytes, total_bytes });
            bucket.upload(cx.permit, &key, file.raw(), report).await?;
        }
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.discard();
    }
}

fn write_all(sink: &mut dyn Write, name: &str, bytes: &[u8]) -> Result<()> {
    sink.write_all(bytes).map_err(|error| Fault::io("write", name.as_ref(), &error))
}

/// Deletes only what a backup consists of, and the record first: what is left is then never taken for a backup.
pub async fn delete(cx: &Writer<'_>, backup: &Location) -> Result<()> {
    for name in record::file_names() {
        match backup.join(&name) {
            Location::S3 { bucket, key, .. } => bucket.delete(cx.permit, &key).await?,
            Location::Local(path) if path.exists() => {
                std::fs::remove_file(&path).map_err(|error| Fault::io("delete", &path, &error))?;
            }
            Location::Local(_) => {}
        }
    }
    match backup {
        Location::Local(path) if path.exists() => {
            std::fs::remove_dir(path).map_err(|it| Fault::io("delete", path, &it))
        }
        _ => Ok(()),
    }
}
