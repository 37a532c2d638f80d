//! A file of a backup, which reads the same whether or not it is encrypted.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use age::DecryptError;

use crate::local::encryption::{Keys, MAGIC};
use crate::model::fault::{Fault, Result};

pub trait Content: Read + Seek {}
impl<T: Read + Seek> Content for T {}

#[derive(Clone)]
pub struct StoredFile {
    /// Its path or URL.
    pub name: String,
    file: Arc<File>,
    keys: Option<Keys>,
}

/// Has its own position in a file that others read too.
struct Cursor {
    file: Arc<File>,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|count| self.position += *count as u64)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.file.metadata()?.len().checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl StoredFile {
    pub fn new(name: impl Into<String>, file: File, keys: Option<Keys>) -> Self {
        Self { name: name.into(), file: Arc::new(file), keys }
    }

    /// The bytes as they are stored.
    pub fn raw(&self) -> impl Content + use<> {
        Cursor { file: self.file.clone(), position: 0 }
    }

    /// The decrypted bytes, and how many they are.
    pub fn content(&self) -> Result<(Box<dyn Content>, u64)> {
        let mut start = [0; MAGIC.len()];
        let is_encrypted = self.raw().read_exact(&mut start).is_ok() && start == MAGIC;
        let mut content: Box<dyn Content> = match &self.keys {
            _ if !is_encrypted => Box::new(self.raw()),
            None => {
                return Err(Fault::new(format!("{} is encrypted", self.name))
                    .hint("name the file of its private key with -e identity=FILE"));
            }
            Some(keys) => Box::new(keys.decrypt(BufReader::new(self.raw())).map_err(|error| match error {
                DecryptError::NoMatchingKeys => {
                    Fault::new(format!("{} is not encrypted to the key in `identity`", self.name)).hint(
                        "name the private key of one of the backup's `encrypt_to` keys, which its backup.json lists",
                    )
                }
                _ => self.damaged(),
            })?),
        };
        let length = content.seek(SeekFrom::End(0)).and_then(|length| content.rewind().map(|()| length));
        Ok((content, length.map_err(|error| self.fault(&error))?))
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.content()?.0.read_to_end(&mut bytes).map(|_| bytes).map_err(|error| self.fault(&error))
    }

    pub fn fault(&self, error: &io::Error) -> Fault {
        match error.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => self.damaged(),
            _ => Fault::io("read", self.name.as_ref(), error),
        }
    }

    pub fn damaged(&self) -> Fault {
        Fault::new(format!("{} is truncated or has been altered", self.name))
            .hint("copy it again from where it came from, or use another backup")
    }
}
