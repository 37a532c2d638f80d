//! What `-i` names: files, directories of them, programs and lists of hosts.

use std::path::{Path, PathBuf};

use super::ansible_cfg::Defaults;
use super::vault::{PasswordFile, Vault};
use super::{Format, Inventory, host_pattern, ini, script, yaml};
use crate::local::program;
use crate::model::Fields;
use crate::model::fault::{Fault, Location, Result};

/// Ansible's own, and those that Kubespray's ansible.cfg adds.
const IGNORED_NAMES: [&str; 5] = ["group_vars", "host_vars", "vars_plugins", "artifacts", "credentials"];
const IGNORED_ENDS: [&str; 14] =
    ["~", ".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry", ".creds", ".gpg"];
/// Ends a loop of symbolic links.
pub(super) const DEEPEST_DIRECTORY: usize = 16;

/// Whose reading of the files is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View<'a> {
    Ansible,
    /// With the groups that Kubespray adds.
    Run,
    /// The same, remembering where this host's variables were set.
    Explaining(&'a str),
}

/// The sources as they were at one moment, so that an edit can be tried without running a program again.
#[derive(Clone)]
pub struct Sources {
    paths: Vec<PathBuf>,
    vault: Vault,
    defaults: Defaults,
    pub(super) loaded: Vec<Source>,
}

#[derive(Clone)]
pub(super) struct Source {
    pub path: PathBuf,
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Encrypted,
    Program,
    HostList,
}

fn is_host_list(path: &Path) -> bool {
    path.to_string_lossy().contains(',') && !path.exists()
}

/// A directory's entries by name, without the hidden ones.
pub(super) fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(directory).map_err(|error| Fault::io("read", directory, &error))?;
    let shown = entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut paths: Vec<PathBuf> = shown.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

impl Sources {
    pub fn read(paths: &[PathBuf], vault: &Vault, defaults: &Defaults) -> Result<Self> {
        let mut sources =
            Self { paths: paths.to_vec(), vault: vault.clone(), defaults: defaults.clone(), loaded: Vec::new() };
        for path in paths {
            let before = sources.loaded.len();
            sources.gather(path, 0)?;
            if sources.loaded.len() == before {
                return Err(Fault::new(format!("{} contains no inventory", path.display()))
                    .hint("pass the inventory file itself with -i"));
            }
        }
        Ok(sources)
    }

    /// `text` as the one file at `path`.
    #[cfg(test)]
    pub fn of(path: impl AsRef<Path>, text: &str) -> Self {
        let source = Source { path: path.as_ref().to_owned(), text: text.to_owned(), kind: Kind::File };
        Self {
            paths: vec![source.path.clone()],
            vault: Vault::default(),
            defaults: Defaults::default(),
            loaded: vec![source],
        }
    }

    fn gather(&mut self, path: &Path, depth: usize) -> Result<()> {
        let (text, kind) = if path.is_dir() {
            return entries(path)?
                .iter()
                .filter(|_| depth < DEEPEST_DIRECTORY)
                .try_for_each(|it| self.consider(it, depth));
        } else if is_host_list(path) {
            (path.to_string_lossy().into_owned(), Kind::HostList)
        } else if program::is_program(path) {
            (script::run(path)?, Kind::Program)
        } else {
            let opened = self.vault.open(path)?;
            (opened.text, if opened.was_encrypted { Kind::Encrypted } else { Kind::File })
        };
        self.loaded.push(Source { path: path.to_owned(), text, kind });
        Ok(())
    }

    fn is_ignored(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let defaults = &self.defaults;
        let usual = IGNORED_ENDS.into_iter().filter(|_| defaults.ignored_ends.is_empty());
        let is_password = |file: &PasswordFile| file.path.canonicalize().ok() == path.canonicalize().ok();
        IGNORED_NAMES.contains(&&*name)
            || usual.chain(defaults.ignored_ends.iter().map(String::as_str)).any(|end| name.ends_with(end))
            || defaults.ignored_patterns.iter().any(|it| regex::Regex::new(it).is_ok_and(|it| it.is_match(&name)))
            || self.vault.files().iter().any(is_password)
    }

