//! Edits of a file on the operator's machine, and the way back from them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::context::Writer;
use super::output::Output;
use crate::journal::run_directory::{replace_file, write_private};
use crate::model;
use crate::model::digest::sha256;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};

pub fn write(cx: &Writer<'_>, path: &Path, document: &Document, edited: &str) -> Result<()> {
    if edited == document.text {
        return Ok(());
    }
    // Only the lines that differ are kept for the undo, as the file may hold passwords.
    let way_back = WayBack::between(&document.text, edited);
    write_private(&way_back_path(cx), model::to_value(way_back).to_string().as_bytes())?;
    rewrite(path, &document.encode(edited))
}

pub fn take_back(cx: &Writer<'_>, path: &Path) -> Result<Output> {
    let stored = std::fs::read(way_back_path(cx)).ok().and_then(|bytes| serde_json::from_slice::<WayBack>(&bytes).ok());
    let (Some(way_back), document) = (stored, Document::read(path)?) else {
        return Ok(Output::new("the inventory was not changed"));
    };
    if sha256(&document.text) != way_back.before {
        let changed = || {
            Fault::new(format!("{} was edited after this run changed it", path.display()))
                .hint("restore it by hand, then roll back again")
        };
        rewrite(path, &document.encode(&way_back.follow(&document.text).ok_or_else(changed)?))?;
    }
    Ok(Output::new(format!("restored {}", path.display())))
}

/// How to get from the edited text to the original.
#[derive(Serialize, Deserialize)]
struct WayBack {
    before: String,
    /// Ranges of the edited lines, last first, each with the text that stood there.
    splices: Vec<(std::ops::Range<usize>, String)>,
}

impl WayBack {
    fn between(before: &str, after: &str) -> Self {
        let old: Vec<&str> = before.split_inclusive('\n').collect();
        let new: Vec<&str> = after.split_inclusive('\n').collect();
        let changes = similar::capture_diff_slices(similar::Algorithm::Myers, &new, &old);
        let splices = changes.iter().rev().filter(|change| change.tag() != similar::DiffTag::Equal);
        Self {
            before: sha256(before),
            splices: splices.map(|change| (change.old_range(), old[change.new_range()].concat())).collect(),
        }
    }

    fn follow(&self, after: &str) -> Option<String> {
        let mut lines: Vec<&str> = after.split_inclusive('\n').collect();
        for (range, text) in &self.splices {
            lines.get(range.clone())?;
            lines.splice(range.clone(), [text.as_str()]);
        }
        Some(lines.concat()).filter(|text| sha256(text) == self.before)
    }
}

fn way_back_path(cx: &Writer<'_>) -> PathBuf {
    cx.private_dir.join(format!("{}.json", cx.task))
}

/// Follows a symbolic link, keeps mode and owner, and respects a read-only file.
pub fn rewrite(path: &Path, content: &[u8]) -> Result<()> {
    let fault = |error| Fault::io("write", path, &error);
    let target = path.canonicalize().map_err(fault)?;
    let metadata =
        std::fs::OpenOptions::new().append(true).open(&target).and_then(|file| file.metadata()).map_err(fault)?;
    replace_file(&target, content, |file| {
        // Only root may give a file away; for anyone else it is usually theirs already.
        let _ = std::os::unix::fs::fchown(file, Some(metadata.uid()), Some(metadata.gid()));
        file.set_permissions(metadata.permissions())
    })
}
