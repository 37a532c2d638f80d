//! What an operator can do with a run that has stopped, and what each choice does to its state.

use indexmap::IndexSet;

use super::event::{TaskResult, Unwind};
use super::state::{RunState, StepStatus, TaskState, enclosing};
use super::undo_order::is_final;
use crate::model::fault::{Fault, Result};
use crate::model::request::TaskId;
use crate::model::work::{Effect, Output};
use crate::spec::RUN;

pub const DONE_BY_HAND: &str = "the operator has done it by hand";

/// A command that leads on. The names are steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextCommand {
    Resume { retry: Vec<String> },
    ResumeSkipping(Vec<String>),
    Rollback,
    RollbackSkipping(Vec<String>),
    Abandon,
}

/// Whether `key` is this step, or stands in a runbook that it uses.
fn is_within(key: &str, step: &str) -> bool {
    key == step || enclosing(key).any(|outer| outer == step)
}

/// `reboot[cp1]/drain` is `reboot/drain`.
fn without_hosts(key: &str) -> String {
    key.split(['[', ']']).step_by(2).collect()
}

fn interrupted() -> TaskResult {
    TaskResult::Failed { fault: Fault::new("it was interrupted"), output: Output::default(), again: true }
}

impl RunState {
    fn steps_where(&self, test: impl Fn(&TaskId, &TaskState) -> bool) -> IndexSet<String> {
        self.tasks().filter(|(task, state)| test(task, state)).map(|(task, _)| task.step.clone()).collect()
    }

    /// The irreversible commands that have failed. One may be half done, so only the operator may run it again.
    pub fn steps_to_retry(&self) -> Vec<String> {
        let steps = self.steps_where(|task, state| {
            self.steps[&task.step].start.effect == Effect::Irreversible
                && state.intent.as_ref().is_some_and(|intent| intent.request.action == RUN)
                && state.result.as_ref().is_some_and(|result| result.fault().is_some())
        });
        steps.into_iter().collect()
    }

    /// The steps that a rollback has not got past.
    fn blocked_undos(&self) -> IndexSet<String> {
        let blocked = self.steps_where(|_, state| state.undo.is_some() || state.is_in_doubt());
        let is_all_undone = || self.undo_order(Unwind::Everything).iter().all(|step| step.batches.is_empty());
        if blocked.is_empty() && (self.has_failed_undo || is_all_undone()) {
            self.unverified.keys().map(|task| task.step.clone()).collect()
        } else {
            blocked
        }
    }

    /// The steps that a resume has not got past.
    fn blocked_steps(&self) -> IndexSet<String> {
        let is_blocked = |state: &TaskState| state.undo.is_some() || state.intent.is_some() && !state.is_complete();
        let failed = self.failed_steps.iter().filter(|step| !self.is_finished(step)).cloned();
        failed.chain(self.steps_where(|_, state| is_blocked(state))).collect()
    }

    pub fn next_commands(&self) -> Vec<NextCommand> {
        let some = |steps: IndexSet<String>| Some(Vec::from_iter(steps)).filter(|steps| !steps.is_empty());
        let forward = [
            Some(NextCommand::Resume { retry: self.steps_to_retry() }),
            some(self.blocked_steps()).map(NextCommand::ResumeSkipping),
        ];
        let backward = [Some(NextCommand::Rollback), some(self.blocked_undos()).map(NextCommand::RollbackSkipping)];
        let forward = forward.into_iter().filter(|_| !self.is_rolling_back());
        forward.chain(backward).flatten().chain([NextCommand::Abandon]).collect()
    }

    /// The step that `resume --skip` or `--retry` names.
    pub fn unfinished_step(&self, name: &str) -> Result<String> {
        let planned = self.start.plan.steps.iter().map(|step| &step.id);
        // The plan has a used runbook's steps without their host, if that was not known yet.
        let is_real = |id: &&String| self.steps.contains_key(*id) || !id.contains('/') || id.contains('[');
        let others = self.steps.keys().chain(planned.filter(is_real)).filter(|step| !self.is_finished(step));
        choose("unfinished step", name, self.blocked_steps(), others.cloned().collect())
    }

    /// The step that `rollback --skip` names.
    pub fn step_to_undo(&self, name: &str) -> Result<String> {
        let undone = self.undo_order(Unwind::Everything).into_iter().filter(|step| !step.batches.is_empty());
        let others = undone.map(|step| step.step).chain(self.unverified.keys().map(|task| task.step.clone()));
        choose("step to undo", name, self.blocked_undos(), others.collect())
    }

    fn tasks_within(&mut self, step: &str) -> impl Iterator<Item = &mut TaskState> {
        let steps = self.steps.iter_mut().filter(move |(key, _)| is_within(key, step));
        steps.flat_map(|(_, state)| state.tasks.values_mut())
    }

    /// A task keeps its intent, so that a later rollback undoes what the operator has finished.
    pub(super) fn skip_step(&mut self, step: &str) {
        for task in self.tasks_within(step).filter(|task| !task.is_complete()) {
            task.result = Some(TaskResult::Skipped { output: Output::new(DONE_BY_HAND) });
            task.undo = None;
        }
        self.skipped.insert(step.to_owned());
        self.paused.retain(|pause| !is_within(pause, step));
        self.clear_failure(step);
    }

    pub(super) fn retry_step(&mut self, step: &str) {
        self.tasks_within(step).filter(|task| task.is_in_doubt()).for_each(|task| task.result = Some(interrupted()));
        self.clear_failure(step);
    }

    /// The operator has seen the failure, even if a crash kept the run from reporting it.
    fn clear_failure(&mut self, step: &str) {
        for (_, state) in
            self.steps.iter_mut().filter(|(key, it)| is_within(key, step) && it.status == StepStatus::Failed)
        {
            state.status = StepStatus::Open;
        }
        self.failure = None;
        self.unwinding = self.unwinding.filter(|scope| *scope == Unwind::Everything);
    }

    pub(super) fn skip_undo(&mut self, step: &str) {
        let order = self.undo_order(Unwind::Everything).into_iter().filter(|undo| undo.step == step);
        let undone: IndexSet<TaskId> = order.flat_map(|undo| undo.batches).flatten().flatten().collect();
        if let Some(state) = self.steps.get_mut(step) {
            let effect = state.start.effect;
            state.tasks.retain(|task, it| !undone.contains(task) && (it.undo.is_none() || is_final(effect, it)));
            state
                .tasks
                .values_mut()
                .filter(|task| task.is_in_doubt())
                .for_each(|task| task.result = Some(interrupted()));
        }
        self.unverified.retain(|task, _| task.step != step);
        self.reopen(step);
    }
}

/// A step that is in the way may go by a short name, if that fits only one.
fn choose(what: &str, name: &str, blocked: IndexSet<String>, others: IndexSet<String>) -> Result<String> {
    if blocked.contains(name) || others.contains(name) {
        return Ok(name.to_owned());
    }
    let fits = |key: &&String| without_hosts(key) == name || key.rsplit('/').next() == Some(name);
    match blocked.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        _ => Err(Fault::unknown(what, name, blocked.union(&others))),
    }
}