    /// Ansible passes over any file that it cannot read. Here only one that is not named like an inventory may be.
    fn consider(&mut self, path: &Path, depth: usize) -> Result<()> {
        if self.is_ignored(path) {
            return Ok(());
        }
        let is_meant = path.extension().is_none_or(|end| ["ini", "yml", "yaml", "json"].iter().any(|it| end == *it));
        if is_meant || path.is_dir() || program::is_program(path) {
            return self.gather(path, depth + 1);
        }
        match Self::read(&[path.to_owned()], &self.vault, &self.defaults)
            .and_then(|alone| alone.inventory(View::Ansible).and(Ok(alone)))
        {
            Ok(alone) => self.loaded.extend(alone.loaded),
            Err(fault) => tracing::warn!("{} is skipped: {fault}", path.display()),
        }
        Ok(())
    }

    pub fn inventory(&self, view: View) -> Result<Inventory> {
        let absolute = |path: &PathBuf| {
            if is_host_list(path) { path.clone() } else { std::path::absolute(path).unwrap_or(path.clone()) }
        };
        let mut inventory = Inventory::none();
        inventory.path = self.paths.first().map(absolute).unwrap_or_default();
        inventory.more_paths = self.paths.iter().skip(1).map(absolute).collect();
        inventory.local.vault = self.vault.clone();
        inventory.defaults = self.defaults.clone();
        if let View::Explaining(host) = view {
            inventory.local.explained = Some(host.to_owned());
        }
        for source in &self.loaded {
            inventory.local.is_decrypting = source.kind == Kind::Encrypted;
            let known = inventory.hosts.len();
            let file = absolute(&source.path);
            source.read_into(&mut inventory).map_err(|mut fault| {
                if !matches!(source.kind, Kind::Encrypted | Kind::Program) {
                    fault = fault.quoting(&source.path.display().to_string(), &source.text);
                }
                if self.paths.contains(&source.path) {
                    fault
                } else {
                    let hint = fault.hint.clone().map(|hint| hint + "; ").unwrap_or_default();
                    fault.hint(
                        hint + "if this file is not an inventory, pass the inventory file with -i instead of the \
                            directory",
                    )
                }
            })?;
            if file != inventory.path && source.kind != Kind::HostList {
                let added = inventory.hosts.keys().skip(known).cloned();
                inventory.origins.extend(added.map(|host| (host, file.clone())));
            }
        }
        ini::resolve_forward_references(&mut inventory)?;
        inventory.fill_default_groups();
        inventory.has_implied_groups = view != View::Ansible;
        let beside = |path: &PathBuf| Some(if path.is_dir() { path.clone() } else { path.parent()?.to_owned() });
        inventory.merge_variables(self.paths.iter().filter(|path| !is_host_list(path)).filter_map(beside).collect())?;
        Ok(inventory)
    }
}

impl Source {
    pub fn read_into(&self, inventory: &mut Inventory) -> Result<()> {
        let file = self.path.display().to_string();
        let text = &self.text;
        match self.kind {
            Kind::Program => script::read(inventory, &file, text),
            Kind::HostList => text.split(',').map(str::trim).filter(|it| !it.is_empty()).try_for_each(|definition| {
                let (hosts, port) = host_pattern::expand(definition)?;
                let place = Location::new(file.as_str(), 1, 1);
                hosts.iter().try_for_each(|host| inventory.add_host("ungrouped", host, port, &Fields::new(), &place))
            }),
            _ if self.path.extension().is_some_and(|end| end == "toml") => {
                Err(Fault::new(format!("{file}: TOML inventories are not supported")).hint(script::THROUGH_ANSIBLE))
            }
            _ if text.starts_with("#!/") => Err(Fault::new(format!("{file} is a script, but is not executable"))
                .hint("run `chmod +x` on it, or remove its first line")),
            _ if Format::of(&self.path, text) == Format::Ini => ini::read(inventory, &file, text),
            _ => yaml::read(inventory, &file, text),
        }
    }
}
