//! Runs a runbook. Every decision is read from the state, and the state changes only through the journal.

mod guard;
mod schedule;
mod task;
mod unwind;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::frame::Frame;
use super::interrupt::Interrupt;
use super::world::{Closing, Execute};
use crate::journal::Journal;
use crate::journal::event::{Event, Outcome, Unwind};
use crate::journal::state::RunState;
use crate::model::fault::Fault;
use crate::model::request::TaskId;
use crate::model::work::Output;

/// Work cannot go on. The reason is in the state if it is a failure, else in `Runner::halt`.
struct Stop;

type Flow<T = ()> = Result<T, Stop>;

pub struct Runner<'a, W> {
    world: &'a W,
    interrupt: Interrupt,
    journal: RefCell<&'a mut dyn Journal>,
    state: RefCell<RunState>,
    /// A reason to stop where things stand, without rolling back.
    halt: RefCell<Option<Fault>>,
    /// Once set, nothing more is changed or recorded.
    journal_fault: RefCell<Option<Fault>>,
    locked: RefCell<HashSet<String>>,
    /// The finished uses of other runbooks, for their invariants.
    finished_uses: RefCell<Vec<Rc<Frame>>>,
    /// What the plan has just read. Reading it again could give commands other than those that were shown.
    seen_by_plan: RefCell<HashMap<TaskId, Output>>,
}

pub struct Ending {
    pub outcome: Outcome,
    /// Why it did not succeed.
    pub fault: Option<Fault>,
    pub state: RunState,
}

/// How a command takes up a run.
pub struct Opening {
    /// `RunStarted` or `RunContinued`.
    pub event: Event,
    pub hosts_to_lock: Vec<String>,
    pub taken_from: Option<String>,
    /// What the operator has skipped, retried or changed.
    pub decisions: Vec<Event>,
    /// Set if undoing would overwrite later work, which only the operator may allow.
    pub forbids_undoing: bool,
}

impl Opening {
    pub fn new(event: Event, hosts_to_lock: Vec<String>, taken_from: Option<String>) -> Self {
        Self { event, hosts_to_lock, taken_from, decisions: Vec::new(), forbids_undoing: false }
    }
}

impl<'a, W: Execute> Runner<'a, W> {
    pub fn new(world: &'a W, journal: &'a mut dyn Journal, state: RunState, interrupt: Interrupt) -> Self {
        let journal = RefCell::new(journal);
        let state = RefCell::new(state);
        Self {
            world,
            interrupt,
            journal,
            state,
            halt: RefCell::default(),
            journal_fault: RefCell::default(),
            locked: RefCell::default(),
            finished_uses: RefCell::default(),
            seen_by_plan: RefCell::default(),
        }
    }

    /// Goes forward from wherever the run stands. After a crash, it does what the unbroken run would have done.
    pub async fn proceed(self, opening: Opening, frame: &Rc<Frame>) -> Ending {
        let is_new = matches!(opening.event, Event::RunStarted(_));
        if let Event::RunStarted(start) = &opening.event {
            self.seen_by_plan.replace(start.plan.readings().collect());
        }
        let may_undo = !opening.forbids_undoing;
        if self.open(opening).await.is_err() {
            return self.close(if is_new { Outcome::Refused } else { Outcome::Stopped }, None).await;
        }
        let has_failed = self.state.borrow().failure.is_some();
        let unwinding = self.state.borrow().unwinding;
        let goes_forward = !has_failed && unwinding.is_none() && (is_new || self.may_still_begin(frame).await.is_ok());
        if goes_forward && self.finish_half_undone().await.is_ok() && self.runbook(frame, Vec::new()).await.is_ok() {
            return self.close(Outcome::Succeeded, None).await;
        }
        let failure = self.state.borrow().failure.clone();
        let scope = unwinding.or_else(|| self.rollback_after_failure());
        let untouched = !self.state.borrow().has_changed && self.state.borrow().paused.is_empty();
        let outcome = match scope.filter(|_| may_undo && self.halt.borrow().is_none()) {
            _ if untouched => Outcome::Refused,
            Some(scope) => self.unwind_to_end(scope).await,
            None => Outcome::Stopped,
        };
        self.close(outcome, failure).await
    }

    /// What the run undoes by itself, if it has failed.
    fn rollback_after_failure(&self) -> Option<Unwind> {
        let state = self.state.borrow();
        if state.failure.is_none() || !state.start.roll_back_on_failure {
            return None;
        }
        Some(if state.point_of_no_return().is_some() { Unwind::FailedSteps } else { Unwind::Everything })
    }

