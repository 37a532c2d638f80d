//! Reads text files.

use std::io::Read;
use std::path::Path;

use super::LARGEST;
use crate::model::document::{Document, require_no_stray_byte};
use crate::model::fault::{Fault, Result};

/// The text of a file that has no comments, such as a password.
pub fn read_text(path: &Path) -> Result<String> {
    let text = Document::read(path)?.text;
    for (line, number) in text.lines().zip(1..) {
        require_no_stray_byte(line).map_err(|fault| fault.within(format!("{}:{number}", path.display())))?;
    }
    Ok(text)
}

impl Document {
    /// For a file with comments. Its parser must refuse stray bytes outside them.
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
