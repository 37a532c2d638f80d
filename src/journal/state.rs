//! The state of a run, which follows from its events and from nothing else.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::event::{Continuation, Event, Intent, Outcome, RunStart, StepStart, TaskResult, Unwind};
use crate::model::Fields;
use crate::model::fault::{Fault, Result};
use crate::model::request::TaskId;
use crate::model::work::{Effect, Output};

#[derive(Clone, Debug, Default)]
pub struct RunState {
    pub start: RunStart,
    /// In the order in which they started, so each stands after all that it waited for.
    pub steps: IndexMap<String, StepState>,
    pub locked_hosts: IndexSet<String>,
    /// Set once the run has acted under its locks, until it gives them up.
    pub holds_locks: bool,
    /// A failure that no operator has been told of yet.
    pub failure: Option<Fault>,
    pub unwinding: Option<Unwind>,
    /// Set while nobody is working on the run.
    pub outcome: Option<Outcome>,
    pub has_succeeded: bool,
    pub has_changed: bool,
    pub has_paused: bool,
    /// The `pause` steps that wait for a person.
    pub paused: IndexSet<String>,
    /// What was done, cannot be undone, and was left behind by a rollback.
    pub not_undone: Vec<String>,
    /// The undone tasks whose result has yet to be seen, in the order of their undos.
    pub unverified: IndexMap<TaskId, Unverified>,
    /// The number of each task's latest try or undo.
    pub attempts: HashMap<TaskId, u32>,
    /// The parameters that `resume` has changed.
    pub changed_params: Fields,
    /// The steps that the operator has done by hand.
    pub skipped: HashSet<String>,
    /// The steps that have failed since the run was last taken up.
    pub failed_steps: IndexSet<String>,
    /// Whether an undo, or the check of one, has failed in the latest rollback.
    pub has_failed_undo: bool,
    pub records: usize,
}

#[derive(Clone, Debug)]
pub struct Unverified {
    pub intent: Intent,
    /// Whether an earlier change to the same host was undone afterwards.
    pub host_changed_since: bool,
}

#[derive(Clone, Debug)]
pub struct StepState {
    pub start: StepStart,
    pub status: StepStatus,
    pub tasks: IndexMap<TaskId, TaskState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepStatus {
    Open,
    Finished,
    Failed,
}

#[derive(Clone, Debug, Default)]
pub struct TaskState {
    /// Set from just before a change until it has been undone.
    pub intent: Option<Intent>,
    pub attempt: u32,
    /// `None` with an intent means that the outcome is unknown.
    pub result: Option<TaskResult>,
    pub undo: Option<Undo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undo {
    Unknown { attempt: u32 },
    Failed,
}

impl TaskState {
    pub fn is_in_doubt(&self) -> bool {
        self.intent.is_some() && self.result.is_none()
    }

    pub fn is_complete(&self) -> bool {
        self.undo.is_none() && self.result.as_ref().is_some_and(|result| result.fault().is_none())
    }
}

impl StepState {
    pub fn has_failed(&self) -> bool {
        self.status == StepStatus::Failed
            || self.tasks.values().any(|task| task.result.as_ref().is_some_and(|r| r.fault().is_some()))
    }
}

/// The `use` steps that enclose `step`, innermost first. One use of many is named `parent[which]`.
pub fn enclosing(step: &str) -> impl Iterator<Item = &str> {
    step.rmatch_indices(['/', '[']).map(|(at, _)| &step[..at])
}

impl RunState {
    pub fn replay<'a>(events: impl IntoIterator<Item = &'a Event>) -> Result<Self> {
        let mut state = Self::default();
        for (index, event) in events.into_iter().enumerate() {
            state.apply(event).map_err(|fault| fault.within(format!("journal record {}", index + 1)))?;
        }
        Ok(state)
    }

