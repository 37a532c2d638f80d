//! Checks that each template parses, and reads only names that will be there.

use std::collections::{BTreeMap, BTreeSet};

use super::{fields, host_variables};
use crate::engine::resolve::ASSERTION;
use crate::inventory::Inventory;
use crate::model::fault::Fault;
use crate::model::secrets::names;
use crate::model::template::lookup::{ANY_KEY, Key, Lookup};
use crate::model::template::{self, Syntax};
use crate::model::yaml::Node;
use crate::spec::params::BUILT_IN_NAMES;
use crate::spec::{Body, RUN, Runbook, Step};

/// When a template is rendered, which decides what it can see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Before the step has hosts and items.
    BeforeTasks,
    Task,
    /// After a try, with its result.
    Until,
}

pub(super) fn templates(step: &Step) -> Vec<(&Node, Syntax, Phase)> {
    let unless_template = |node: &Node| {
        if node.text().is_some_and(|text| !template::is_template(text)) { Syntax::Expression } else { Syntax::Text }
    };
    let mut roots = vec![
        (step.name.as_ref(), Syntax::Text, Phase::Task),
        (step.hosts.as_ref(), Syntax::Text, Phase::BeforeTasks),
        (step.serial.as_ref(), Syntax::Text, Phase::BeforeTasks),
        (step.for_each.as_ref(), step.for_each.as_ref().map_or(Syntax::Text, unless_template), Phase::BeforeTasks),
    ];
    roots.extend(step.when.iter().map(|when| (Some(when), Syntax::Expression, Phase::Task)));
    match &step.body {
        Body::Use { with, .. } => roots.push((with.as_ref(), Syntax::Text, Phase::Task)),
        Body::Pause { message } => roots.push((Some(message), Syntax::Text, Phase::Task)),
        Body::Work(work) => {
            roots.extend([
                (work.until.as_ref(), Syntax::Expression, Phase::Until),
                (work.retries.as_ref(), Syntax::Text, Phase::Task),
            ]);
            for call in std::iter::once(&work.call).chain(&work.undo) {
                roots.push((
                    Some(&call.args),
                    if call.action == RUN { Syntax::Command } else { Syntax::Text },
                    Phase::Task,
                ));
                roots.extend(
                    call.args
                        .get(ASSERTION.1)
                        .filter(|_| call.action == ASSERTION.0)
                        .map(|that| (Some(that), unless_template(that), Phase::Task)),
                );
                roots.extend(
                    [&call.env, &call.stdin, &call.timeout].map(|node| (node.as_ref(), Syntax::Text, Phase::Task)),
                );
                roots.push((call.become_user.as_ref(), Syntax::Text, Phase::Task));
                roots.push((call.template(), Syntax::File, Phase::Task));
            }
        }
    }
    roots
        .iter()
        .flat_map(|root| root.0.into_iter().flat_map(Node::scalars).map(|node| (node, root.1, root.2)))
        .collect()
}

/// Whether any of the step's templates reads `name`, itself or through a var.
pub fn reads(runbook: &Runbook, step: &Step, name: &str) -> bool {
    templates(step).into_iter().any(|(node, syntax, _)| template_reads(runbook, node, syntax, name))
}

/// The same for one value, such as an entry of `with`.
pub fn value_reads(runbook: &Runbook, value: &Node, name: &str) -> bool {
    value.scalars().into_iter().any(|node| template_reads(runbook, node, Syntax::Text, name))
}

fn template_reads(runbook: &Runbook, node: &Node, syntax: Syntax, name: &str) -> bool {
    runbook.vars.reads(node, syntax).unwrap_or_default().iter().any(|read| read.lookup.root == name)
}

/// The bare names that the step tests with `is defined` or `default`, and so may read where they are undefined.
pub(super) fn optional_names(runbook: &Runbook, step: &Step) -> BTreeSet<String> {
    let reads =
        templates(step).into_iter().flat_map(|(node, syntax, _)| runbook.vars.reads(node, syntax).unwrap_or_default());
    reads.filter(|read| read.lookup.is_tested).map(|read| read.lookup.root).collect()
}

