//! Blocks. They are flattened here, so the rest of the program knows only steps.

use super::reader::Reader;
use crate::model::fault::Fault;
use crate::model::yaml::Node;

pub(super) const BLOCK: &str = "block";

/// Keys that an Ansible user may well try on a block, each with what to do instead.
const REFUSED: [(&str, &str); 7] = [
    (
        "serial",
        "to take each host through all the steps in turn, move them into a runbook and `use` it with `hosts` and \
         `serial`, passing each host as a parameter: `with: {node: \"{{ inventory_hostname }}\"}`; \
         to limit one step, put `serial` on that step",
    ),
    ("for_each", "move the steps into a runbook, and `use` it with `for_each`"),
    ("id", "give ids to its steps; to wait for the block, name its last step in `needs`"),
    ("become", "put it on each step that needs it"),
    ("become_user", "put it on each step that needs it"),
    ("rescue", "give each step an `undo`, which runs after a failure"),
    ("always", "put those steps after the block, and give each step an `undo` for a failure"),
];

/// The keys that a block hands down to its steps.
#[derive(Clone, Default)]
pub(super) struct Shared {
    pub when: Vec<Node>,
    pub hosts: Option<Node>,
    pub allow_empty: bool,
    pub allow_unreachable: bool,
}

impl Shared {
    /// A step's or an inner block's own keys win, except that its condition is added.
    pub fn overlaid(&self, reader: &mut Reader) -> Self {
        Self {
            hosts: reader.node("hosts").or(self.hosts.as_ref()).cloned(),
            allow_empty: reader.flag("allow_empty").unwrap_or(self.allow_empty),
            allow_unreachable: reader.flag("allow_unreachable").unwrap_or(self.allow_unreachable),
            when: self.when.iter().cloned().chain(reader.conditions("when")).collect(),
        }
    }
}

/// A step as it is written, with what its blocks give it.
pub(super) struct Entry {
    pub node: Node,
    pub shared: Shared,
    /// Those of a block that starts with this step.
    pub needs: Option<Vec<Node>>,
}

/// `are_steps` is false for checks, which have no order.
pub(super) fn flatten(nodes: Vec<Node>, outer: &Shared, are_steps: bool, faults: &mut Vec<Fault>) -> Vec<Entry> {
    let mut entries = Vec::new();
    for node in nodes {
        if node.get(BLOCK).is_some() {
            entries.extend(read(&node, outer, are_steps, faults));
        } else {
            entries.push(Entry { node, shared: outer.clone(), needs: None });
        }
    }
    entries
}

fn read(node: &Node, outer: &Shared, are_steps: bool, faults: &mut Vec<Fault>) -> Vec<Entry> {
    let Some(mut reader) = Reader::new(node, "a block", faults) else { return Vec::new() };
    // The name is only for those who read the file.
    reader.scalar("name");
    let shared = outer.overlaid(&mut reader);
    let needs = if are_steps { reader.list("needs") } else { None };
    let nodes = reader.list(BLOCK);
    if nodes.as_ref().is_some_and(Vec::is_empty) {
        reader.fault(&node.place, "this block is empty", "list its steps under `block:`, or remove it");
    }
    for (key, hint) in REFUSED {
        reader.refuse(key, format!("a block cannot have `{key}`"), hint);
    }
    reader.reject_other_step_keys("key of a block");
    let mut entries = flatten(nodes.unwrap_or_default(), &shared, are_steps, reader.faults);
    if let Some(first) = entries.first_mut().filter(|_| needs.is_some()) {
        if first.needs.is_some() || first.node.get("needs").is_some() {
            reader.fault(&first.node.place, "both this step and its block have `needs`", "keep one of the two");
        }
        first.needs = needs;
    }
    entries
}
