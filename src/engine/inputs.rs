//! What a run was started from, kept in its directory so that anyone can take it up. It holds no secret.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::check;
use super::params::{self, Params};
use crate::inventory::Inventory;
use crate::inventory::vault::{PasswordFile, Vault};
use crate::journal::run_directory::{RunDirectory, write_private};
use crate::model::digest::sha256;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::secrets::names;
use crate::model::{Fields, Value, secrets, template, to_value};
use crate::spec::Runbook;
use crate::spec::library::Sources;
use crate::transport::kubeconfig;
use crate::transport::local::Workspace;

const FORMAT: u32 = 1;
const FILE: &str = "inputs.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub format: u32,
    pub sources: Sources,
    /// Resolved, and without its secret variables.
    pub inventory: Inventory,
    pub params: Fields,
    /// The names of the variables that were left out of the inventory.
    pub withheld_vars: BTreeSet<String>,
    /// The secret parameters that did not have their default, and so must be given again.
    pub withheld_params: BTreeSet<String>,
    pub login: Login,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Workspace>,
}

/// How the run got into its hosts. A command's result is found again only by the same user with the same rights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub user: Option<String>,
    pub sudo: bool,
    pub key_file: Option<std::path::PathBuf>,
    pub accepted_host_keys: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeconfig: Option<kubeconfig::Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ssh_arguments: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vault_files: Vec<PasswordFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forks: Option<std::num::NonZeroUsize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<HumanDuration>,
}

/// Takes the secrets out of a host's or group's variables: those named like one, at any depth, and those that they
/// refer to.
fn withhold(vars: &mut Fields, also: &dyn Fn(&str) -> bool) -> Fields {
    fn holds_secret(name: &str, value: &Value) -> bool {
        match value {
            // What it is made from is withheld, if that is secret.
            Value::String(text) if template::is_template(text) && !names::is_password(name) => false,
            _ if names::is_secret(name, value) => true,
            Value::Object(fields) => fields.iter().any(|(name, value)| holds_secret(name, value)),
            Value::Array(items) => items.iter().any(|item| holds_secret("", item)),
            _ => false,
        }
    }
    let (withheld, kept) =
        std::mem::take(vars).into_iter().partition(|(name, value)| holds_secret(name, value) || also(name));
    *vars = kept;
    withheld
}

/// The variables that secret ones are made from, as in `ansible_password: "{{ mine }}"`.
fn sources_of_secrets(inventory: &Inventory) -> BTreeSet<String> {
    // A key's path is made from variables too, such as "{{ directory }}/key.pem".
    let is_made_secret = |name: &str, value: &Value| {
        names::is_password(name) || names::is_secret(name, value) && value.as_str().is_some_and(|it| it.ends_with("}}"))
    };
    let mut sources = BTreeSet::new();
    loop {
        let secret =
            inventory.hosts.values().flatten().filter(|(name, it)| is_made_secret(name, it) || sources.contains(*name));
        let templates: BTreeSet<&str> = secret.filter_map(|(_, value)| value.as_str()).collect();
        match templates.into_iter().flat_map(template::roots).collect() {
            same if same == sources => return sources,
            more => sources = more,
        }
    }
}

/// Masks the values of an inventory's secrets from now on, whether or not a template reads them.
pub fn remember_secrets(inventory: &Inventory) {
    fn walk(name: &str, value: &Value, is_secret: bool) {
        let is_secret = is_secret || names::is_secret(name, value);
        match value {
            Value::String(text) if template::is_template(text) => {}
            Value::Object(fields) => fields.iter().for_each(|(name, item)| walk(name, item, is_secret)),
            Value::Array(items) => items.iter().for_each(|item| walk("", item, is_secret)),
            _ if is_secret => secrets::remember_value(value),
            _ => {}
        }
    }
    let sources = sources_of_secrets(inventory);
    for (host, vars) in &inventory.hosts {
        secrets::never_mask(host);
        vars.iter().for_each(|(name, value)| walk(name, value, sources.contains(name) || inventory.is_vaulted(name)));
    }
}

