//! Reads text files.

use std::io::Read;
use std::path::Path;

use super::LARGEST;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
            .map_err(|error| Fault::io("read", path, &error))?;
        if bytes.len() as u64 > LARGEST {
            return Err(Fault::new(format!("{} is larger than 32 MiB", path.display())).hint("check the path"));
        }
        Self::of(path, &bytes)
    }
}
