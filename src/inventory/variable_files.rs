//! `group_vars` and `host_vars`.

use std::path::Path;

use crate::model::Fields;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};

const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];
/// Ends a loop of symbolic links.
const DEEPEST: usize = 16;

/// The variables that `folder` holds for one group or host. Only the first spelling of its name counts.
pub(super) fn read(folder: &Path, name: &str) -> Result<Fields> {
    let mut vars = Fields::new();
    if folder.is_dir() && !name.contains('/') {
        let spellings =
            std::iter::once(name.to_owned()).chain(EXTENSIONS.map(|extension| format!("{name}.{extension}")));
        if let Some(path) = spellings.map(|spelling| folder.join(spelling)).find(|path| path.exists()) {
            read_into(&mut vars, &path, 0)?;
        }
    }
    Ok(vars)
}

fn read_into(vars: &mut Fields, path: &Path, depth: usize) -> Result<()> {
    if !path.is_dir() {
        let text = Document::read(path)?.text;
        if text.starts_with("$ANSIBLE_VAULT") {
            tracing::warn!("{} is skipped: Ansible Vault files cannot be read", path.display());
            return Ok(());
        }
        match serde_json::from_str::<Fields>(&text) {
            Ok(json) => vars.extend(json),
            Err(_) => vars
                .extend(super::yaml::variables(Some(&crate::model::yaml::parse(&path.display().to_string(), &text)?))?),
        }
        return Ok(());
    }
    let entries = std::fs::read_dir(path).map_err(|error| Fault::io("read", path, &error))?;
    let mut children: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    children.sort();
    for child in children {
        let name = child.file_name().unwrap_or_default().to_string_lossy();
        let known = child
            .extension()
            .is_none_or(|extension| !child.is_dir() && EXTENSIONS.iter().any(|known| extension == *known));
        if known && !name.starts_with('.') && !name.ends_with('~') && depth < DEEPEST {
            read_into(vars, &child, depth + 1)?;
        }
    }
    Ok(())
}