/// The host's variables that a runbook, or one that it uses, reads by their bare names.
pub fn bare_variables(runbook: &Runbook) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for step in runbook.checks().chain(&runbook.steps) {
        for (node, syntax, phase) in templates(step) {
            let tried = Some(step).filter(|_| phase == Phase::Until);
            let roots = runbook.vars.reads(node, syntax).unwrap_or_default().into_iter().map(|read| read.lookup.root);
            names.extend(roots.filter(|name| host_variables::is_left_to_host(runbook, tried, name)));
        }
        if let Body::Use { runbook: used, .. } = &step.body {
            names.extend(bare_variables(used));
        }
    }
    names
}

/// Where a template stands.
struct Usage<'a> {
    runbook: &'a Runbook,
    inventory: Option<&'a Inventory>,
    /// The names of the inventory's variables.
    variables: Option<&'a BTreeSet<&'a str>>,
    step: Option<&'a Step>,
    sees_step: &'a dyn Fn(usize) -> bool,
}

pub(super) fn faults(runbook: &Runbook, inventory: Option<&Inventory>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for node in runbook.vars.templates() {
        if let Err(fault) = runbook.vars.reads(node, Syntax::Text) {
            faults.push(fault.at(&node.place));
        }
    }
    let variables = inventory.map(Inventory::variable_names);
    let variables = variables.as_ref();
    let mut visit = |step: &Step, sees_step: &dyn Fn(usize) -> bool| {
        let usage = Usage { runbook, inventory, variables, step: Some(step), sees_step };
        faults.extend(templates(step).into_iter().flat_map(|(node, syntax, phase)| usage.faults(node, syntax, phase)));
    };
    for check in runbook.checks() {
        let after = check.after.as_ref().and_then(|after| runbook.graph.position(after.text()?));
        visit(check, &|other| after.is_some_and(|after| other == after || runbook.graph.is_ancestor(other, after)));
    }
    for (position, step) in runbook.steps.iter().enumerate() {
        visit(step, &|other| runbook.graph.is_ancestor(other, position));
    }
    let usage = Usage { runbook, inventory, variables, step: None, sees_step: &|_| true };
    faults.extend(
        runbook
            .outputs
            .iter()
            .flat_map(Node::scalars)
            .flat_map(|node| usage.faults(node, Syntax::Text, Phase::BeforeTasks)),
    );
    faults.extend(runbook.if_abandoned.iter().flat_map(|node| advice_faults(runbook, node)));
    faults
}

fn advice_faults(runbook: &Runbook, node: &Node) -> Vec<Fault> {
    let known: Vec<&str> = runbook.params.keys().map(String::as_str).chain(crate::engine::advice::NAMES).collect();
    let faults = match runbook.vars.reads(node, Syntax::Text) {
        Ok(reads) => {
            let unknown = reads.iter().filter(|read| !known.contains(&read.lookup.root.as_str()));
            unknown.map(|read| read.explain(Fault::unknown("name", &read.lookup.root, &known))).collect()
        }
        Err(fault) => vec![fault],
    };
    faults.into_iter().map(|fault| fault.at(&node.place)).collect()
}

