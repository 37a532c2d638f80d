//! The flags that name inventories and open their vaults.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::{options, prompt};
use crate::engine::inputs;
use crate::inventory::Inventory;
use crate::inventory::ansible_cfg::Defaults;
use crate::inventory::sources::{Sources, View};
use crate::inventory::vault::{PasswordFile, Vault};
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::text::expand_home;

#[derive(Args, Clone)]
pub struct Inventories {
    /// An inventory: a file, a directory, an executable, HOST,HOST or RKE's cluster.yml. Repeat it to add another
    #[arg(short, long, value_name = "FILE", value_parser = options::path, alias = "inventory-file")]
    inventory: Vec<PathBuf>,
    /// A file that contains an Ansible Vault password, or an executable that prints it
    #[arg(long, value_name = "FILE", value_parser = options::path, alias = "vault-pass-file", help_heading = "Vault")]
    vault_password_file: Vec<PathBuf>,
    /// Like --vault-password-file, with a label; the file may be `prompt`
    #[arg(long, value_name = "LABEL@FILE", help_heading = "Vault")]
    vault_id: Vec<String>,
    /// Ask for the vault password
    #[arg(short = 'J', long, alias = "ask-vault-password", help_heading = "Vault")]
    ask_vault_pass: bool,
}

/// The flags, with their questions asked and ansible.cfg read.
pub struct InventoryLoader {
    pub vault: Vault,
    defaults: Defaults,
}

impl Inventories {
    /// The flags that an inventory was read with.
    pub fn of(inventory: &Inventory) -> Self {
        let vault_password_file = inventory.local.vault.files().iter().map(|file| file.path.clone()).collect();
        Self { inventory: inventory.paths(), vault_password_file, vault_id: Vec::new(), ask_vault_pass: false }
    }

    /// The given ones, else those that a plan or a run remembers.
    pub fn paths_or(&self, stored: Vec<PathBuf>) -> Vec<PathBuf> {
        if self.is_given() { self.inventory.clone() } else { stored }
    }

    /// `stored` counts only if no password is given now.
    pub fn loader(&self, stored: &[PasswordFile]) -> Result<InventoryLoader> {
        let defaults = Defaults::load()?;
        let mut typed = Vec::new();
        let mut files = Vec::new();
        let file = |path: PathBuf, id| PasswordFile { path: std::path::absolute(&path).unwrap_or(path), id };
        let ids =
            self.vault_id.iter().map(|it| it.split_once('@').map_or((None, &**it), |(id, source)| (Some(id), source)));
        for (id, source) in ids.chain(self.ask_vault_pass.then_some((None, "prompt"))) {
            if source == "prompt" {
                let no_terminal = || {
                    Fault::new("there is no terminal to ask for the vault password").hint("use --vault-password-file")
                };
                let question = format!("Vault password{}", id.map(|id| format!(" ({id})")).unwrap_or_default());
                typed.push(prompt::secret(&question).ok_or_else(no_terminal)?);
            } else {
                files.push(file(expand_home(source), id.map(str::to_owned)));
            }
        }
        files.extend(self.vault_password_file.iter().map(|path| file(path.clone(), None)));
        files
            .iter()
            .try_for_each(|it| it.path.metadata().map(drop).map_err(|error| Fault::io("read", &it.path, &error)))?;
        if files.is_empty() && typed.is_empty() {
            files.extend(stored.iter().filter(|it| it.path.exists()).cloned());
        }
        files.extend(defaults.vault_password_file.clone().filter(|path| path.exists()).map(|path| file(path, None)));
        files.extend(defaults.vault_identities.iter().filter(|it| it.path.exists()).cloned());
        Ok(InventoryLoader { vault: Vault::new(files, typed), defaults })
    }

    pub fn is_given(&self) -> bool {
        !self.inventory.is_empty()
    }

    pub fn load(&self) -> Result<Arc<Inventory>> {
        self.loader(&[])?.load(&self.inventory, View::Run)
    }

    /// The flags that another command needs to read the same inventory.
    pub fn as_flags(&self) -> Vec<String> {
        let paths = |flag: &str, paths: &[PathBuf]| -> Vec<String> {
            paths.iter().map(|path| format!("{flag} {}", quote(&path.to_string_lossy()))).collect()
        };
        let ids = self.vault_id.iter().map(|id| format!("--vault-id {}", quote(id))).collect();
        let mut flags =
            [paths("-i", &self.inventory), paths("--vault-password-file", &self.vault_password_file), ids].concat();
        if self.ask_vault_pass {
            flags.push("--ask-vault-pass".to_owned());
        }
        flags
    }
}

impl InventoryLoader {
    /// With no path, the inventory is empty: a kubeconfig can do without one.
    pub fn load(&self, paths: &[PathBuf], view: View) -> Result<Arc<Inventory>> {
        let inventory = Sources::read(paths, &self.vault, &self.defaults)?.inventory(view)?;
        if inventory.is_given() && inventory.hosts.is_empty() {
            tracing::warn!("{} contains no hosts", inventory.path.display());
        }
        if view != View::Ansible {
            inputs::remember_secrets(&inventory);
        }
        Ok(Arc::new(inventory))
    }
}