    /// The one transition function. It refuses histories that the engine cannot have written.
    pub fn apply(&mut self, event: &Event) -> Result<()> {
        self.records += 1;
        match event {
            Event::RunStarted(start) => self.start = (**start).clone(),
            Event::RunContinued { command, .. } => {
                if self.outcome.is_some() {
                    self.failed_steps.clear();
                }
                if self.outcome.take().is_some() && *command == Continuation::Resume {
                    self.steps
                        .values_mut()
                        .filter(|step| step.status == StepStatus::Failed)
                        .for_each(|step| step.status = StepStatus::Open);
                }
            }
            Event::ParamsChanged { params } => self.changed_params.extend(params.clone()),
            Event::StepSkipped { step } => self.skip_step(step),
            Event::UndoSkipped { step } => self.skip_undo(step),
            Event::StepRetried { step } => self.retry_step(step),
            Event::LocksTaken { hosts, .. } => self.locked_hosts.extend(hosts.iter().cloned()),
            Event::StepStarted { step, start } => {
                self.note_going_forward();
                let state = StepState { start: start.clone(), status: StepStatus::Open, tasks: IndexMap::new() };
                if self.steps.insert(step.clone(), state).is_some() {
                    return Err(impossible(step));
                }
            }
            Event::TaskStarted { task, attempt, intent } => {
                self.note_going_forward();
                self.has_changed |= self.step(&task.step)?.start.effect.changes();
                self.attempts.insert(task.clone(), *attempt);
                let state = TaskState { intent: Some((**intent).clone()), attempt: *attempt, result: None, undo: None };
                self.step(&task.step)?.tasks.insert(task.clone(), state);
            }
            Event::TaskEnded { task, result, .. } => {
                self.unverified.shift_remove(task);
                self.step(&task.step)?.tasks.entry(task.clone()).or_default().result = Some(result.clone());
                if let TaskResult::Failed { fault, again: false, .. } = result {
                    self.failure.get_or_insert_with(|| fault.clone().within(task));
                    self.failed_steps.insert(task.step.clone());
                }
            }
            Event::TaskCancelled { task } => drop(self.step(&task.step)?.tasks.shift_remove(task)),
            Event::StepFinished { step } => self.step(step)?.status = StepStatus::Finished,
            Event::LocksReleased {} => self.holds_locks = false,
            Event::StepFailed { step, fault } => {
                self.steps.get_mut(step).into_iter().for_each(|state| state.status = StepStatus::Failed);
                self.failure.get_or_insert_with(|| fault.clone());
                self.failed_steps.insert(step.clone());
            }
            Event::Paused { step, .. } => self.has_paused |= self.paused.insert(step.clone()),
            Event::Answered { step, .. } => _ = self.paused.shift_remove(step),
            Event::UnwindStarted { scope } => {
                self.unwinding = Some(*scope);
                self.has_failed_undo = false;
            }
            Event::UndoStarted { task, attempt } => {
                self.task(task)?.undo = Some(Undo::Unknown { attempt: *attempt });
                self.attempts.insert(task.clone(), *attempt);
                self.reopen(&task.step);
            }
            Event::UndoEnded { task, result, .. } => match result.fault() {
                Some(_) => {
                    self.task(task)?.undo = Some(Undo::Failed);
                    self.has_failed_undo = true;
                }
                None => self.note_undone(task, result.output())?,
            },
            Event::UndoVerified { task, attempt, result, .. } => {
                self.attempts.insert(task.clone(), *attempt);
                self.has_failed_undo |= result.fault().is_some();
                if result.fault().is_none() {
                    self.unverified.shift_remove(task);
                }
            }
            Event::StepReset { step } => {
                self.reopen(step);
                self.paused.shift_remove(step);
                self.skipped.remove(step);
                let state = self.steps.shift_remove(step).ok_or_else(|| impossible(step))?;
                let left = state
                    .tasks
                    .iter()
                    .filter(|_| state.start.effect == Effect::Residue)
                    .filter_map(|(id, task)| Some(format!("{id}: {}", task.intent.as_ref()?.change.summary)));
                self.not_undone.extend(left);
            }
            Event::RunEnded { outcome, .. } => {
                // A rollback that was interrupted stays one. After a failed undo, the operator chooses the direction.
                let is_interrupted = *outcome == Outcome::Stopped && self.is_rolling_back() && !self.has_failed_undo;
                self.unwinding = self.unwinding.filter(|_| is_interrupted);
                self.outcome = Some(*outcome);
                self.failure = None;
                self.has_succeeded |= *outcome == Outcome::Succeeded;
            }
        }
        Ok(())
    }

