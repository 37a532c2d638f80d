//! Finds undefined variables in a step that a plan cannot render, because it needs an earlier step's result.

use std::collections::BTreeSet;

use super::templates::templates;
use crate::engine::frame::{Frame, Slot};
use crate::model::fault::{Fault, Location, Result};
use crate::model::template::lookup::{Key, Lookup};
use crate::model::template::{self, Context, Syntax};
use crate::model::traced;
use crate::spec::{Body, Runbook, Step};

/// What a step reads, apart from results and from what it tests with `is defined` or `default`.
pub struct Variables<'a>(Vec<Read<'a>>);

struct Read<'a> {
    lookup: Lookup,
    syntax: Syntax,
    place: &'a Location,
}

impl<'a> Variables<'a> {
    pub fn of(runbook: &Runbook, step: &'a Step) -> Self {
        let mut reads = Vec::new();
        // A name that cannot be rendered is shown as written.
        let is_name = |node| step.name.as_ref().is_some_and(|name| std::ptr::eq(name, node));
        for (node, syntax, _) in templates(step).into_iter().filter(|(node, ..)| !is_name(*node)) {
            for read in runbook.vars.reads(node, syntax).unwrap_or_default() {
                reads.push(Read { lookup: read.lookup, syntax: read.syntax, place: &node.place });
            }
        }
        let tested = reads.iter().filter(|read| read.lookup.is_tested);
        let tested: BTreeSet<String> =
            tested.filter_map(|read| read.lookup.keys.last()?.name().map(str::to_owned)).collect();
        let is_tested =
            |it: &Lookup| it.is_tested || it.keys.iter().filter_map(Key::name).any(|name| tested.contains(name));
        reads.retain(|read| read.lookup.root != "steps" && !is_tested(&read.lookup));
        Self(reads)
    }

    /// The same, with all that the runbook reads which the step uses.
    pub fn with_used(runbook: &Runbook, step: &'a Step) -> Self {
        let mut variables = Self::of(runbook, step);
        if let Body::Use { runbook: used, .. } = &step.body {
            variables.0.extend(used.checks().chain(&used.steps).flat_map(|inner| Self::with_used(used, inner).0));
        }
        variables
    }

    /// For a task that is sure to run: all that it is sure to read must be defined.
    pub fn require_defined(&self, frame: &Frame, slot: &Slot) -> Result<()> {
        let scope = frame.scope(slot);
        // `until` has names of its own, which are not there yet.
        let is_sure =
            |it: &Lookup| !it.is_conditional && scope.get_attr(&it.root).is_ok_and(|root| !root.is_undefined());
        Fault::all(self.0.iter().filter(|read| is_sure(&read.lookup)).filter_map(|read| {
            let (value, trace) = traced::trace(true, || read.lookup.resolve(&scope));
            let is_exposed = trace.has_read && read.syntax == Syntax::Command;
            let fault = match value {
                Err(fault) => fault,
                Ok(_) if is_exposed => template::secret_in_command(&format!("`{}`", read.lookup)),
                Ok(_) => return None,
            };
            Some(fault.at(read.place))
        }))
    }

    /// For any other: a host's variable that no host has is a mistake, whatever is decided later.
    pub fn require_known(&self, frame: &Frame) -> Result<()> {
        let inventory = &frame.inventory;
        let hostvars = frame.inventory.hostvars();
        let is_known = |name: &str| {
            let has_it =
                |host: &String| hostvars.get_item(&Context::from(host.as_str())).and_then(|vars| vars.get_attr(name));
            inventory.hosts.values().any(|vars| vars.contains_key(name))
                || inventory.hosts.keys().next().is_none_or(|host| has_it(host).is_ok_and(|it| !it.is_undefined()))
        };
        Fault::all(self.0.iter().filter(|read| read.lookup.root == "hostvars").filter_map(|read| {
            let name = read.lookup.keys.get(1)?.name().filter(|name| !is_known(name))?;
            let known: BTreeSet<&String> = inventory.hosts.values().flat_map(|vars| vars.keys()).collect();
            Some(
                Fault { message: format!("no host has the variable `{name}`"), ..Fault::unknown("", name, known) }
                    .at(read.place),
            )
        }))
    }
}
