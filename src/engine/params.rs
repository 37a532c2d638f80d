//! Gives a runbook's parameters their values.

use std::sync::Arc;

use indexmap::IndexMap;

use super::check;
use crate::actions::catalogue;
use crate::inventory::Inventory;
use crate::model::Fields;
use crate::model::fault::{FENCED, Fault, Result};
use crate::model::secrets::sources::{self, Source};
use crate::model::traced::Traced;
use crate::spec::params::{Kind, Param};
use crate::spec::{Body, Runbook, Step};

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
    let value =
        param.convert(&given.value, Some(inventory)).map_err(|fault| match param.secret || given.is_secret() {
            true => Fault::new(format!("its secret value is empty, or is not of type {}", param.kind.name()))
                .hint("check it"),
            false => fault,
        })?;
    Ok(secret_if_declared(param, if can_be_secret { given.converted(value).with_named_parts() } else { value.into() }))
}

fn inherited(name: &str, param: &Param, inventory: &Arc<Inventory>) -> Result<Traced> {
    let value = inventory.traced(None, name)?.unwrap_or_default();
    // A script's JSON does not tell how the number was written.
    if value.value.is_f64() && param.kind == Kind::String {
        let problem =
            format!("the inventory's value reads as the number {}, which may have lost a zero", value.shown());
        return Err(Fault::new(problem).hint("put it in quotes"));
    }
    typed(param, &value, inventory)
}

/// The hosts that parameters name, but for those that are declared off.
pub fn targets(runbook: &Runbook, params: &Params) -> std::collections::BTreeSet<String> {
    let names_hosts =
        |name: &String| runbook.params.get(name).is_some_and(|it| matches!(it.kind, Kind::Host | Kind::Hosts));
    params.iter().filter(|(name, _)| names_hosts(name) && *name != FENCED).flat_map(|(_, it)| hosts_in(it)).collect()
}

/// The hosts that the operator declares off.
pub fn fenced(params: &Params) -> std::collections::BTreeSet<String> {
    params.get(FENCED).into_iter().flat_map(hosts_in).collect()
}

fn hosts_in(param: &Traced) -> Vec<String> {
    let hosts = param.value.as_array().map_or(std::slice::from_ref(&param.value), Vec::as_slice);
    hosts.iter().filter_map(|host| host.as_str().map(str::to_owned)).collect()
}

/// Fails if a parameter must keep its value for the rest of a run. `has_run` tells the steps that have finished.
pub fn require_changeable(runbook: &Runbook, name: &str, has_run: impl Fn(&Step) -> bool) -> Result<()> {
    let mut settled = runbook.preconditions.iter().chain(runbook.steps.iter().filter(|step| has_run(step)));
    let reason = match runbook.params.get(name).map(|param| param.kind) {
        // A host can die after the run has started, so it can be declared off later too.
        _ if name == FENCED => return Ok(()),
        None | Some(Kind::Bool | Kind::Int | Kind::Duration) => return Ok(()),
        Some(Kind::Host | Kind::Hosts | Kind::Path) => "it names what the run works on".to_owned(),
        Some(Kind::String | Kind::Enum | Kind::Data) => match settled.find(|it| acts_on(runbook, it, name)) {
            Some(step) => format!("`{}` has already acted on its value", step.id),
            None => return Ok(()),
        },
    };
    Err(Fault::new(format!("the parameter `{name}` cannot change during a run: {reason}"))
        .hint("end this run with `runbook rollback` or `runbook abandon`, and start a new one"))
}

/// Whether the step gives a parameter's value to a cluster action, in its own runbook or in one that it uses.
fn acts_on(runbook: &Runbook, step: &Step, name: &str) -> bool {
    let Body::Use { runbook: used, with } = &step.body else {
        let is_cluster_action = catalogue::find(step.action()).is_some_and(|entry| entry.scope.needs_cluster());
        return is_cluster_action && check::reads(runbook, step, name);
    };
    let given = with.iter().flat_map(|with| with.entries().unwrap_or_default());
    let mut receivers =
        given.filter(|(_, value)| check::value_reads(runbook, value, name)).filter_map(|(key, _)| key.text());
    receivers.any(|receiver| used.preconditions.iter().chain(&used.steps).any(|inner| acts_on(used, inner, receiver)))
}