    pub async fn roll_back(self, opening: Opening) -> Ending {
        let outcome = if self.open(opening).await.is_ok() {
            self.unwind_to_end(Unwind::Everything).await
        } else {
            Outcome::Stopped
        };
        self.close(outcome, None).await
    }

    /// Ends the run as it stands. It needs no host to answer.
    pub async fn abandon(self, event: Event) -> Ending {
        let outcome = if self.record(event).is_ok() { Outcome::Abandoned } else { Outcome::Stopped };
        self.close(outcome, None).await
    }

    async fn open(&self, opening: Opening) -> Flow {
        self.record(opening.event)?;
        self.lock(opening.hosts_to_lock, opening.taken_from).await?;
        opening.decisions.into_iter().try_for_each(|decision| self.record(decision))
    }

    /// Until its first change, a run has nothing to go by but its preconditions, and those may be days old.
    async fn may_still_begin(&self, frame: &Frame) -> Flow {
        if self.state.borrow().has_changed || self.state.borrow().has_paused {
            return Ok(());
        }
        let (_, faults) =
            self.interruptible(super::observe::check_all(self.world, frame, &frame.runbook.preconditions)).await?;
        Fault::all(faults).map_err(|fault| self.halt(fault))
    }

    async fn unwind_to_end(&self, scope: Unwind) -> Outcome {
        match (self.unwind(scope).await, scope) {
            (Ok(()), Unwind::Everything) if self.state.borrow().point_of_no_return().is_some() => {
                Outcome::PartlyRolledBack
            }
            (Ok(()), Unwind::Everything) => Outcome::RolledBack,
            _ => Outcome::Stopped,
        }
    }

    async fn close(self, outcome: Outcome, failure: Option<Fault>) -> Ending {
        let hosts: Vec<String> = self.state.borrow().locked_hosts.iter().cloned().collect();
        // A run that has changed nothing must not keep others out, even if it cannot say so in its journal.
        if outcome != Outcome::Stopped
            && !hosts.is_empty()
            && (self.record(Event::LocksReleased {}).is_ok() || outcome == Outcome::Refused)
        {
            let closing = Closing::new(&self.state.borrow(), outcome);
            self.world.unlock(&hosts, closing).await;
        }
        let fault = Fault::all(failure.into_iter().chain(self.halt.take())).err();
        let recorded = self.record(Event::RunEnded { outcome, fault: fault.clone() });
        let outcome = if recorded.is_ok() || outcome == Outcome::Refused { outcome } else { Outcome::Stopped };
        Ending {
            outcome,
            fault: Fault::all(fault.into_iter().chain(self.journal_fault.take())).err(),
            state: self.state.take(),
        }
    }

    fn record(&self, event: Event) -> Flow {
        self.append(&event)?;
        if event.must_be_durable() { self.write(|journal| journal.sync()) } else { Ok(()) }
    }

    /// Records the intent of a change.
    /// The tasks that are ready beside this one append theirs first, and all share one sync.
    async fn announce(&self, event: Event) -> Flow {
        self.append(&event)?;
        tokio::task::yield_now().await;
        self.write(|journal| journal.sync())
    }

    fn append(&self, event: &Event) -> Flow {
        self.write(|journal| journal.append(event).and_then(|()| self.state.borrow_mut().apply(event)))
    }

    fn write(&self, work: impl FnOnce(&mut dyn Journal) -> Result<(), Fault>) -> Flow {
        if self.journal_fault.borrow().is_some() {
            return Err(Stop);
        }
        work(*self.journal.borrow_mut()).map_err(|fault| {
            self.journal_fault.replace(Some(fault));
            Stop
        })
    }

    fn halt(&self, fault: Fault) -> Stop {
        self.halt.borrow_mut().get_or_insert(fault);
        Stop
    }

    fn interrupted(&self) -> Stop {
        self.halt(Fault::new("interrupted; stopped at a safe point"))
    }

    /// A safe point for a rollback.
    fn may_act(&self) -> Flow {
        if self.interrupt.is_raised() {
            return Err(self.interrupted());
        }
        if self.halt.borrow().is_some() || self.journal_fault.borrow().is_some() { Err(Stop) } else { Ok(()) }
    }

    /// A safe point on the way forward: after a failure nothing new starts.
    fn may_start(&self) -> Flow {
        self.may_act()?;
        if self.state.borrow().failure.is_some() { Err(Stop) } else { Ok(()) }
    }

    /// Runs work that changes nothing, and that an interrupt may therefore cut short.
    async fn interruptible<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        self.interrupt.unless_raised(work).await.ok_or_else(|| self.interrupted())
    }
}
