//! Rolling back. It reads the journal alone: no template is rendered and no invariant is asked.

use std::time::Instant;

use futures::future::join_all;

use super::task::{millis_since, unknown_outcome};
use super::{Flow, Runner};
use crate::actions::host::command;
use crate::engine::world::{Execute, Settlement};
use crate::journal::event::{Event, TaskResult, Unwind};
use crate::journal::state::{TaskState, Undo};
use crate::model::fault::{Fault, FaultKind};
use crate::model::request::TaskId;
use crate::model::work::Output;

impl<W: Execute> Runner<'_, W> {
    fn tasks_where(&self, test: fn(&TaskState) -> bool) -> Vec<(TaskId, TaskState)> {
        self.state
            .borrow()
            .tasks()
            .filter(|(_, state)| test(state))
            .map(|(task, state)| (task.clone(), state.clone()))
            .collect()
    }

    pub(super) async fn unwind(&self, scope: Unwind) -> Flow {
        self.record(Event::UnwindStarted { scope })?;
        // Nothing is undone beside a command that may still be running.
        let in_doubt = if scope == Unwind::Everything { self.tasks_where(TaskState::is_in_doubt) } else { Vec::new() };
        join_all(in_doubt.iter().map(|(task, state)| self.settle(task, state))).await.into_iter().collect::<Flow>()?;
        let order = self.state.borrow().undo_order(scope);
        for step in order {
            for batch in &step.batches {
                let one_host = async |tasks: &Vec<TaskId>| {
                    for task in tasks {
                        self.undo(task).await?;
                    }
                    Ok(())
                };
                self.world.side_by_side(batch.iter().map(one_host)).await.into_iter().collect::<Flow>()?;
            }
            if step.resets {
                self.record(Event::StepReset { step: step.step })?;
            }
        }
        self.verify_undos().await
    }

    /// Comes after all undos, since a service may start only once its old settings are back.
    /// One task at a time, as a task may restart a service. One that fails does not keep the others from running again.
    async fn verify_undos(&self) -> Flow {
        let unverified = self.state.borrow().unverified.clone();
        let mut faults = Vec::new();
        for (task, undone) in unverified {
            self.may_act()?;
            self.hold_locks(&task).await?;
            let started = Some(Instant::now());
            let attempt = self.state.borrow().next_attempt(&task);
            let result = match self.interruptible(self.world.verify_undo(&task, attempt, &undone)).await? {
                Ok(output) => TaskResult::Done { changed: false, output },
                Err(fault) => {
                    let is_lost = fault.kind == FaultKind::LinkLost;
                    faults.push(fault.clone().within(format!("{task} is undone, but the check after the undo failed")));
                    if is_lost {
                        break;
                    }
                    TaskResult::Failed { fault, output: Output::default(), again: false }
                }
            };
            self.record(Event::UndoVerified { task, attempt, result, millis: millis_since(started) })?;
        }
        Fault::all(faults).map_err(|fault| self.halt(fault))
    }

    /// Before going forward again, an undo that was begun is brought to its end.
    pub(super) async fn finish_half_undone(&self) -> Flow {
        for (task, _) in self.tasks_where(|state| state.undo.is_some()).iter().rev() {
            self.undo(task).await?;
        }
        Ok(())
    }

    /// Forgets an announced command that never started, so that it meets the invariants like any other.
    pub(super) async fn cancel_if_unstarted(&self, task: &TaskId) -> Flow {
        let state =
            self.state.borrow().task_state(task).filter(|state| state.is_in_doubt()).cloned().unwrap_or_default();
        let Some(intent) = state.intent.filter(|intent| intent.request.action == crate::spec::RUN) else {
            return Ok(());
        };
        self.world.say(task, "checking whether the command was started");
        match self.interruptible(self.world.settle(task, state.attempt, &intent)).await? {
            Ok(Settlement::NeverStarted) => self.record(Event::TaskCancelled { task: task.clone() }),
            Err(fault) if fault.kind == FaultKind::LinkLost => Err(self.halt(unknown_outcome(fault, task))),
            _ => Ok(()),
        }
    }

    async fn settle(&self, task: &TaskId, state: &TaskState) -> Flow {
        let Some(intent) = &state.intent else { return Ok(()) };
        self.world.say(task, "waiting for the earlier attempt to finish");
        let settled = self.interruptible(self.world.settle(task, state.attempt, intent)).await?;
        let (fault, output) = match settled.map_err(|fault| self.halt(unknown_outcome(fault, task)))? {
            Settlement::NeverStarted => return self.record(Event::TaskCancelled { task: task.clone() }),
            Settlement::Ended(mut output) => {
                intent.request.guard(&mut output);
                (command::failure(&output), output)
            }
            Settlement::Stopped => (Some(Fault::new("it was interrupted")), Output::default()),
        };
        let result = match fault {
            Some(fault) => TaskResult::Failed { fault, output, again: true },
            None => TaskResult::Done { changed: true, output },
        };
        self.end(task, None, result, None)
    }

    pub(super) async fn undo(&self, task: &TaskId) -> Flow {
        self.may_act()?;
        let current = || self.state.borrow().task_state(task).cloned().unwrap_or_default();
        if current().is_in_doubt() {
            self.settle(task, &current()).await?;
        }
        let TaskState { intent: Some(intent), undo, .. } = current() else { return Ok(()) };
        let started = Some(Instant::now());
        self.hold_locks(task).await?;
        let attempt = match undo {
            Some(Undo::Unknown { attempt }) => attempt,
            _ => self.state.borrow().next_attempt(task),
        };
        self.announce(Event::UndoStarted { task: task.clone(), attempt }).await?;
        let (fault, output) = match self.world.undo(task, attempt, &intent).await {
            Ok(mut output) => {
                intent.undo.iter().chain([&intent.request]).for_each(|request| request.guard(&mut output));
                (command::failure(&output), output)
            }
            Err(fault) if fault.kind != FaultKind::Failed => {
                return Err(self.halt(fault.within(format!("the undo of {task}"))));
            }
            Err(fault) => (Some(fault), Output::default()),
        };
        let result = match fault.clone() {
            Some(fault) => TaskResult::Failed { fault, output, again: false },
            None => TaskResult::Done { changed: true, output },
        };
        self.record(Event::UndoEnded { task: task.clone(), result, millis: millis_since(started) })?;
        match fault {
            Some(fault) => Err(self.halt(fault.within(format!("the undo of {task} failed")))),
            None => Ok(()),
        }
    }
}
