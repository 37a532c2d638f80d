//! Runs steps as they become ready, and their hosts in batches.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use super::{Flow, Runner, Stop};
use crate::engine::frame::{Frame, Slot};
use crate::engine::world::Execute;
use crate::engine::{effect_of, observe, resolve};
use crate::journal::event::{Event, StepStart, TaskResult};
use crate::journal::next::DONE_BY_HAND;
use crate::journal::state::TaskState;
use crate::model::fault::Fault;
use crate::model::plan::WHEN_IS_FALSE;
use crate::model::traced::Traced;
use crate::model::work::Output;
use crate::model::yaml::Node;
use crate::spec::{Body, Runbook, Step};

/// Where a step stands in the whole run.
#[derive(Clone, Default)]
struct Ancestry<'s> {
    /// The steps that it waited for.
    after: Vec<String>,
    /// The `use` steps around it, outermost first, and then itself.
    steps: Vec<&'s Step>,
}

impl<W: Execute> Runner<'_, W> {
    pub(super) async fn runbook(&self, frame: &Rc<Frame>, after: Vec<String>) -> Flow {
        self.steps(frame, &Ancestry { after, steps: Vec::new() }).await
    }

    async fn steps(&self, frame: &Rc<Frame>, outer: &Ancestry<'_>) -> Flow {
        let runbook = &frame.runbook;
        let mut frontier = runbook.graph.frontier();
        let mut running = FuturesUnordered::new();
        let mut flow = Ok(());
        loop {
            while let Some(position) = frontier.take_ready() {
                let step = &runbook.steps[position];
                let after = frame.waits_for(position, &outer.after);
                let ancestry = Ancestry { after, steps: [&outer.steps[..], &[step]].concat() };
                running.push(Box::pin(async move { (position, self.step(frame, step, ancestry).await) }));
            }
            match running.next().await {
                Some((position, Ok(()))) => frontier.finish(position),
                Some((_, Err(Stop))) => flow = Err(Stop),
                None => return flow,
            }
        }
    }

    async fn step(&self, frame: &Rc<Frame>, step: &Step, ancestry: Ancestry<'_>) -> Flow {
        let key = frame.key(step);
        if !self.state.borrow().steps.contains_key(&key) {
            self.may_start()?;
            let resolve::Targets { hosts, items, serial } = match frame.targets(step) {
                Err(_) if self.is_skipped(&key) => resolve::Targets::default(),
                targets => targets.map_err(|fault| self.fail_step(&key, fault))?,
            };
            let secret = items.as_ref().filter(|items| items.iter().any(Traced::is_secret));
            let start = StepStart {
                name: frame.title(step),
                effect: effect_of(step),
                after: ancestry.after.clone(),
                hosts,
                masked_items: secret.map(|items| items.iter().map(|item| item.shown().clone()).collect()),
                items: items.map(|items| items.into_iter().map(|item| item.value).collect()),
                serial,
            };
            self.record(Event::StepStarted { step: key.clone(), start })?;
        }
        let start = self.state.borrow().steps[&key].start.clone();
        let slots = resolve::slots(&key, start.hosts.as_deref(), start.traced_items().as_deref());
        if !self.state.borrow().is_finished(&key) {
            let mut ancestry = ancestry;
            for batch in slots.chunks(start.serial.unwrap_or(usize::MAX).max(1)) {
                let used = self.batch(frame, step, batch, &ancestry).await?;
                if !used.is_empty() {
                    ancestry.after = used;
                }
            }
            self.record(Event::StepFinished { step: key })?;
        }
        self.adopt_invariants(frame, step, &slots);
        let state = self.state.borrow();
        frame.publish(
            step,
            slots.iter().flatten().filter_map(|slot| Some((&slot.id, state.task_state(&slot.id)?.result.as_ref()?))),
        );
        Ok(())
    }

    /// A used runbook's invariants go on holding for the rest of the run.
    fn adopt_invariants(&self, frame: &Rc<Frame>, step: &Step, slots: &[Vec<Slot>]) {
        let Body::Use { runbook, with } = &step.body else { return };
        for slot in
            slots.iter().flatten().filter(|slot| !runbook.invariants.is_empty() && self.has_begun(slot, runbook))
        {
            let Ok(params) = frame.arguments(runbook, with.as_ref(), slot) else { continue };
            let mut finished_uses = self.finished_uses.borrow_mut();
            if !finished_uses.iter().any(|known| Arc::ptr_eq(&known.runbook, runbook) && known.params == params) {
                finished_uses.push(frame.child(slot, runbook.clone(), params));
            }
        }
    }

    fn is_skipped(&self, step: &str) -> bool {
        self.state.borrow().skipped.contains(step)
    }

    fn fail_step(&self, step: &str, fault: Fault) -> Stop {
        let _ = self.record(Event::StepFailed { step: step.to_owned(), fault: fault.within(step) });
        Stop
    }

    /// Gives the uses of another runbook that it has made, which the next batch then comes after.
    async fn batch(
        &self,
        frame: &Rc<Frame>,
        step: &Step,
        batch: &[Vec<Slot>],
        ancestry: &Ancestry<'_>,
    ) -> Flow<Vec<String>> {
        let is = |slot: &Slot, test: fn(&TaskState) -> bool| self.state.borrow().task_state(&slot.id).is_some_and(test);
        join_all(batch.iter().flatten().map(|slot| self.cancel_if_unstarted(&slot.id)))
            .await
            .into_iter()
            .collect::<Flow>()?;
        let would_start = |slot: &Slot| {
            !is(slot, TaskState::is_complete)
                && !is(slot, TaskState::is_in_doubt)
                && !self.is_skipped(&slot.id.step)
                && frame.applies(step, slot) == Ok(true)
        };
        if effect_of(step).changes() && batch.iter().flatten().any(would_start) {
            self.may_start()?;
            self.hold_invariants(frame, &ancestry.steps).await?;
        }
        let used = RefCell::new(Vec::new());
        let one_host = async |slots: &Vec<Slot>| {
            let mut ancestry = ancestry.clone();
            for slot in slots {
                if !is(slot, TaskState::is_complete) {
                    self.slot(frame, step, slot, &ancestry).await?;
                }
                if matches!(&step.body, Body::Use { runbook, .. } if self.has_begun(slot, runbook)) {
                    ancestry.after = vec![slot.use_name()];
                    used.borrow_mut().push(slot.use_name());
                }
            }
            Ok(())
        };
        self.world.side_by_side(batch.iter().map(one_host)).await.into_iter().collect::<Flow>().map(|()| used.take())
    }

    async fn slot(&self, frame: &Rc<Frame>, step: &Step, slot: &Slot, ancestry: &Ancestry<'_>) -> Flow {
        self.may_start()?;
        if self.is_skipped(&slot.id.step) {
            return self.end(&slot.id, None, observe::skipped(DONE_BY_HAND), None);
        }
        match frame.applies(step, slot) {
            Ok(true) => {}
            Ok(false) => return self.end(&slot.id, None, observe::skipped(WHEN_IS_FALSE), None),
            Err(fault) => return self.end(&slot.id, None, observe::failed(fault), None),
        }
        let result = match &step.body {
            Body::Work(work) => return self.task(frame, step, work, slot).await,
            Body::Pause { message } => self.pause(frame, message, slot).await?,
            Body::Use { runbook, with } => Box::pin(self.using(frame, runbook, with.as_ref(), slot, ancestry)).await?,
        };
        self.end(&slot.id, None, result, None)
    }

    fn has_begun(&self, slot: &Slot, runbook: &Runbook) -> bool {
        runbook
            .steps
            .iter()
            .any(|step| self.state.borrow().steps.contains_key(&format!("{}/{}", slot.use_name(), step.id)))
    }

    async fn using(
        &self,
        frame: &Rc<Frame>,
        runbook: &Arc<Runbook>,
        with: Option<&Node>,
        slot: &Slot,
        ancestry: &Ancestry<'_>,
    ) -> Flow<TaskResult> {
        let child = match frame.arguments(runbook, with, slot) {
            Ok(params) => frame.child(slot, runbook.clone(), params),
            Err(fault) => return Ok(observe::failed(fault)),
        };
        if !self.has_begun(slot, runbook) {
            if self.interruptible(observe::already_done(self.world, &child)).await?.is_some() {
                return Ok(observe::skipped(observe::ALREADY_DONE));
            }
            if let Err(fault) =
                Fault::all(self.interruptible(observe::check_all(self.world, &child, &runbook.preconditions)).await?.1)
            {
                return Ok(observe::failed(fault));
            }
        }
        self.steps(&child, ancestry).await?;
        let inside = format!("{}/", slot.use_name());
        let changed = self.state.borrow().changes().any(|(task, ..)| task.step.starts_with(&inside));
        Ok(child.outputs().map_or_else(observe::failed, |output| TaskResult::Done { changed, output }))
    }

    /// Resuming a run that stopped at a pause is the answer to that pause.
    async fn pause(&self, frame: &Frame, message: &Node, slot: &Slot) -> Flow<TaskResult> {
        let (step, message) = match resolve::text(message, &frame.scope(slot)) {
            Ok(message) => (slot.use_name(), message),
            Err(fault) => return Ok(observe::failed(fault)),
        };
        let was_waiting = self.state.borrow().paused.contains(&step);
        if !was_waiting {
            self.record(Event::Paused { step: step.clone(), message: message.clone() })?;
            if !self.interruptible(self.world.ask_to_continue(&message)).await? {
                return Err(self.halt(Fault::new(format!("paused at {}: {message}", slot.id))));
            }
        }
        self.record(Event::Answered { step, answer: if was_waiting { "resumed" } else { "yes" }.to_owned() })?;
        Ok(TaskResult::Done { changed: false, output: Output::new("the operator chose to continue") })
    }
}