impl Inputs {
    pub fn new(runbook: &Runbook, sources: &Sources, inventory: &Inventory, params: &Params) -> Self {
        let is_secret_param = |name: &str| runbook.params.get(name).is_some_and(|param| param.secret);
        let made_from = &sources_of_secrets(inventory) | &inventory.vaulted;
        let mut inventory = inventory.clone();
        let mut withheld_vars = BTreeSet::new();
        for vars in inventory.hosts.values_mut().chain(inventory.groups.values_mut().map(|group| &mut group.vars)) {
            withheld_vars.extend(
                withhold(vars, &|name| is_secret_param(name) || made_from.contains(name))
                    .into_iter()
                    .map(|(name, _)| name),
            );
        }
        let has_default = |name: &str, value: &Value| runbook.params[name].fallback(None) == Some(Ok(value.clone()));
        let given = params
            .iter()
            .filter(|(name, it)| (it.is_secret() || is_secret_param(name)) && !has_default(name, &it.value));
        let withheld_params = given.map(|(name, _)| name.clone()).collect();
        let mut params = params::public(params);
        params.retain(|name, _| !is_secret_param(name));
        Self {
            format: FORMAT,
            sources: sources.clone(),
            inventory,
            params,
            withheld_vars,
            withheld_params,
            login: Login::default(),
            workspace: None,
        }
    }

    /// Fails if a runbook reads a secret variable that `inventory` does not have.
    pub fn require_secret_vars(&self, runbook: &Runbook, inventory: &Inventory) -> Result<()> {
        let bare = check::bare_variables(runbook);
        let is_read = |name: &&String| {
            bare.contains(*name)
                || self.sources.0.values().any(|text| text.contains("hostvars") && text.contains(name.as_str()))
        };
        let lacking = self
            .withheld_vars
            .iter()
            .filter(is_read)
            .filter(|name| !inventory.hosts.values().any(|vars| vars.contains_key(*name)));
        Fault::all(lacking.map(|name| {
            Fault::new(format!("the run does not store the secret variable `{name}`"))
                .hint("add -i with an inventory that defines it")
        }))
    }

    /// Gives the hash that the journal binds the file with.
    pub fn store(&self, directory: &RunDirectory) -> Result<String> {
        let text = format!("{:#}\n", to_value(self));
        write_private(&directory.path.join(FILE), text.as_bytes()).map(|()| sha256(text))
    }

    pub fn load(directory: &RunDirectory, expected_sha256: &str) -> Result<Self> {
        let path = directory.path.join(FILE);
        let bytes = std::fs::read(&path).map_err(|error| Fault::io("read", &path, &error))?;
        if sha256(&bytes) != expected_sha256 {
            return Err(Fault::new(format!("{} was changed after the run started", path.display()))
                .hint("put the original back"));
        }
        let inputs = serde_json::from_slice::<Self>(&bytes).ok().filter(|inputs| inputs.format == FORMAT);
        inputs.ok_or_else(|| {
            Fault::new(format!("{} is in a format that this version of runbook cannot read", path.display()))
                .hint("use a newer version")
        })
    }

    /// The run's inventory, with the secret variables of the file that it came from, if that is at hand.
    pub fn inventory_with_secrets(&self, current: Option<&Inventory>, vault: &Vault) -> Inventory {
        let mut inventory = self.inventory.clone();
        inventory.local.vault = vault.clone();
        let restore = |vars: &mut Fields, from: Option<&Fields>| {
            vars.extend(
                from.into_iter()
                    .flatten()
                    .filter(|(name, _)| self.withheld_vars.contains(*name))
                    .map(|(name, value)| (name.clone(), value.clone())),
            );
        };
        inventory
            .hosts
            .iter_mut()
            .for_each(|(host, vars)| restore(vars, current.and_then(|current| current.hosts.get(host))));
        inventory.groups.iter_mut().for_each(|(name, group)| {
            restore(&mut group.vars, current.and_then(|current| Some(&current.groups.get(name)?.vars)))
        });
        inventory
    }
}
