//! The top level of a runbook file.

use std::sync::Arc;

use indexmap::IndexMap;

use super::block::{self, Shared};
use super::graph::Graph;
use super::params::Param;
use super::reader::Reader;
use super::step::{self, Resolver, Role};
use super::vars::Vars;
use super::{Runbook, ansible};
use crate::model::fault::Fault;
use crate::model::yaml::Node;

const VERSION: &str = "1";

pub(super) fn read(root: &Node, resolver: &mut impl Resolver, faults: &mut Vec<Fault>) -> Option<Runbook> {
    if let Some(fault) = ansible::playbook_fault(root) {
        faults.push(fault);
        return None;
    }
    let mut reader = Reader::new(root, "a runbook", faults)?;
    match reader.scalar("version") {
        Some(version) if version.text() == Some(VERSION) => {}
        Some(version) => reader.fault(
            &version.place,
            "this version of runbook reads only `version: 1`",
            "use a newer version of runbook, or fix the number",
        ),
        None => reader.fault(&root.place, "`version` is missing", "start the file with `version: 1`"),
    }
    let name = reader.text("name").unwrap_or_else(|| {
        reader.fault(&root.place, "`name` is missing", "add `name: what-it-does`");
        String::new()
    });
    let description = reader.text("description").unwrap_or_default();
    let params = reader.node("params").and_then(|node| read_params(node, reader.faults)).unwrap_or_default();
    let vars = match reader.node("vars") {
        Some(node) => Vars::read(node, &params, reader.faults),
        None => Some(Vars::default()),
    };
    let mut has_unread_step = false;
    let mut section = |key: &str, role: Role| {
        let nodes = reader.list(key).unwrap_or_default();
        let entries = block::flatten(nodes, &Shared::default(), role == Role::Step, reader.faults);
        let mut steps = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            match step::read(entry, index, role, resolver, reader.faults) {
                Some(step) => steps.push(step),
                None => has_unread_step |= role == Role::Step,
            }
        }
        steps
    };
    let done_when = section("done_when", Role::Check);
    let preconditions = section("preconditions", Role::Check);
    let invariants = section("invariants", Role::Invariant);
    let steps = section("steps", Role::Step);
    let outputs = reader.node("outputs").cloned();
    if let Some(outputs) = outputs.as_ref().filter(|outputs| outputs.entries().is_none()) {
        reader.fault(&outputs.place, "`outputs` must be a mapping", "write `name: \"{{ steps.ID.stdout }}\"` for each");
    }
    let if_abandoned = reader.scalar("if_abandoned").cloned();
    if !reader.reject_with_hints("key", ansible::top_level_hint) && !reader.keys().contains(&"steps") {
        reader.fault(&root.place, "the runbook has no steps", "list them under `steps:`");
    }
    // With a step missing, the graph would only repeat its fault as unknown names.
    if has_unread_step {
        return None;
    }
    let graph = Graph::build(&steps).map_err(|fault| faults.push(fault)).ok()?;
    Some(Runbook {
        name,
        description,
        params,
        vars: Arc::new(vars?),
        done_when,
        preconditions,
        invariants,
        steps,
        graph,
        outputs,
        if_abandoned,
    })
}

fn read_params(node: &Node, faults: &mut Vec<Fault>) -> Option<IndexMap<String, Param>> {
    let mut reader = Reader::new(node, "`params`", faults)?;
    let read = |name: &str| {
        let (key, body) = reader.entry(name)?;
        Some((name.to_owned(), Param::read(name, &key.place, body, reader.faults)?))
    };
    Some(node.entries()?.into_iter().filter_map(|(key, _)| key.text()).filter_map(read).collect())
}
