//! One use of a runbook, and the names that its templates see.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, merge_maps};

use super::params::Params;
use super::vars;
use crate::inventory::Inventory;
use crate::journal::event::TaskResult;
use crate::model::fault::Result;
use crate::model::request::TaskId;
use crate::model::template::{self, Context};
use crate::model::traced::Traced;
use crate::model::work::Output;
use crate::model::{Value, locked};
use crate::spec::{Runbook, Step};

pub struct Frame {
    pub runbook: Arc<Runbook>,
    pub inventory: Arc<Inventory>,
    pub params: Params,
    pub parent: Option<Rc<Frame>>,
    /// Empty, or the enclosing use's name and a slash.
    prefix: String,
    shared: Context,
    own: Context,
    results: Arc<Results>,
}

/// One task of a step: its host and its item.
#[derive(Clone, Debug, Default)]
pub struct Slot {
    pub id: TaskId,
    pub item: Option<Traced>,
}

#[derive(Debug, Default)]
struct Results {
    known: Mutex<HashMap<String, Arc<StepResult>>>,
    /// The last step that a template asked for in vain.
    missed: Mutex<Option<String>>,
}

impl Frame {
    pub fn root(runbook: Arc<Runbook>, inventory: Arc<Inventory>, params: Params, cluster: &Value) -> Rc<Self> {
        let shared = [
            ("hostvars", inventory.hostvars()),
            ("groups", inventory.groups_context()),
            ("cluster", template::context(cluster)),
        ];
        let shared = Context::from_pairs(shared);
        let own = Traced::from_iter(params.clone()).context();
        Rc::new(Self {
            runbook,
            inventory,
            params,
            parent: None,
            prefix: String::new(),
            shared,
            own,
            results: Arc::default(),
        })
    }

    /// The frame of a runbook that this one uses, for one slot of the `use` step.
    pub fn child(self: &Rc<Self>, slot: &Slot, runbook: Arc<Runbook>, params: Params) -> Rc<Self> {
        self.child_awaiting(slot, runbook, params, HashMap::new())
    }

    /// For plans. `awaited` has the parameters that are not known yet, each with the step whose result it needs.
    pub fn child_awaiting(
        self: &Rc<Self>,
        slot: &Slot,
        runbook: Arc<Runbook>,
        params: Params,
        awaited: HashMap<String, String>,
    ) -> Rc<Self> {
        let results = Arc::<Results>::default();
        let awaited = Context::from_object(Awaited { steps: awaited, results: results.clone() });
        Rc::new(Self {
            runbook,
            inventory: self.inventory.clone(),
            own: merge_maps([awaited, Traced::from_iter(params.clone()).context()]),
            params,
            parent: Some(self.clone()),
            prefix: format!("{}/", slot.use_name()),
            shared: self.shared.clone(),
            results,
        })
    }

    /// The step's name in the whole run.
    pub fn key(&self, step: &Step) -> String {
        self.key_of(&step.id)
    }

    pub fn key_of(&self, id: &str) -> String {
        format!("{}{id}", self.prefix)
    }

    /// The names of the steps that this one waits for; `outer` if it waits for none of its own runbook.
    pub fn waits_for(&self, position: usize, outer: &[String]) -> Vec<String> {
        match self.runbook.graph.needs(position) {
            none if none.is_empty() => outer.to_vec(),
            needed => needed.into_iter().map(|other| self.key(&self.runbook.steps[other])).collect(),
        }
    }

    pub fn scope(&self, slot: &Slot) -> Context {
        vars::scope(&self.runbook.vars, self.names(slot), self.host_variables(slot))
    }

    fn host_variables(&self, slot: &Slot) -> Option<Context> {
        self.inventory.host_context(slot.id.host.as_deref()?)
    }

    /// The scope without the vars and the host's variables.
    fn names(&self, slot: &Slot) -> Context {
        let steps = Context::from_object(Steps { results: self.results.clone(), host: slot.id.host.clone() });
        let host = slot.id.host.iter().map(|host| ("inventory_hostname", Context::from(host.as_str())));
        let item: Traced = slot.item.iter().map(|item| ("item".to_owned(), item.clone())).collect();
        merge_maps([
            self.shared.clone(),
            self.own.clone(),
            item.context(),
            Context::from_pairs(host.chain([("steps", steps)])),
        ])
    }

