//! Gives a runbook's parameters their values.

use std::sync::Arc;

use crate::inventory::Inventory;
use crate::model::fault::{FENCED, Fault, Result};
use crate::model::{Fields, secrets};
use crate::spec::Runbook;
use crate::spec::params::{Kind, Param};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The operator's values, then the inventory's `all` variables.
    Operator,
    /// A `use` step's `with`, and nothing else.
    Runbook,
}

fn is_in_inventory(name: &str, param: &Param, inventory: &Inventory, origin: Origin) -> bool {
    origin == Origin::Operator && !param.explicit && inventory.shared_vars().is_some_and(|vars| vars.contains_key(name))
}

/// The parameters that have no value from anywhere, and that a person could be asked for.
pub fn missing<'a>(runbook: &'a Runbook, given: &Fields, inventory: &Inventory) -> Vec<(&'a String, &'a Param)> {
    let lacks = |(name, param): &(&String, &Param)| {
        !given.contains_key(*name)
            && param.default.is_none()
            && !is_in_inventory(name, param, inventory, Origin::Operator)
    };
    runbook.params.iter().filter(lacks).collect()
}

/// Every parameter's typed value, or all the faults.
pub fn bind(runbook: &Runbook, given: &Fields, inventory: &Arc<Inventory>, origin: Origin) -> Result<Fields> {
    let unknown = given.keys().filter(|name| !runbook.params.contains_key(*name));
    let mut faults: Vec<Fault> = unknown.map(|name| Fault::unknown("parameter", name, runbook.params.keys())).collect();
    let mut bound = Fields::new();
    for (name, param) in &runbook.params {
        let inherits = !given.contains_key(name) && is_in_inventory(name, param, inventory, origin);
        let inherited = if inherits { inventory.value(None, name)? } else { None };
        let inherited = inherited.as_ref();
        given
            .get(name)
            .or(inherited)
            .or(param.default.as_ref())
            .filter(|_| param.secret)
            .into_iter()
            .for_each(secrets::remember_value);
        let value = match (given.get(name), inherited) {
            (Some(value), _) => Some(param.convert(value, Some(inventory))),
            (None, Some(value)) if value.is_f64() && param.kind == Kind::String => Some(Err(Fault::new(format!(
                "the inventory's value reads as the number {value}, which may have lost a zero"
            ))
            .hint("put it in quotes"))),
            (None, Some(value)) => Some(param.convert(value, Some(inventory))),
            (None, None) => param.fallback(Some(inventory)),
        };
        match value {
            Some(Ok(value)) => drop(bound.insert(name.clone(), value)),
            Some(Err(fault)) => faults.push(fault.within(format!("parameter `{name}`"))),
            None => {
                let about =
                    if param.description.is_empty() { String::new() } else { format!(" ({})", param.description) };
                let hint = format!("add -e {name}={}", param.kind.name().to_uppercase());
                faults.push(Fault::new(format!("missing parameter `{name}`{about}")).hint(hint).at(&param.place));
            }
        }
    }
    Fault::all(faults).map(|()| bound)
}

/// The hosts that parameters name, but for those that are declared off.
pub fn targets(runbook: &Runbook, params: &Fields) -> std::collections::BTreeSet<String> {
    let names_hosts =
        |name: &String| runbook.params.get(name).is_some_and(|it| matches!(it.kind, Kind::Host | Kind::Hosts));
    let named = params.iter().filter(|(name, _)| names_hosts(name) && *name != FENCED).map(|(_, value)| value);
    let hosts = named.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    hosts.filter_map(|host| host.as_str().map(str::to_owned)).collect()
}