    fn note_going_forward(&mut self) {
        self.holds_locks = !self.locked_hosts.is_empty();
        self.unwinding = None;
    }

    /// Whether it waits only for a person. A step beside the pause may have failed.
    pub fn is_paused(&self) -> bool {
        !self.paused.is_empty() && self.failed_steps.is_empty()
    }

    pub fn is_rolling_back(&self) -> bool {
        self.unwinding == Some(Unwind::Everything)
    }

    fn note_undone(&mut self, task: &TaskId, output: &Output) -> Result<()> {
        let intent = self.step(&task.step)?.tasks.shift_remove(task).and_then(|state| state.intent);
        self.not_undone.extend(output.outstanding.iter().cloned());
        for (other, unverified) in &mut self.unverified {
            unverified.host_changed_since |= other.host == task.host;
        }
        if let Some(intent) = intent.filter(|_| output.needs_verifying()) {
            self.unverified.insert(task.clone(), Unverified { intent, host_changed_since: false });
        }
        Ok(())
    }

    pub(super) fn reopen(&mut self, step: &str) {
        for key in std::iter::once(step).chain(enclosing(step)) {
            let Some(state) = self.steps.get_mut(key) else { continue };
            if state.status == StepStatus::Finished {
                state.status = StepStatus::Open;
            }
            // A `use` step's results follow from its inner steps.
            if key != step {
                state.tasks.clear();
            }
        }
    }

    fn step(&mut self, step: &str) -> Result<&mut StepState> {
        self.steps.get_mut(step).ok_or_else(|| impossible(step))
    }

    fn task(&mut self, task: &TaskId) -> Result<&mut TaskState> {
        self.step(&task.step)?
            .tasks
            .get_mut(task)
            .filter(|state| state.intent.is_some())
            .ok_or_else(|| impossible(&task.step))
    }

    pub fn task_state(&self, task: &TaskId) -> Option<&TaskState> {
        self.steps.get(&task.step)?.tasks.get(task)
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&TaskId, &TaskState)> {
        self.steps.values().flat_map(|step| &step.tasks)
    }

    pub fn is_finished(&self, step: &str) -> bool {
        self.steps.get(step).is_some_and(|state| state.status == StepStatus::Finished)
    }

    /// A number that no earlier try or undo of this task has used, so that a host never mistakes one for another.
    pub fn next_attempt(&self, task: &TaskId) -> u32 {
        self.attempts.get(task).map_or(1, |last| last.saturating_add(1))
    }

    /// Whether `resume` has anything to go on with.
    pub fn is_unfinished(&self) -> bool {
        match self.outcome {
            None | Some(Outcome::Stopped) => true,
            Some(Outcome::PartlyRolledBack) => !self.has_succeeded,
            Some(Outcome::Succeeded | Outcome::Refused | Outcome::RolledBack | Outcome::Abandoned) => false,
        }
    }

    /// The changes that stand, or may, oldest first.
    pub fn changes(&self) -> impl Iterator<Item = (&TaskId, &TaskState, &Intent)> {
        let changing = self.steps.values().filter(|step| step.start.effect != Effect::ReadOnly);
        changing.flat_map(|step| &step.tasks).filter_map(|(task, state)| Some((task, state, state.intent.as_ref()?)))
    }

    /// What is left for a person.
    pub fn outstanding(&self) -> IndexSet<&String> {
        self.tasks()
            .filter_map(|(_, task)| task.result.as_ref())
            .flat_map(|result| &result.output().outstanding)
            .collect()
    }
}

fn impossible(step: &str) -> Fault {
    Fault::new(format!("this event cannot follow the earlier ones of step `{step}`"))
        .hint("check the journal with `runbook audit verify`")
}
