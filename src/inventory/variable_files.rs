//! `group_vars` and `host_vars`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::sources::{DEEPEST_DIRECTORY, entries};
use super::{Inventory, Owner, yaml};
use crate::model::Fields;
use crate::model::fault::{Fault, Result};

const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];

/// Listed once, so that ten thousand hosts do not each look for four files.
pub(super) struct Directory {
    path: PathBuf,
    entries: HashSet<PathBuf>,
}

impl Directory {
    pub fn open(path: &Path) -> Result<Option<Self>> {
        if !path.is_dir() {
            return Ok(None);
        }
        Ok(Some(Self { path: path.to_owned(), entries: entries(path)?.into_iter().collect() }))
    }

    /// The variables that it holds for one group or host. Only the first spelling of the name counts.
    pub fn read(&self, inventory: &mut Inventory, owner: Owner) -> Result<Fields> {
        let (Owner::Group(name) | Owner::Host(name)) = owner;
        let mut vars = Fields::new();
        let spellings = std::iter::once(name.to_owned()).chain(EXTENSIONS.map(|end| format!("{name}.{end}")));
        let found = spellings.map(|it| self.path.join(it)).find(|path| self.entries.contains(path) && path.exists());
        for file in found.map(|path| files(path, 0)).transpose()?.into_iter().flatten() {
            let opened = inventory.local.vault.open(&file)?;
            inventory.local.is_decrypting = opened.was_encrypted;
            let path = file.display().to_string();
            let quoted = |fault: Fault| if opened.was_encrypted { fault } else { fault.quoting(&path, &opened.text) };
            let document = yaml::Typed::parse(&path, &opened.text).map_err(quoted)?;
            for (name, value, place) in document.variables(&mut inventory.spellings, Some(&document.root))? {
                inventory.record_setting(owner, name, &value, place);
                vars.insert(name.to_owned(), value);
            }
        }
        Ok(vars)
    }
}

fn files(path: PathBuf, depth: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let is_read = |child: &PathBuf| {
        let is_known = child.extension().is_none_or(|end| !child.is_dir() && EXTENSIONS.iter().any(|it| end == *it));
        is_known && !child.to_string_lossy().ends_with('~') && depth < DEEPEST_DIRECTORY
    };
    let below: Result<Vec<_>> = entries(&path)?.into_iter().filter(is_read).map(|it| files(it, depth + 1)).collect();
    Ok(below?.concat())
}