    /// What `until` sees: the scope, and the try's own result as `result`, as bare fields and as `steps.ID`.
    pub fn scope_after(&self, step: &Step, slot: &Slot, output: &Output) -> Context {
        let names = self.names(slot);
        let fields = Traced::from_iter(output.traced_fields()).context();
        // For `result is succeeded`.
        let has_failed = output.fields.get("rc").is_some_and(|rc| *rc != 0);
        let result = merge_maps([Context::from_pairs([("failed", has_failed)]), fields.clone()]);
        let steps = merge_maps([
            names.get_attr("steps").unwrap_or_default(),
            Context::from_pairs([(step.id.as_str(), result.clone())]),
        ]);
        let names = merge_maps([names, fields, Context::from_pairs([("result", result), ("steps", steps)])]);
        vars::scope(&self.runbook.vars, names, self.host_variables(slot))
    }

    /// Makes a finished step's results visible to later ones.
    pub fn publish<'a>(&self, step: &Step, results: impl IntoIterator<Item = (&'a TaskId, &'a TaskResult)>) {
        locked(&self.results.known).insert(step.id.clone(), Arc::new(StepResult::of(results)));
    }

    pub fn has_result(&self, id: &str) -> bool {
        locked(&self.results.known).contains_key(id)
    }

    /// For plans: the outcome of `render`, or the step whose result it would need and that has not run.
    pub fn if_known<T>(&self, render: impl FnOnce() -> Result<T>) -> Result<Result<T>, String> {
        locked(&self.results.missed).take();
        let rendered = render();
        locked(&self.results.missed).take().map_or(Ok(rendered), Err)
    }
}

impl Slot {
    /// `step`, or `step[host#item]` where a step uses a runbook more than once.
    pub fn use_name(&self) -> String {
        let which = self.id.host.clone().unwrap_or_default()
            + &self.id.item.map(|item| format!("#{}", item + 1)).unwrap_or_default();
        if which.is_empty() { self.id.step.clone() } else { format!("{}[{which}]", self.id.step) }
    }
}

#[derive(Debug)]
struct StepResult {
    whole: Context,
    by_host: IndexMap<Option<String>, Context>,
}

impl StepResult {
    fn of<'a>(results: impl IntoIterator<Item = (&'a TaskId, &'a TaskResult)>) -> Self {
        let mut grouped = IndexMap::<Option<String>, Vec<(&TaskId, &TaskResult)>>::new();
        results.into_iter().for_each(|entry| grouped.entry(entry.0.host.clone()).or_default().push(entry));
        let marks = |results: &[(&TaskId, &TaskResult)]| {
            let changed = results.iter().any(|(_, result)| matches!(result, TaskResult::Done { changed: true, .. }));
            let skipped = results.iter().all(|(_, result)| matches!(result, TaskResult::Skipped { .. }));
            [("changed", changed), ("skipped", skipped)].map(|(name, it)| (name.to_owned(), Value::from(it).into()))
        };
        let one = |entry: &(&TaskId, &TaskResult)| -> Traced {
            entry.1.output().traced_fields().chain(marks(&[*entry])).collect()
        };
        let of_host = |results: &[(&TaskId, &TaskResult)]| match results {
            [only] if only.0.item.is_none() => one(only),
            items => marks(items).into_iter().chain([("items".to_owned(), items.iter().map(one).collect())]).collect(),
        };
        let by_host: IndexMap<_, _> =
            grouped.iter().map(|(host, results)| (host.clone(), of_host(results).context())).collect();
        let hosts =
            Context::from_pairs(by_host.iter().filter_map(|(host, result)| Some((host.clone()?, result.clone()))));
        let all: Vec<_> = grouped.into_values().flatten().collect();
        Self {
            whole: merge_maps([Traced::from_iter(marks(&all)).context(), Context::from_pairs([("hosts", hosts)])]),
            by_host,
        }
    }
}

/// `steps`, as one host sees it.
#[derive(Debug)]
struct Steps {
    results: Arc<Results>,
    host: Option<String>,
}

impl Object for Steps {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        let id = key.as_str()?;
        let Some(result) = locked(&self.results.known).get(id).cloned() else {
            *locked(&self.results.missed) = Some(id.to_owned());
            return None;
        };
        // A bare field is the current host's, else the only one's.
        let bare =
            result.by_host.get(&self.host).or(result.by_host.values().next().filter(|_| result.by_host.len() == 1));
        Some(merge_maps(bare.cloned().into_iter().chain([result.whole.clone()]).collect::<Vec<_>>()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(locked(&self.results.known).keys().map(|id| Context::from(id.as_str())).collect())
    }
}

/// Parameters that have no value yet. Reading one is like reading the result that it needs.
#[derive(Debug)]
struct Awaited {
    steps: HashMap<String, String>,
    results: Arc<Results>,
}

impl Object for Awaited {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        *locked(&self.results.missed) = Some(self.steps.get(key.as_str()?)?.clone());
        None
    }
}
