//! Everything that can be found wrong with a runbook without connecting to anything.

mod fields;
mod host_variables;
mod templates;
mod variables;

use std::collections::HashSet;
use std::sync::Arc;

use super::frame::{Frame, Slot};
use super::{effect_of, resolve, step_host};
use crate::actions::{arguments, catalogue};
use crate::inventory::Inventory;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::template::{Context, is_template};
use crate::model::work::Effect;
use crate::model::yaml::Node;
use crate::model::{Value, secrets, shell};
use crate::spec::library::{Library, Loaded, Sources};
use crate::spec::{Body, Call, Runbook, Step};

pub use templates::{bare_variables, reads, value_reads};
pub use variables::Variables;

pub struct Checked {
    pub runbook: Arc<Runbook>,
    pub sources: Sources,
}

/// Reads and checks the runbook at a path, or the built-in one of that name.
pub fn open(reference: &str, inventory: Option<&Arc<Inventory>>) -> Result<Checked> {
    let loaded = Library::new(catalogue::names()).open(reference);
    let mut checker = Checker { inventory, faults: Vec::new(), seen: HashSet::new() };
    if let Some(runbook) = &loaded.runbook {
        checker.runbook(runbook, &[]);
    }
    finish(loaded, checker.faults)
}

/// Reads the copy that a run keeps. It was checked when the run started, and a newer check must not strand that run.
pub fn open_copy(sources: Sources) -> Result<Checked> {
    finish(Library::new(catalogue::names()).open_copy(sources), Vec::new())
}

fn finish(loaded: Loaded, found: Vec<Fault>) -> Result<Checked> {
    let mut faults: Vec<Fault> = loaded.faults.into_iter().chain(found).flat_map(Fault::into_list).collect();
    faults.sort_by_key(|fault| fault.place.as_ref().map(|place| (place.file.clone(), place.line)));
    // A block's keys are checked once for each of its steps.
    let mut seen = HashSet::new();
    faults.retain(|fault| seen.insert((fault.to_string(), fault.hint.clone())));
    Fault::all(faults)?;
    let runbook = loaded.runbook.ok_or_else(|| Fault::new("the runbook cannot be read"))?;
    loaded.sources.runbooks().for_each(|(_, text)| secrets::never_mask_inside(text));
    never_mask_ids(&runbook);
    Ok(Checked { runbook, sources: loaded.sources })
}

/// They are in the commands that a stopped run prints.
fn never_mask_ids(runbook: &Runbook) {
    for step in &runbook.steps {
        secrets::never_mask(&step.id);
        if let Body::Use { runbook, .. } = &step.body {
            never_mask_ids(runbook);
        }
    }
}

struct Checker<'a> {
    inventory: Option<&'a Arc<Inventory>>,
    faults: Vec<Fault>,
    seen: HashSet<*const Runbook>,
}

fn literal(node: Option<&Node>) -> Option<&Node> {
    node.filter(|node| !node.scalars().iter().any(|scalar| scalar.text().is_some_and(is_template)))
}

/// A runbook's invariants, and those of all that it uses.
fn all_invariants(runbook: &Runbook) -> Vec<&Step> {
    let used = runbook
        .steps
        .iter()
        .filter_map(|step| if let Body::Use { runbook, .. } = &step.body { Some(runbook) } else { None });
    runbook.invariants.iter().chain(used.flat_map(|runbook| all_invariants(runbook))).collect()
}

