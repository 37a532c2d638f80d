//! Finds undefined variables in a step that a plan cannot render, because it needs an earlier step's result.

use std::collections::BTreeSet;

use super::host_variables::is_left_to_host;
use super::templates::{Phase, optional_names, templates};
use crate::engine::frame::{Frame, Slot};
use crate::model::fault::{Fault, Location, Result};
use crate::model::template::lookup::{Key, Lookup};
use crate::model::template::{self, Syntax};
use crate::model::traced;
use crate::spec::{Body, Runbook, Step};

/// What a step reads, apart from results and from what it tests with `is defined` or `default`.
pub struct Variables<'a>(Vec<Read<'a>>);

struct Read<'a> {
    lookup: Lookup,
    syntax: Syntax,
    place: &'a Location,
    is_host_variable: bool,
}

impl<'a> Variables<'a> {
    pub fn of(runbook: &Runbook, step: &'a Step) -> Self {
        let mut reads = Vec::new();
        // A name that cannot be rendered is shown as written.
        let is_name = |node| step.name.as_ref().is_some_and(|name| std::ptr::eq(name, node));
        for (node, syntax, phase) in templates(step).into_iter().filter(|(node, ..)| !is_name(*node)) {
            for read in runbook.vars.reads(node, syntax).unwrap_or_default() {
                let tried = Some(step).filter(|_| phase == Phase::Until);
                let is_host_variable = is_left_to_host(runbook, tried, &read.lookup.root);
                reads.push(Read { lookup: read.lookup, syntax: read.syntax, place: &node.place, is_host_variable });
            }
        }
        let tested = reads.iter().filter(|read| read.lookup.is_tested);
        let tested: BTreeSet<String> =
            tested.filter_map(|read| read.lookup.keys.last()?.name().map(str::to_owned)).collect();
        let is_tested =
            |it: &Lookup| it.is_tested || it.keys.iter().filter_map(Key::name).any(|name| tested.contains(name));
        reads.retain(|read| read.lookup.root != "steps" && !is_tested(&read.lookup));
        let optional = optional_names(runbook, step);
        reads.retain(|read| !(read.is_host_variable && optional.contains(&read.lookup.root)));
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
        let has_root = |it: &Lookup| scope.get_attr(&it.root).is_ok_and(|root| !root.is_undefined());
        let is_sure = |read: &&Read| !read.lookup.is_conditional && (read.is_host_variable || has_root(&read.lookup));
        Fault::all(self.0.iter().filter(is_sure).filter_map(|read| {
            let (value, trace) = traced::trace(true, || read.lookup.resolve(&scope));
            let is_exposed = trace.has_read && read.syntax == Syntax::Command;
            let fault = match value {
                Err(fault) => fault,
                Ok(_) if is_exposed => template::secret_in_command(&format!("`{}`", read.lookup)),
                Ok(Some(value)) if read.is_host_variable && read.lookup.is_written => {
                    template::require_same_text(&value, read.syntax).err()?.within(format!("`{}`", read.lookup))
                }
                Ok(_) => return None,
            };
            Some(fault.at(read.place))
        }))
    }

    /// For any other: a host's variable that no host has is a mistake, whatever is decided later.
    pub fn require_known(&self, frame: &Frame) -> Result<()> {
        let known = frame.inventory.variable_names();
        Fault::all(self.0.iter().filter(|read| read.lookup.root == "hostvars").filter_map(|read| {
            let name = read
                .lookup
                .keys
                .get(1)?
                .name()
                .filter(|name| !known.contains(name) && !frame.inventory.hosts.is_empty())?;
            Some(
                Fault { message: format!("no host has the variable `{name}`"), ..Fault::unknown("", name, &known) }
                    .at(read.place),
            )
        }))
    }
}