impl Usage<'_> {
    fn faults(&self, node: &Node, syntax: Syntax, phase: Phase) -> Vec<Fault> {
        let reads = match self.runbook.vars.reads(node, syntax) {
            Ok(reads) => reads,
            Err(fault) => return vec![fault.at(&node.place)],
        };
        let mut by_path = BTreeMap::new();
        for read in reads {
            let path = read.lookup.to_string();
            if let Some(fault) = self.fault(&path, read.syntax, phase).or_else(|| self.unknown_host(&read.lookup)) {
                by_path.insert(path, read.explain(fault).at(&node.place));
            }
        }
        by_path.into_values().collect()
    }

    /// A host's name under `steps.ID.hosts` or `cluster.hosts`.
    fn unknown_host(&self, lookup: &Lookup) -> Option<Fault> {
        let inventory = self.inventory.filter(|inventory| inventory.is_given() && !lookup.is_tested)?;
        let keys: Vec<Option<&str>> = lookup.keys.iter().map(Key::name).collect();
        let host = match (lookup.root.as_str(), &keys[..]) {
            ("steps", [_, Some("hosts"), Some(host), ..]) | ("cluster", [Some("hosts"), Some(host), ..]) => *host,
            _ => return None,
        };
        let is_known = inventory.hosts.contains_key(host) || lookup.root == "steps" && inventory.is_implicit(host);
        (!is_known).then(|| Fault::unknown("host", host, inventory.hosts.keys()))
    }

    fn fault(&self, path: &str, syntax: Syntax, phase: Phase) -> Option<Fault> {
        let runbook = self.runbook;
        let parts = path.split('.').collect::<Vec<_>>();
        let in_command = || {
            let mut fault = template::secret_in_command(&format!("`{path}`"));
            if runbook.params.contains_key(parts[0]) {
                fault.hint = fault.hint.map(|hint| hint + ", or give the parameter `secret: false` if it is not one");
            }
            (runbook.is_secret(path) && syntax == Syntax::Command).then_some(fault)
        };
        let needs = |key: &str, has: fn(&Step) -> bool| {
            let fault = Fault::new(format!("`{}` has no value here", parts[0]))
                .hint(format!("it exists only in the tasks of a step with `{key}`"));
            (phase == Phase::BeforeTasks || !self.step.is_some_and(has)).then_some(fault)
        };
        // `until` also sees the result of its own step's last try.
        let tried = self.step.filter(|_| phase == Phase::Until);
        match parts[..] {
            ["inventory_hostname", ..] => needs("hosts", |step| step.hosts.is_some()),
            ["item", ..] => needs("for_each", |step| step.for_each.is_some()),
            ["steps", ANY_KEY, ..] => None,
            ["steps", id, ..] if let Some(step) = tried.filter(|step| step.id == id) => {
                fields::check_try(step, &parts[2..]).err()
            }
            ["steps", id, ..] => match runbook.graph.position(id) {
                None => Some(Fault::unknown("step", id, runbook.steps.iter().map(|step| &step.id))),
                Some(other) if !(self.sees_step)(other) => Some(
                    Fault::new(format!("`{id}` may not have run by then, so its result cannot be read"))
                        .hint(format!("only a later step can read the result; add `{id}` to `needs`")),
                ),
                Some(other) => fields::check_result(&runbook.steps[other], &parts[2..]).err().or_else(in_command),
            },
            [name, ..] if runbook.params.contains_key(name) => in_command(),
            ["cluster", ..] => fields::check_cluster(&parts[1..]).err(),
            [name, ..] if BUILT_IN_NAMES.contains(&name) => in_command(),
            ["result", ..] if let Some(step) = tried => fields::check_try(step, &parts[1..]).err(),
            [name, ..] if let Some(step) = tried.filter(|step| fields::outputs(step).contains_key(name)) => {
                fields::check_try(step, &parts).err()
            }
            [name, ..] if let Some(step) = self.step.filter(|it| it.hosts.is_some() && phase != Phase::BeforeTasks) => {
                let is_optional = optional_names(runbook, step).contains(name);
                let is_exposed = syntax == Syntax::Command && parts.last().is_some_and(|last| names::is_password(last));
                host_variables::fault(runbook, self.variables, name, is_optional)
                    .or_else(|| is_exposed.then(|| template::secret_in_command(&format!("`{path}`"))))
            }
            [name, ..] => Some(host_variables::without_host(runbook, self.variables, name)),
            [] => None,
        }
    }
}
