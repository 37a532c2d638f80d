//! What a run would do.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Fields;
use super::fault::Fault;
use super::impact::Impact;
use super::request::TaskId;
use super::secrets::FreeText;
use super::work::{Change, Effect, Output};

pub const WHEN_IS_FALSE: &str = "its condition is false";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub runbook: String,
    pub params: Fields,
    /// The lasting facts of the cluster that the plan rests on, by name.
    pub facts: Fields,
    /// Set if every `done_when` check holds; `checks` then says why.
    pub done: bool,
    pub checks: Vec<PassedCheck>,
    /// The checks that can be made only once earlier steps have run.
    #[serde(default)]
    pub deferred_checks: Vec<String>,
    /// Why `apply` would refuse.
    pub refusals: Vec<Fault>,
    pub steps: Vec<PlannedStep>,
    /// The first step after which the run cannot be rolled back whole.
    pub point_of_no_return: Option<String>,
    /// Hashes of the values that it masks, by what they belong to.
    /// They are fast to guess from, and so are never written.
    #[serde(skip)]
    pub hidden: BTreeMap<Owner, BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Parameter(String),
    Step(String),
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Parameter(name) => write!(f, "the parameter `{name}`"),
            Self::Step(id) => write!(f, "step `{id}`"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassedCheck {
    pub name: String,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedStep {
    pub id: String,
    pub name: String,
    pub action: String,
    pub effect: Effect,
    pub needs: Vec<String>,
    /// How many hosts go at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<usize>,
    /// Whether its failure stops the run instead of rolling it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stops_on_failure: bool,
    pub tasks: Vec<PlannedTask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedTask {
    pub host: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
    /// The rendered command or arguments, where they are known.
    pub request: Option<String>,
    pub undo: Option<String>,
    #[serde(default, skip_serializing_if = "Impact::is_unknown")]
    pub impact: Impact,
    /// The manual follow-up that a task which is decided at run time would leave at present.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub forecast: Forecast,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "forecast", rename_all = "snake_case")]
pub enum Forecast {
    Change(Change),
    Unchanged(Output),
    Skipped { reason: String },
    DecidedAtRunTime { reason: String },
}

impl Plan {
    /// The steps that will run, or may. The plan and the run give them the same numbers.
    pub fn numbered_steps(&self) -> impl Iterator<Item = &PlannedStep> {
        self.steps.iter().filter(|step| step.is_numbered())
    }

    /// If a `use` step's hosts were not known, the plan has `admit/join` where the run has `admit[cp4]/join`.
    pub fn step(&self, id: &str) -> Option<&PlannedStep> {
        let parts = |id: &str| id.split('/').count();
        let is_outline = |step: &&PlannedStep| {
            let mut pairs = step.id.split('/').zip(id.split('/'));
            parts(&step.id) == parts(id) && pairs.all(|(own, it)| own == it || it.split('[').next() == Some(own))
        };
        self.steps.iter().find(|step| step.id == id).or_else(|| self.steps.iter().find(is_outline))
    }

    pub fn number_of(&self, id: &str) -> Option<usize> {
        let id = &self.step(id)?.id;
        Some(self.numbered_steps().position(|step| step.id == *id)? + 1)
    }

    /// Whether `step` waits for `earlier`. Two uses of one `use` step count as ordered: `hosts_at_once` covers those.
    pub fn comes_after(&self, step: &PlannedStep, earlier: &PlannedStep) -> bool {
        let used_by = |id: &'_ str| {
            id.split_once(']')
                .and_then(|(outer, _)| outer.split_once('['))
                .map(|(by, which)| (by.to_owned(), which.to_owned()))
        };
        if let (Some((by, which)), Some((earlier_by, earlier_which))) = (used_by(&step.id), used_by(&earlier.id))
            && by == earlier_by
            && which != earlier_which
        {
            return true;
        }
        let mut awaited: BTreeSet<&String> = step.needs.iter().collect();
        // A step stands after all that it waits for.
        for other in self.steps.iter().rev() {
            if awaited.contains(&other.id) {
                awaited.extend(&other.needs);
            }
        }
        awaited.contains(&earlier.id)
    }

    /// On how many hosts the step may run at once, with the `use` steps around it counted in.
    pub fn hosts_at_once(&self, step: &PlannedStep) -> usize {
        let width = |step: &PlannedStep| {
            let hosts: BTreeSet<_> = step.tasks.iter().filter(|task| task.may_run()).map(|task| &task.host).collect();
            hosts.len().min(step.serial.unwrap_or(usize::MAX)).max(1)
        };
        let is_around =
            |outer: &&PlannedStep| step.id.strip_prefix(&outer.id).is_some_and(|it| it.starts_with(['/', '[']));
        self.steps.iter().filter(is_around).chain([step]).map(width).fold(1, usize::saturating_mul)
    }

    /// The results of the read-only tasks that planning has carried out.
    pub fn readings(&self) -> impl Iterator<Item = (TaskId, Output)> {
        self.steps.iter().filter(|step| step.effect == Effect::ReadOnly).flat_map(|step| {
            step.tasks.iter().filter_map(|task| match &task.forecast {
                Forecast::Unchanged(output) => {
                    Some((TaskId { step: step.id.clone(), host: task.host.clone(), item: task.item }, output.clone()))
                }
                _ => None,
            })
        })
    }
}

/// A step without a name has its own id as its name, which does not say in which `use` step it is.
pub fn step_title<'a>(id: &'a str, name: &'a str) -> &'a str {
    if id.rsplit('/').next() == Some(name) { id } else { name }
}

impl PlannedTask {
    pub fn new(host: Option<String>, forecast: Forecast) -> Self {
        Self { host, item: None, request: None, undo: None, impact: Impact::Unknown, notes: Vec::new(), forecast }
    }

    /// Whether its `when` is false.
    pub fn is_idle(&self) -> bool {
        matches!(&self.forecast, Forecast::Skipped { reason } if reason == WHEN_IS_FALSE)
    }

    /// Whether the run has anything left to do for it.
    pub fn may_run(&self) -> bool {
        matches!(self.forecast, Forecast::Change(_) | Forecast::DecidedAtRunTime { .. })
    }

    pub fn change(&self) -> Option<&Change> {
        if let Forecast::Change(change) = &self.forecast { Some(change) } else { None }
    }
}

impl PlannedStep {
    pub fn title(&self) -> &str {
        step_title(&self.id, &self.name)
    }

    /// A `use` step, which does nothing but through its inner steps.
    pub fn is_group(&self) -> bool {
        self.action == "use"
    }

    fn is_skipped(&self) -> bool {
        self.tasks.iter().all(|task| matches!(task.forecast, Forecast::Skipped { .. }))
    }

    /// A read-only action that planning has already carried out.
    pub fn is_reading(&self) -> bool {
        let is_action = !self.is_group() && self.action != "run";
        is_action
            && self.effect == Effect::ReadOnly
            && !self.is_skipped()
            && !self.tasks.iter().any(PlannedTask::may_run)
    }

    pub fn is_numbered(&self) -> bool {
        !self.is_group() && !self.is_skipped() && !self.is_reading()
    }

    /// Whether it has no host or item that its condition holds for.
    pub fn is_idle(&self) -> bool {
        self.tasks.iter().all(PlannedTask::is_idle)
    }

    /// Whether the step will, or might, write anything.
    pub fn may_act(&self) -> bool {
        self.effect != Effect::ReadOnly && self.tasks.iter().any(PlannedTask::may_run)
    }
}

impl FreeText for Plan {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.params.rewrite(edit);
        self.refusals.rewrite(edit);
        self.deferred_checks.rewrite(edit);
        for check in &mut self.checks {
            check.name.rewrite(edit);
            check.evidence.rewrite(edit);
        }
        for step in &mut self.steps {
            step.name.rewrite(edit);
            for task in &mut step.tasks {
                task.request.rewrite(edit);
                task.undo.rewrite(edit);
                task.notes.rewrite(edit);
                if let Impact::SetsEndpoint(text) | Impact::RemovesMember(text) = &mut task.impact {
                    text.rewrite(edit);
                }
                match &mut task.forecast {
                    Forecast::Change(change) => change.rewrite(edit),
                    Forecast::Unchanged(output) => output.rewrite(edit),
                    Forecast::Skipped { reason } | Forecast::DecidedAtRunTime { reason } => reason.rewrite(edit),
                }
            }
        }
    }
}