impl Checker<'_> {
    fn fault(&mut self, node: &Node, message: String, hint: &str) {
        self.faults.push(Fault::new(message).hint(hint).at(&node.place));
    }

    /// `outer` holds the invariants of the runbooks that use this one.
    fn runbook(&mut self, runbook: &Arc<Runbook>, outer: &[&Step]) {
        if !self.seen.insert(Arc::as_ptr(runbook)) {
            return;
        }
        self.faults.extend(templates::faults(runbook, self.inventory.map(|inventory| &**inventory)));
        let invariants: Vec<&Step> = outer.iter().copied().chain(all_invariants(runbook)).collect();
        let frame = self
            .inventory
            .map(|inventory| Frame::root(runbook.clone(), inventory.clone(), Default::default(), &Value::Null));
        for check in runbook.checks() {
            if effect_of(check) != Effect::ReadOnly {
                self.faults.push(
                    Fault::new(format!("a check cannot use `{}`, which makes changes", check.action()))
                        .hint("make it a step")
                        .at(&check.place),
                );
            }
            if let Some(after) =
                check.after.as_ref().filter(|after| runbook.graph.position(after.text().unwrap_or_default()).is_none())
            {
                self.faults.push(
                    Fault::unknown("step", after.text().unwrap_or_default(), runbook.steps.iter().map(|step| &step.id))
                        .at(&after.place),
                );
            }
        }
        for step in runbook.checks().chain(&runbook.steps) {
            self.step(step, &invariants);
            if let Some(frame) = &frame
                && let Some(hosts) = literal(step.hosts.as_ref())
                && let Err(fault) = frame.hosts(hosts, &frame.scope(&Slot::default()), step.allow_empty)
            {
                self.faults.push(fault.at(&hosts.place));
            }
        }
    }

    fn step(&mut self, step: &Step, invariants: &[&Step]) {
        if let Some(serial) = literal(step.serial.as_ref()) {
            self.faults.extend(resolve::batch_size(serial, &Context::UNDEFINED, 1).err());
        }
        if let Some(retries) = literal(step.work().and_then(|work| work.retries.as_ref())) {
            self.faults.extend(resolve::whole_number(retries, &Context::UNDEFINED, 0).err());
        }
        let known: Vec<&str> =
            invariants.iter().flat_map(|it| it.name.iter().filter_map(Node::text).chain([it.id.as_str()])).collect();
        if let Some(list) =
            literal(step.for_each.as_ref()).filter(|node| !matches!(node.value(), Value::Array(_) | Value::String(_)))
        {
            self.fault(list, "`for_each` must be a list".to_owned(), "write `for_each: [a, b]`");
        }
        for word in step.suspends.iter().filter(|word| !known.contains(&word.text().unwrap_or_default())) {
            self.faults.push(Fault::unknown("invariant", word.text().unwrap_or_default(), &known).at(&word.place));
        }
        match &step.body {
            Body::Work(work) => {
                std::iter::once(&work.call).chain(&work.undo).for_each(|call| self.call(call, step.hosts.is_some()));
                if work.stops_on_failure && effect_of(step) != Effect::ReadOnly {
                    let fault = Fault::new("`on_failure: stop` is for read-only steps");
                    self.faults.push(fault.hint("remove it, or apply with --no-rollback").at(&step.place));
                }
                if step.hosts.is_none()
                    && catalogue::find(&work.call.action).is_none_or(|entry| entry.scope.needs_hosts())
                {
                    let fault = Fault::new(format!("`{}` needs `hosts`", work.call.action))
                        .hint("add `hosts:` with a host, a group or a pattern");
                    self.faults.push(fault.at(&step.place));
                }
            }
            Body::Use { runbook, with } => {
                self.using(step, runbook, with.as_ref());
                self.runbook(runbook, invariants);
            }
            Body::Pause { .. } => {}
        }
    }

    fn call(&mut self, call: &Call, has_hosts: bool) {
        if let Some(entry) = catalogue::find(&call.action) {
            self.faults.extend(arguments::check(entry.name, &entry.schema, &step_host::completed(call, has_hosts)));
        }
        if let Some(timeout) = literal(call.timeout.as_ref())
            && let Err(fault) = HumanDuration::from_value(&timeout.value())
        {
            self.faults.push(fault.at(&timeout.place));
        }
        if let Some(user) = literal(call.become_user.as_ref()) {
            self.faults.extend(resolve::user_name(user, &Context::UNDEFINED).err());
        }
        let Some(env) = &call.env else { return };
        let Some(entries) = env.entries() else {
            return self.fault(env, "`env` must be a mapping".to_owned(), "write `env: {NAME: value}`");
        };
        for (name, _) in entries.into_iter().filter(|(name, _)| !name.text().is_some_and(shell::is_variable_name)) {
            self.fault(
                name,
                format!("`{}` is not a valid environment variable name", name.text().unwrap_or_default()),
                "use letters, digits and `_`",
            );
        }
    }

    fn using(&mut self, step: &Step, used: &Runbook, with: Option<&Node>) {
        let Some(entries) = with.map_or(Some(Vec::new()), Node::entries) else {
            return self
                .faults
                .push(Fault::new("`with` must be a mapping").hint("write `with: {name: value}`").at(&step.place));
        };
        for (key, value) in &entries {
            let name = key.text().unwrap_or_default();
            let Some(param) = used.params.get(name) else {
                let fault = Fault::unknown(&format!("parameter of {}", used.name), name, used.params.keys());
                self.faults.push(fault.at(&key.place));
                continue;
            };
            if let Some(value) = literal(Some(value))
                && let Err(fault) = param.convert(&value.value(), self.inventory.map(|it| &**it))
            {
                self.faults.push(fault.at(&value.place));
            }
        }
        for (name, _) in used
            .params
            .iter()
            .filter(|(name, param)| param.default.is_none() && with.and_then(|with| with.get(name)).is_none())
        {
            self.faults.push(
                Fault::new(format!("{} needs the parameter `{name}`", used.name))
                    .hint("add it under `with`")
                    .at(&step.place),
            );
        }
    }
}
