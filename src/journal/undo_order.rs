//! What a rollback may undo, and in which order.

use std::collections::HashSet;

use super::event::Unwind;
use super::state::{RunState, StepState, TaskState, enclosing};
use crate::model::request::TaskId;
use crate::model::work::Effect;

/// One step's part in a rollback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepUndo {
    pub step: String,
    /// Batches run in turn. Within one, hosts run side by side, each through its own list.
    pub batches: Vec<Vec<Vec<TaskId>>>,
    /// Whether nothing of the step stands afterwards.
    pub resets: bool,
}

pub(super) fn is_final(effect: Effect, task: &TaskState) -> bool {
    task.intent.is_some() && (effect == Effect::Irreversible || effect == Effect::Commits && task.is_complete())
}

impl RunState {
    fn is_point_of_no_return(&self, key: &str, step: &StepState) -> bool {
        let effect = step.start.effect;
        effect.ends_the_way_back() && self.skipped.contains(key)
            || step.tasks.values().any(|task| is_final(effect, task))
    }

    pub fn point_of_no_return(&self) -> Option<&str> {
        self.steps.iter().find(|(key, step)| self.is_point_of_no_return(key, step)).map(|(key, _)| key.as_str())
    }

    /// The steps that an irreversible one waited for, directly or not.
    fn kept_ancestors(&self) -> HashSet<&str> {
        let mut kept = HashSet::new();
        // Latest first, so a step is judged after all that waited for it.
        for (key, step) in self.steps.iter().rev() {
            let is_kept = kept.contains(key.as_str()) || enclosing(key).any(|outer| kept.contains(outer));
            if is_kept || self.is_point_of_no_return(key, step) {
                kept.extend(step.start.after.iter().map(String::as_str));
            }
        }
        kept
    }

    /// The reverse of the order of starting, which is a reverse order of dependency.
    pub fn undo_order(&self, scope: Unwind) -> Vec<StepUndo> {
        let kept = self.kept_ancestors();
        let mut order = Vec::new();
        let mut still_in_use = HashSet::new();
        for (key, step) in self.steps.iter().rev() {
            let is_kept = kept.contains(key.as_str()) || enclosing(key).any(|outer| kept.contains(outer));
            let is_chosen = !is_kept && (scope == Unwind::Everything || step.has_failed());
            let resets = is_chosen && !self.is_point_of_no_return(key, step) && !still_in_use.contains(key.as_str());
            if !resets {
                still_in_use.extend(enclosing(key));
            }
            if is_chosen {
                order.push(StepUndo { step: key.clone(), batches: batches(step), resets });
            }
        }
        order
    }
}

fn batches(step: &StepState) -> Vec<Vec<Vec<TaskId>>> {
    let effect = step.start.effect;
    let mut by_host = indexmap::IndexMap::<_, Vec<TaskId>>::new();
    for (task, state) in step.tasks.iter().rev() {
        if matches!(effect, Effect::Reversible | Effect::Commits) && state.intent.is_some() && !is_final(effect, state)
        {
            by_host.entry(&task.host).or_default().push(task.clone());
        }
    }
    let hosts: Vec<Vec<TaskId>> = by_host.into_values().collect();
    hosts.chunks(step.start.serial.unwrap_or(usize::MAX).max(1)).map(<[_]>::to_vec).collect()
}
