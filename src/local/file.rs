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

/// A file that is copied to hosts, byte for byte. It goes into the journal once for each host, so it must be small.
pub fn read_verbatim(path: &Path) -> Result<String> {
    const LARGEST_COPY: u64 = 1 << 20;
    const FETCH_IT: &str = "fetch it on the host with `run`, or send it with `scp` from a step on `localhost`";
    let refusal = |problem: &str, hint: &str| Fault::new(format!("{} {problem}", path.display())).hint(hint);
    let unreadable = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => {
            refusal("does not exist", "give its path relative to the runbook's directory, as in `templates/motd.j2`")
        }
        _ => Fault::io("read", path, &error),
    };
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(refusal("is not a regular file", "name one file; for a directory, use one step for each file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_COPY + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() as u64 > LARGEST_COPY {
        return Err(refusal("is larger than 1 MiB", FETCH_IT));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| refusal("is not UTF-8 text", &format!("save it as UTF-8; if it is binary, {FETCH_IT}")))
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
