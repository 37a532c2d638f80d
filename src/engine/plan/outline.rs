//! A plan's lines for steps of which only the shape is known.

use crate::actions::catalogue;
use crate::engine::effect_of;
use crate::model::impact::Impact;
use crate::model::plan::{Forecast, PlannedStep, PlannedTask};
use crate::model::yaml::Node;
use crate::spec::{Body, Runbook, Step};

pub fn undecided(host: Option<String>, reason: impl Into<String>) -> PlannedTask {
    PlannedTask::new(host, Forecast::DecidedAtRunTime { reason: reason.into() })
}

pub fn entry(id: String, name: String, step: &Step, needs: Vec<String>, mut tasks: Vec<PlannedTask>) -> PlannedStep {
    let effect = effect_of(step);
    let usual = match catalogue::find(step.action()) {
        _ if step.work().is_some() && !effect.changes() => Impact::None,
        entry => entry.map(|entry| entry.impact.clone()).unwrap_or_default(),
    };
    tasks.iter_mut().filter(|task| task.impact.is_unknown()).for_each(|task| task.impact = usual.clone());
    let stops_on_failure = step.work().is_some_and(|work| work.stops_on_failure);
    PlannedStep { id, name, stops_on_failure, action: step.action().to_owned(), effect, needs, serial: None, tasks }
}

/// The steps among these that none of the others waits for.
pub fn last_of(steps: &[PlannedStep]) -> Vec<String> {
    let needed: std::collections::HashSet<&String> = steps.iter().flat_map(|step| &step.needs).collect();
    steps.iter().map(|step| &step.id).filter(|id| !needed.contains(id)).cloned().collect()
}

/// A step of which only the shape is known.
pub fn outline(key: String, step: &Step, needs: Vec<String>, reason: &str) -> Vec<PlannedStep> {
    let mut steps =
        if let Body::Use { runbook, .. } = &step.body { outline_of(&key, runbook, &needs, reason) } else { Vec::new() };
    let name = step.name.as_ref().and_then(Node::text).unwrap_or(&step.id).to_owned();
    let needs = if steps.is_empty() { needs } else { last_of(&steps) };
    steps.push(entry(key, name, step, needs, vec![undecided(None, reason)]));
    steps
}

pub fn outline_of(parent: &str, runbook: &Runbook, after: &[String], reason: &str) -> Vec<PlannedStep> {
    let key = |position: usize| format!("{parent}/{}", runbook.steps[position].id);
    let needs = |position| {
        Some(runbook.graph.needs(position).into_iter().map(key).collect::<Vec<_>>()).filter(|needs| !needs.is_empty())
    };
    runbook
        .steps
        .iter()
        .enumerate()
        .flat_map(|(at, step)| outline(key(at), step, needs(at).unwrap_or(after.to_vec()), reason))
        .collect()
}
