//! What a run was started from, kept in its folder so that anyone can take it up. It holds no secret.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::inventory::Inventory;
use crate::inventory::connection::is_secret_name;
use crate::journal::folder::{RunFolder, write_private};
use crate::journal::store::Withheld;
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::{Fields, Value, secrets, to_value};
use crate::spec::Runbook;
use crate::spec::library::Sources;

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
}

/// Masks the values of an inventory's passwords and tokens from now on.
pub fn remember_secrets(inventory: &Inventory) {
    let vars = inventory.hosts.values().flatten().filter(|(name, _)| is_secret_name(name));
    vars.filter(|(_, value)| value.as_str().is_none_or(|text| !crate::model::template::is_template(text)))
        .for_each(|(_, value)| secrets::remember_value(value));
}

pub fn secret_params(runbook: &Runbook, params: &Fields) -> Withheld {
    let secret = params.iter().filter(|(name, value)| runbook.params[*name].secret && !value.is_null());
    Withheld(
        secret
            .map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
            .collect(),
    )
}

impl Inputs {
    pub fn new(runbook: &Runbook, sources: &Sources, inventory: &Inventory, params: &Fields) -> Self {
        let is_secret_param = |name: &str| runbook.params.get(name).is_some_and(|param| param.secret);
        let (mut inventory, mut withheld_vars) = (inventory.clone(), BTreeSet::new());
        for vars in inventory.hosts.values_mut().chain(inventory.groups.values_mut().map(|group| &mut group.vars)) {
            vars.retain(|name, value| {
                let is_secret =
                    (is_secret_name(name) || is_secret_param(name)) && !matches!(value, Value::Bool(_) | Value::Null);
                withheld_vars.extend(is_secret.then(|| name.clone()));
                !is_secret
            });
        }
        let params = params
            .iter()
            .filter(|(name, _)| !is_secret_param(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        Self { format: FORMAT, sources: sources.clone(), inventory, params, withheld_vars }
    }

    /// Gives the hash that the journal binds the file with.
    pub fn store(&self, folder: &RunFolder) -> Result<String> {
        let text = format!("{:#}\n", to_value(self));
        write_private(&folder.path.join(FILE), text.as_bytes()).map(|()| sha256(text))
    }

    pub fn is_kept(folder: &RunFolder) -> bool {
        folder.path.join(FILE).exists()
    }

    pub fn load(folder: &RunFolder, expected_sha256: &str) -> Result<Self> {
        let path = folder.path.join(FILE);
        let bytes = std::fs::read(&path).map_err(|error| Fault::io("read", &path, &error))?;
        if sha256(&bytes) != expected_sha256 {
            return Err(Fault::new(format!("{} was changed after the run started", path.display()))
                .hint("put the original back"));
        }
        let inputs = serde_json::from_slice::<Self>(&bytes).ok().filter(|inputs| inputs.format == FORMAT);
        inputs.ok_or_else(|| {
            Fault::new(format!("{} is in a format that this release does not know", path.display()))
                .hint("use a newer release")
        })
    }

    /// The run's inventory, with the secret variables of the file that it came from, if that is at hand.
    pub fn inventory_with_secrets(&self, current: Option<&Inventory>) -> Inventory {
        let mut inventory = self.inventory.clone();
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
