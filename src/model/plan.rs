//! What a run would do.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Fields;
use super::fault::Fault;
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

impl PlannedStep {
    /// Whether it has no host or item that its condition holds for.
    pub fn is_idle(&self) -> bool {
        self.tasks.iter().all(|task| matches!(&task.forecast, Forecast::Skipped { reason } if reason == WHEN_IS_FALSE))
    }

    /// Whether the step will, or might, write anything.
    pub fn may_act(&self) -> bool {
        let open =
            |task: &PlannedTask| matches!(task.forecast, Forecast::Change(_) | Forecast::DecidedAtRunTime { .. });
        self.effect != Effect::ReadOnly && self.tasks.iter().any(open)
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
                match &mut task.forecast {
                    Forecast::Change(change) => change.rewrite(edit),
                    Forecast::Unchanged(output) => output.rewrite(edit),
                    Forecast::Skipped { reason } | Forecast::DecidedAtRunTime { reason } => reason.rewrite(edit),
                }
            }
        }
    }
}
