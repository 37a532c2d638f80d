//! Runbook files. Arguments stay as spanned YAML, which the engine checks against the actions.

pub mod ansible;
mod block;
mod content;
pub mod graph;
pub mod keys;
pub mod library;
pub mod params;
mod reader;
mod runbook;
mod step;
pub mod vars;

use std::sync::Arc;

use indexmap::IndexMap;

use crate::model::fault::Location;
use crate::model::secrets::names;
use crate::model::yaml::Node;
use params::Param;
use vars::Vars;

#[derive(Debug)]
pub struct Runbook {
    pub name: String,
    pub description: String,
    pub params: IndexMap<String, Param>,
    pub vars: Arc<Vars>,
    pub done_when: Vec<Step>,
    pub preconditions: Vec<Step>,
    pub invariants: Vec<Step>,
    pub steps: Vec<Step>,
    pub graph: graph::Graph,
    pub outputs: Option<Node>,
    /// What the operator is told to do after abandoning a run.
    pub if_abandoned: Option<Node>,
}

/// A step, or a check, which is a read-only step outside the graph.
#[derive(Debug)]
pub struct Step {
    pub id: String,
    pub name: Option<Node>,
    pub place: Location,
    pub needs: Option<Vec<Node>>,
    pub hosts: Option<Node>,
    pub allow_empty: bool,
    pub allow_unreachable: bool,
    pub serial: Option<Node>,
    /// All must hold: those of its blocks, outermost first, and then its own.
    pub when: Vec<Node>,
    pub for_each: Option<Node>,
    /// The invariants that do not hold this step back.
    pub suspends: Vec<Node>,
    /// For an invariant: the step after which it starts to count.
    pub after: Option<Node>,
    pub body: Body,
}

#[derive(Debug)]
pub enum Body {
    Work(Box<Work>),
    Use { runbook: Arc<Runbook>, with: Option<Node> },
    Pause { message: Node },
}

#[derive(Debug)]
pub struct Work {
    pub call: Call,
    pub undo: Option<Call>,
    pub read_only: bool,
    pub irreversible: bool,
    /// Whether a failure stops the run where it stands, instead of rolling it back.
    pub stops_on_failure: bool,
    pub until: Option<Node>,
    pub retries: Option<Node>,
}

/// An action with its arguments, before rendering.
#[derive(Debug)]
pub struct Call {
    pub action: String,
    pub place: Location,
    pub args: Node,
    /// Where `file.write` takes its text from, if not from `content`.
    pub file: Option<ContentFile>,
    /// Always true with a `become_user`.
    pub sudo: Option<bool>,
    pub become_user: Option<Node>,
    pub env: Option<Node>,
    pub stdin: Option<Node>,
    pub timeout: Option<Node>,
    pub secret: bool,
}

/// A file that was read with the runbook.
#[derive(Debug)]
pub struct ContentFile {
    /// As the runbook spells it.
    pub path: String,
    /// Its place is that of the path in the runbook.
    pub text: Node,
    pub is_template: bool,
}

/// The action that runs a shell command.
pub const RUN: &str = "run";
pub const WRITE_FILE: &str = "file.write";

impl Call {
    /// The text of its file, if that is to be rendered.
    pub fn template(&self) -> Option<&Node> {
        self.file.as_ref().filter(|file| file.is_template).map(|file| &file.text)
    }
}

impl Runbook {
    /// Whether a template's dotted name stands for a secret.
    pub fn is_secret(&self, path: &str) -> bool {
        match path.split('.').collect::<Vec<_>>()[..] {
            ["steps", _, .., "rc" | "changed" | "skipped"] => false,
            ["steps", id, ..] => self.graph.position(id).map(|at| &self.steps[at]).is_some_and(|step| {
                step.work().is_some_and(|work| work.call.secret)
                    || step.action() == "kubeadm.token" && path.ends_with(".token")
            }),
            ["hostvars", _, .., variable] => names::is_password(variable),
            [name, ..] => self.params.get(name).is_some_and(|param| param.secret),
            [] => false,
        }
    }

    pub fn checks(&self) -> impl Iterator<Item = &Step> {
        self.done_when.iter().chain(&self.preconditions).chain(&self.invariants)
    }
}

impl Step {
    pub fn work(&self) -> Option<&Work> {
        if let Body::Work(work) = &self.body { Some(work) } else { None }
    }

    /// A step names an invariant by its id, which defaults to its action, or by its name.
    pub fn suspends(&self, invariant: &Step) -> bool {
        let name = invariant.name.as_ref().and_then(Node::text);
        self.suspends.iter().filter_map(Node::text).any(|word| word == invariant.id || Some(word) == name)
    }

    pub fn action(&self) -> &str {
        match &self.body {
            Body::Work(work) => &work.call.action,
            Body::Use { .. } => "use",
            Body::Pause { .. } => "pause",
        }
    }
}
