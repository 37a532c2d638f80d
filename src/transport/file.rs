//! Reads a host's binary file in pieces, through a shell.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::host::{Command, Host};
use crate::model::fault::{Fault, Result};

/// In base64, this stays below the limit on a command's output.
const CHUNK: u64 = 512 << 10;
const LARGEST_WHOLE: u64 = 256 << 20;

pub struct RemoteFile<'a> {
    pub host: &'a Host,
    pub path: String,
    pub length: u64,
}

/// What `base64` has printed; empty if it is something else.
pub fn decode(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).unwrap_or_default()
}

impl<'a> RemoteFile<'a> {
    pub async fn whole(host: &'a Host, path: &str) -> Result<Vec<u8>> {
        let size = host.probe(&Command::script(r#"stat -Lc %s "$path""#, &[("path", path)])).await?;
        let length = size.ok(&format!("{}: reading {path}", host.name))?.trim().parse().ok();
        let length = length.filter(|length| *length <= LARGEST_WHOLE).ok_or_else(|| {
            Fault::new(format!("{}:{path} is too large to copy", host.name)).hint("copy it yourself, then resume")
        })?;
        Self { host, path: path.to_owned(), length }.part(0, length).await
    }

    pub async fn part(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for start in (0..length).step_by(CHUNK as usize) {
            let script =
                format!(r#"tail -c +{} "$path" | head -c {} | base64"#, offset + start + 1, CHUNK.min(length - start));
            let read = self.host.probe(&Command::script(&script, &[("path", &self.path)])).await?;
            bytes.extend(decode(&read.ok(&format!("reading {}", self.path))?));
        }
        match bytes.len() as u64 == length {
            true => Ok(bytes),
            false => Err(Fault::new(format!("a part of {} cannot be read", self.path))),
        }
    }
}
