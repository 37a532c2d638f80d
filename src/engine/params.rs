//! Gives a runbook's parameters their values.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::inventory::Inventory;
use crate::model::Fields;
use crate::model::fault::{FENCED, Fault, Result};
use crate::model::name::HostName;
use crate::model::secrets::sources::{self, Source};
use crate::model::traced::Traced;
use crate::spec::Runbook;
use crate::spec::params::{Kind, Param};

pub type Params = IndexMap<String, Traced>;

pub fn from_fields(fields: &Fields) -> Params {
    fields.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect()
}

/// Those that hold no secret, and so may be stored.
pub fn public(params: &Params) -> Fields {
    params.iter().filter(|(_, it)| !it.is_secret()).map(|(name, it)| (name.clone(), it.value.clone())).collect()
}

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
pub fn missing<'a>(runbook: &'a Runbook, given: &Params, inventory: &Inventory) -> Vec<(&'a String, &'a Param)> {
    let lacks = |(name, param): &(&String, &Param)| {
        !given.contains_key(*name)
            && param.default.is_none()
            && !is_in_inventory(name, param, inventory, Origin::Operator)
    };
    runbook.params.iter().filter(lacks).collect()
}

/// Every parameter's typed value, or all the faults.
pub fn bind(runbook: &Runbook, given: &Params, inventory: &Arc<Inventory>, origin: Origin) -> Result<Params> {
    bind_except(runbook, given, inventory, origin, &|_| false)
}

/// The same, without the parameters whose values a plan cannot know yet.
pub fn bind_except(
    runbook: &Runbook,
    given: &Params,
    inventory: &Arc<Inventory>,
    origin: Origin,
    is_awaited: &dyn Fn(&str) -> bool,
) -> Result<Params> {
    let unknown = given.keys().filter(|name| !runbook.params.contains_key(*name));
    let mut faults: Vec<Fault> = unknown.map(|name| Fault::unknown("parameter", name, runbook.params.keys())).collect();
    let mut bound = Params::new();
    for (name, param) in runbook.params.iter().filter(|(name, _)| !is_awaited(name)) {
        let value = match given.get(name) {
            Some(value) => Some(typed(param, value, inventory)),
            None if is_in_inventory(name, param, inventory, origin) => Some(inherited(name, param, inventory)),
            None => param.fallback(Some(inventory)).map(|value| Ok(secret_if_declared(param, value?.into()))),
        };
        match value {
            Some(Ok(value)) => {
                if origin == Origin::Operator && value.is_secret() {
                    sources::note(Source::Parameter { name: name.clone() }, &value.value);
                }
                bound.insert(name.clone(), value);
            }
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

fn secret_if_declared(param: &Param, value: Traced) -> Traced {
    if param.secret { Traced::secret(value.value) } else { value }
}

fn typed(param: &Param, given: &Traced, inventory: &Inventory) -> Result<Traced> {
    // Hosts and choices show in what the run does, wherever they were written.
    let can_be_secret = matches!(param.kind, Kind::String | Kind::Int | Kind::Path | Kind::Data);
    let value = match param.convert(&given.value, Some(inventory)) {
        Ok(value) => value,
        // The fault would quote the value.
        Err(_) if param.secret || given.is_secret() => {
            let message = format!("its secret value is empty, or is not of type {}", param.kind.name());
            return Err(Fault::new(message).hint("check the value"));
        }
        Err(fault) => return Err(fault),
    };
    Ok(secret_if_declared(param, if can_be_secret { given.converted(value).with_named_parts() } else { value.into() }))
}

fn inherited(name: &str, param: &Param, inventory: &Arc<Inventory>) -> Result<Traced> {
    let value = inventory.traced(None, name)?.unwrap_or_default();
    // A script's JSON does not tell how the number was written.
    if value.value.is_f64() && param.kind == Kind::String {
        let problem =
            format!("the inventory's value is parsed as the number {}, which may have dropped a zero", value.shown());
        return Err(Fault::new(problem).hint("put it in quotes"));
    }
    typed(param, &value, inventory)
}

/// The hosts that parameters name, but for those that are declared off.
pub fn targets(runbook: &Runbook, params: &Params) -> std::collections::BTreeSet<HostName> {
    let names_hosts =
        |name: &String| runbook.params.get(name).is_some_and(|it| matches!(it.kind, Kind::Host | Kind::Hosts));
    params.iter().filter(|(name, _)| names_hosts(name) && *name != FENCED).flat_map(|(_, it)| hosts_in(it)).collect()
}

/// The hosts that the operator declares off.
pub fn fenced(params: &Params) -> std::collections::BTreeSet<HostName> {
    params.get(FENCED).into_iter().flat_map(hosts_in).collect()
}

fn hosts_in(param: &Traced) -> Vec<HostName> {
    let hosts = param.value.as_array().map_or(std::slice::from_ref(&param.value), Vec::as_slice);
    hosts.iter().filter_map(|host| host.as_str().map(HostName::new)).collect()
}
