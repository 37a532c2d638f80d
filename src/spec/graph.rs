//! The order among a runbook's steps.

use std::collections::HashMap;

use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Step;
use crate::model::fault::{Fault, Result};

/// Steps by position, with an edge from each to those that it needs.
#[derive(Debug)]
pub struct Graph {
    edges: DiGraph<(), ()>,
    positions: HashMap<String, usize>,
    /// For each step, the first of the unbroken row above it in which each needs the one before.
    row_starts: Vec<usize>,
}

impl Graph {
    pub(super) fn build(steps: &[Step]) -> Result<Self> {
        let mut edges = DiGraph::new();
        let mut positions = HashMap::new();
        let mut faults = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            edges.add_node(());
            if let Some(first) = positions.insert(step.id.clone(), position) {
                let hint = format!("rename one; the other is on line {}", steps[first].place.line);
                faults.push(Fault::new(format!("the id `{}` is used twice", step.id)).hint(hint).at(&step.place));
            }
        }
        for (position, step) in steps.iter().enumerate() {
            let mut needed = Vec::new();
            if step.needs.is_none() && position > 0 {
                needed.push(position - 1);
            }
            for need in step.needs.iter().flatten() {
                let id = need.text().unwrap_or_default();
                match positions.get(id) {
                    Some(found) => needed.push(*found),
                    None => faults.push(Fault::unknown("step", id, steps.iter().map(|step| &step.id)).at(&need.place)),
                }
            }
            for other in needed {
                edges.update_edge(NodeIndex::new(position), NodeIndex::new(other), ());
            }
        }
        for mut cycle in
            kosaraju_scc(&edges).into_iter().filter(|set| set.len() > 1 || edges.contains_edge(set[0], set[0]))
        {
            cycle.sort();
            let ids: Vec<&str> = cycle.iter().map(|node| steps[node.index()].id.as_str()).collect();
            let fault =
                Fault::new(format!("these steps wait for each other in a cycle: {}", crate::model::text::list(&ids)))
                    .hint("remove one `needs`; a step without `needs` follows the one above it");
            faults.push(fault.at(&steps[cycle[0].index()].place));
        }
        Fault::all(faults)?;
        let mut row_starts = Vec::new();
        let mut start = 0;
        for at in 0..steps.len() {
            if at > 0 && !edges.contains_edge(NodeIndex::new(at), NodeIndex::new(at - 1)) {
                start = at;
            }
            row_starts.push(start);
        }
        Ok(Self { edges, positions, row_starts })
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub fn needs(&self, position: usize) -> Vec<usize> {
        self.neighbours(position, petgraph::Outgoing)
    }

    pub fn needed_by(&self, position: usize) -> Vec<usize> {
        self.neighbours(position, petgraph::Incoming)
    }

    fn neighbours(&self, position: usize, direction: petgraph::Direction) -> Vec<usize> {
        let mut found: Vec<usize> =
            self.edges.neighbors_directed(NodeIndex::new(position), direction).map(NodeIndex::index).collect();
        found.sort_unstable();
        found
    }

    pub fn is_ancestor(&self, ancestor: usize, of: usize) -> bool {
        // Most runbooks are one row, and a search from each step would take quadratic time.
        if self.row_starts[ancestor] == self.row_starts[of] {
            return ancestor < of;
        }
        has_path_connecting(&self.edges, NodeIndex::new(of), NodeIndex::new(ancestor), None)
    }

    /// Every step after those that it needs, and otherwise top first.
    pub fn order(&self) -> Vec<usize> {
        let mut frontier = self.frontier();
        std::iter::from_fn(|| frontier.take_ready().inspect(|position| frontier.finish(*position))).collect()
    }

    pub fn frontier(&self) -> Frontier<'_> {
        let waiting_for: Vec<usize> = (0..self.edges.node_count()).map(|position| self.needs(position).len()).collect();
        let ready =
            waiting_for.iter().enumerate().filter(|(_, count)| **count == 0).map(|(position, _)| position).collect();
        Frontier { graph: self, waiting_for, ready }
    }
}

/// Hands out steps, top first, as those that they need finish.
pub struct Frontier<'a> {
    graph: &'a Graph,
    waiting_for: Vec<usize>,
    ready: std::collections::BTreeSet<usize>,
}

impl Frontier<'_> {
    pub fn take_ready(&mut self) -> Option<usize> {
        self.ready.pop_first()
    }

    pub fn finish(&mut self, position: usize) {
        for next in self.graph.needed_by(position) {
            self.waiting_for[next] -= 1;
            if self.waiting_for[next] == 0 {
                self.ready.insert(next);
            }
        }
    }
}
