//! Named templates. Each is rendered where it is used, so what it reads counts as read by that use.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::params::{BUILT_IN_NAMES, Param};
use super::reader::Reader;
use crate::model::fault::{Fault, Location, Result};
use crate::model::template::lookup::{Key, Lookup};
use crate::model::template::{self, Syntax};
use crate::model::yaml::Node;
use crate::model::{shell, text};

/// How long a chain of vars may be in which each reads the next.
pub const DEEPEST: usize = 16;

/// What `until` and `if_abandoned` see besides the usual names.
const LOCAL_NAMES: [&str; 6] = ["result", "rc", "stdout", "stderr", "apply", "finished"];

#[derive(Debug, Default)]
pub struct Vars(IndexMap<String, Node>);

/// Something other than a var that a template reads.
pub struct Read<'a> {
    pub lookup: Lookup,
    /// That of the template, if the value may end up in it.
    pub syntax: Syntax,
    /// The var in which it is written, unless that is the template itself.
    pub var: Option<(&'a str, &'a Location)>,
}

impl Read<'_> {
    /// Names the var, as the fault's place is that of the use.
    pub fn explain(&self, fault: Fault) -> Fault {
        match self.var {
            Some((name, place)) => fault.within(format!("the var `{name}` on line {}", place.line)),
            None => fault,
        }
    }
}

impl Vars {
    /// `None` if they cannot be followed to an end.
    pub(super) fn read(node: &Node, params: &IndexMap<String, Param>, faults: &mut Vec<Fault>) -> Option<Self> {
        let mut reader = Reader::new(node, "`vars`", faults)?;
        let mut vars = Self::default();
        for (key, value) in node.entries()? {
            let name = key.text().unwrap_or_default();
            let reserved = [BUILT_IN_NAMES, LOCAL_NAMES].concat();
            if let Some(param) = params.get(name) {
                let message = format!("`{name}` is both a var and the parameter on line {}", param.place.line);
                reader.fault(&key.place, message, "rename the var; to give the parameter a value, use `default`");
            } else if !shell::is_variable_name(name) || reserved.contains(&name) {
                let hint = format!("use letters, digits and `_`, and none of: {}", reserved.join(", "));
                reader.fault(&key.place, format!("a var cannot be named `{name}`"), hint);
            } else {
                vars.0.insert(name.to_owned(), value.clone());
            }
        }
        if let Err(fault) = vars.require_an_end() {
            faults.push(fault);
            return None;
        }
        Some(vars)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn templates(&self) -> impl Iterator<Item = &Node> {
        self.0.values().flat_map(Node::scalars)
    }

    fn lookups(template: &Node, syntax: Syntax) -> Result<Vec<Lookup>> {
        template::lookups(template.text().unwrap_or_default(), syntax)
    }

    /// Refuses cycles, and chains that are too long to render.
    fn require_an_end(&self) -> Result<()> {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = self.names().map(|_| graph.add_node(())).collect();
        for (position, node) in self.0.values().enumerate() {
            let lookups = node.scalars().into_iter().flat_map(|it| Self::lookups(it, Syntax::Text).unwrap_or_default());
            for other in lookups.filter_map(|lookup| self.0.get_index_of(&lookup.root)) {
                graph.update_edge(nodes[position], nodes[other], ());
            }
        }
        let names: Vec<&str> = self.names().collect();
        let mut depths = HashMap::<NodeIndex, usize>::new();
        let mut faults = Vec::new();
        // Each set comes after those that it reads.
        for mut set in kosaraju_scc(&graph) {
            set.sort_unstable();
            let first = set[0];
            let depth = 1 + graph.neighbors(first).filter_map(|other| depths.get(&other)).max().unwrap_or(&0);
            depths.insert(first, depth);
            let fault = if set.len() > 1 {
                let cycle: Vec<&str> = set.iter().map(|position| names[position.index()]).collect();
                Fault::new(format!("these vars read each other in a cycle: {}", text::list(&cycle)))
                    .hint("define one of them without referring to the others")
            } else if graph.contains_edge(first, first) {
                Fault::new(format!("the var `{}` reads itself", names[first.index()]))
                    .hint("rename the var, or refer to a different name in its value")
            } else if depth == DEEPEST + 1 {
                too_deep(names[first.index()])
            } else {
                continue;
            };
            faults.push(fault.at(&self.0[first.index()].place));
        }
        Fault::all(faults)
    }

    /// All that a template reads, through any vars. Fails if the template itself is faulty.
    pub fn reads(&self, template: &Node, syntax: Syntax) -> Result<Vec<Read<'_>>> {
        let own = Self::lookups(template, syntax)?.into_iter().rev();
        let mut open: Vec<Read> = own.map(|lookup| Read { lookup, syntax, var: None }).collect();
        let mut followed = HashSet::new();
        let mut reads = Vec::new();
        while let Some(read) = open.pop() {
            let Some((name, node)) = self.0.get_key_value(&read.lookup.root) else {
                reads.push(read);
                continue;
            };
            let manner = (read.lookup.is_conditional, read.lookup.is_tested, read.syntax == Syntax::Command);
            if followed.insert((read.lookup.to_string(), manner)) {
                open.extend(self.follow(name, node, &read).into_iter().rev());
            }
        }
        Ok(reads)
    }

    /// What one use of a var reads. The whole var is rendered, even if the use takes only a part of it.
    fn follow<'a>(&self, name: &'a str, var: &'a Node, used: &Read) -> Vec<Read<'a>> {
        let (part, further_keys) = select(var, &used.lookup.keys);
        let taken = part.scalars();
        let mut reads = Vec::new();
        for template in var.scalars() {
            let is_taken = taken.iter().any(|it| std::ptr::eq(*it, template));
            for mut lookup in Self::lookups(template, Syntax::Text).unwrap_or_default() {
                lookup.is_conditional |= used.lookup.is_conditional;
                // With `a: "{{ b }}"`, reading `a.c` is reading `b.c`.
                if std::ptr::eq(part, template) && is_all_of(template, &lookup) && !further_keys.is_empty() {
                    lookup.keys.extend_from_slice(further_keys);
                    lookup.is_tested = used.lookup.is_tested;
                }
                let syntax = if is_taken { used.syntax } else { Syntax::Text };
                reads.push(Read { lookup, syntax, var: Some((name, &template.place)) });
            }
        }
        reads
    }
}

pub fn too_deep(name: &str) -> Fault {
    Fault::new(format!("the var `{name}` is part of a chain of more than {DEEPEST} vars"))
        .hint("merge some of them into one var")
}

/// The part of a mapping that these keys lead to, and the keys that are left.
fn select<'n, 'k>(node: &'n Node, keys: &'k [Key]) -> (&'n Node, &'k [Key]) {
    match keys.first().and_then(|key| node.get(key.name()?)) {
        Some(child) => select(child, &keys[1..]),
        None => (node, keys),
    }
}

fn is_all_of(template: &Node, lookup: &Lookup) -> bool {
    let inner = template.text().and_then(|text| text.strip_prefix("{{")?.strip_suffix("}}"));
    inner.is_some_and(|inner| inner.trim() == lookup.to_string())
}
