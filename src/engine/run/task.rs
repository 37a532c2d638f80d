//! One host's share of a step: inspect, record the intent, change, record the result.

use std::time::Instant;

use super::{Flow, Runner, Stop};
use crate::engine::effect_of;
use crate::engine::frame::{Frame, Slot};
use crate::engine::observe::{self, Tries};
use crate::engine::world::Execute;
use crate::journal::event::{Event, Intent, TaskResult};
use crate::model::fault::{Fault, FaultKind};
use crate::model::request::{Request, TaskId};
use crate::model::work::{Effect, Finding};
use crate::spec::{Step, Work};

pub(super) fn millis_since(started: Option<Instant>) -> u64 {
    started.map_or(0, |started| u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX))
}

impl<W: Execute> Runner<'_, W> {
    /// Records a task's result. A lost link is no result: the run halts, and the task stays as it stood.
    pub(super) fn end(
        &self,
        task: &TaskId,
        request: Option<&Request>,
        result: TaskResult,
        started: Option<Instant>,
    ) -> Flow {
        if let Some(fault) = result.fault().filter(|fault| fault.kind == FaultKind::LinkLost) {
            return Err(self.halt(fault.clone().within(task)));
        }
        let has_failed = matches!(result, TaskResult::Failed { again: false, .. });
        self.record(Event::TaskEnded {
            task: task.clone(),
            request: request.cloned(),
            result,
            millis: millis_since(started),
        })?;
        if has_failed { Err(Stop) } else { Ok(()) }
    }

    pub(super) async fn task(&self, frame: &Frame, step: &Step, work: &Work, slot: &Slot) -> Flow {
        let task = &slot.id;
        let started = Some(Instant::now());
        let prepared = frame
            .requests(work, slot)
            .and_then(|(request, undo)| Ok((Tries::new(frame, step, work, slot, &request)?, request, undo)));
        let (mut tries, request, undo) = match prepared {
            Ok(prepared) => prepared,
            Err(fault) => return self.end(task, None, observe::failed(fault), started),
        };
        if effect_of(step) == Effect::ReadOnly {
            let seen = self.seen_by_plan.borrow_mut().remove(task);
            let result = match seen {
                Some(output) => TaskResult::Done { changed: false, output },
                None => self.interruptible(observe::read(self.world, frame, step, work, slot, &request)).await?,
            };
            if let Some(fault) = result.fault().filter(|_| work.stops_on_failure) {
                return Err(self.halt(fault.clone().within(task)));
            }
            return self.end(task, Some(&request), result, started);
        }
        if let Err(fault) = self.interruptible(self.world.reach(task, &request)).await? {
            let in_doubt = self.state.borrow().task_state(task).is_some_and(|state| state.is_in_doubt());
            return match observe::on_unreachable(frame, step, slot, fault) {
                TaskResult::Failed { fault, .. } if in_doubt => Err(self.halt(unknown_outcome(fault, task))),
                TaskResult::Skipped { output } if in_doubt => {
                    let output = output.leaving([format!("Check {task}: it was started, and its result is unknown")]);
                    self.end(task, None, TaskResult::Skipped { output }, started)
                }
                result => self.end(task, Some(&request), result, started),
            };
        }
        loop {
            let started = Some(Instant::now());
            let (result, shown) = self.try_change(task, effect_of(step), &request, undo.as_ref(), &mut tries).await?;
            self.end(task, shown.then_some(&request), result.clone(), started)?;
            if !self.interruptible(tries.wait_to_repeat(self.world, &result)).await? {
                return Ok(());
            }
            self.may_start()?;
        }
    }

    /// One try. Also says whether the request has yet to be journalled.
    async fn try_change(
        &self,
        task: &TaskId,
        effect: Effect,
        request: &Request,
        undo: Option<&Request>,
        tries: &mut Tries<'_>,
    ) -> Flow<(TaskResult, bool)> {
        let mut earlier = self.state.borrow().task_state(task).cloned().unwrap_or_default();
        if let Some(tried) = earlier.intent.as_ref().filter(|_| !earlier.is_in_doubt()) {
            // `resume -e` may have changed it.
            let is_other = !tried.request.does_the_same_as(request);
            // Such a change cannot be made over the remains of a failed try.
            if effect == Effect::Commits || effect == Effect::Reversible && is_other {
                self.undo(task).await?;
            }
            if effect == Effect::Commits || is_other {
                earlier = Default::default();
            }
        }
        let in_doubt = earlier.is_in_doubt();
        // A repeat keeps the first memo: only that knows how things were before the run touched them.
        let intent = match earlier.intent {
            Some(intent) if in_doubt => intent,
            Some(intent) => Intent { request: request.clone(), undo: undo.cloned(), ..intent },
            None => match self.interruptible(self.world.inspect(task, request)).await? {
                Ok(Finding::Needed(change, memo)) => {
                    Intent { request: request.clone(), change, memo, undo: undo.cloned() }
                }
                Ok(Finding::Settled(output)) => return Ok((tries.evaluate(Ok(output), false), true)),
                Err(fault) => return Ok((tries.evaluate(Err(fault), false), true)),
            },
        };
        self.hold_locks(task).await?;
        let attempt = if in_doubt { earlier.attempt } else { self.state.borrow().next_attempt(task) };
        if !in_doubt {
            self.may_start()?;
            self.announce(Event::TaskStarted { task: task.clone(), attempt, intent: Box::new(intent.clone()) }).await?;
        }
        Ok((tries.evaluate(self.world.apply(task, attempt, &intent).await, effect.changes()), false))
    }
}

pub(super) fn unknown_outcome(fault: Fault, task: &TaskId) -> Fault {
    fault.within(format!("the result of {task} is unknown"))
}
