//! Where backups are: a directory on this machine, or a prefix in an S3 bucket.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use crate::model::fault::{Fault, Result};
use crate::transport::bucket::Bucket;

#[derive(Clone)]
pub enum Location {
    Local(PathBuf),
    S3 { bucket: Arc<Bucket>, bucket_name: String, key: String },
}

/// /tmp is often in memory, and a snapshot can have gigabytes.
pub fn temporary_file() -> Result<File> {
    let directory = PathBuf::from(std::env::var_os("TMPDIR").unwrap_or("/var/tmp".into()));
    tempfile::tempfile_in(&directory).map_err(|error| {
        Fault::io("write in", &directory, &error).hint("point TMPDIR at a directory with room for the backup")
    })
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (scheme, rest) = text.split_once(":/").unwrap_or_default();
        if text.is_empty() {
            return Err(Fault::new("the path is empty").hint("if it came from a shell variable, check that it is set"));
        }
        if scheme.is_empty() || !scheme.chars().all(|it| it.is_ascii_alphanumeric()) {
            return std::path::absolute(text).map(Self::Local).map_err(|error| Fault::io("use", text.as_ref(), &error));
        }
        let mut parts = rest.split('/').filter(|part| !part.is_empty());
        let is_name = |name: &&str| name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
        let name = parts.next().filter(is_name).filter(|_| scheme.eq_ignore_ascii_case("s3")).ok_or_else(|| {
            Fault::new(format!("{text} is neither a path nor an S3 location"))
                .hint("use s3://BUCKET/PREFIX, and put the server's URL in AWS_ENDPOINT_URL")
        })?;
        let key = parts.collect::<Vec<_>>().join("/");
        Ok(Self::S3 { bucket: Arc::new(Bucket::new(name)?), bucket_name: name.to_owned(), key })
    }

    pub fn join(&self, name: &str) -> Self {
        let mut joined = self.clone();
        match &mut joined {
            Self::Local(path) => path.push(name),
            Self::S3 { key, .. } if key.is_empty() => *key = name.to_owned(),
            Self::S3 { key, .. } => *key += &format!("/{name}"),
        }
        joined
    }

    /// `None` if there is no such file. One from S3 is a copy that has no name on this machine.
    pub async fn open(&self, report: impl Fn(u64, u64)) -> Result<Option<File>> {
        match self {
            Self::Local(path) if path.is_dir() || !path.exists() => Ok(None),
            Self::Local(path) => File::open(path).map(Some).map_err(|error| Fault::io("read", path, &error)),
            Self::S3 { key, .. } if key.is_empty() => Ok(None),
            Self::S3 { bucket, key, .. } => {
                let mut copy = temporary_file()?;
                Ok(bucket.download(key, &mut copy, report).await?.then_some(copy))
            }
        }
    }

    /// The directories in this one. Links and hidden drafts are left out.
    pub async fn directories(&self) -> Result<Vec<Self>> {
        let names = match self {
            Self::S3 { bucket, key, .. } => bucket.directories(key).await?,
            Self::Local(path) => {
                let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
                let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                directories.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
            }
        };
        Ok(names.iter().filter(|name| !name.starts_with('.')).map(|name| self.join(name)).collect())
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::S3 { bucket_name, key, .. } => write!(f, "s3://{bucket_name}/{key}"),
        }
    }
}
