//! What must hold before a change: the locks and the invariants.

use std::time::{Duration, Instant};

use futures::future::join_all;

use super::{Flow, Runner};
use crate::engine::frame::{Frame, Slot};
use crate::engine::world::Execute;
use crate::engine::{check, observe};
use crate::journal::event::Event;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind};
use crate::model::request::TaskId;
use crate::model::yaml::Node;
use crate::spec::Step;

const INVARIANT_WAIT: HumanDuration = HumanDuration::seconds(30);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const ANSWERS_EXPIRE_AFTER: Duration = Duration::from_millis(1500);

impl<W: Execute> Runner<'_, W> {
    /// The hosts are journalled first, so that a later command knows where to unlock.
    pub(super) async fn lock(&self, mut hosts: Vec<String>, taken_from: Option<String>) -> Flow {
        hosts.retain(|host| !self.locked.borrow().contains(host));
        if hosts.is_empty() {
            return Ok(());
        }
        self.record(Event::LocksTaken { hosts: hosts.clone(), taken_from })?;
        self.world.lock(&hosts).await.map_err(|fault| self.halt(fault))?;
        self.locked.borrow_mut().extend(hosts);
        Ok(())
    }

    pub(super) async fn hold_locks(&self, task: &TaskId) -> Flow {
        // No lock ever blocks a backup.
        let is_contained = self.state.borrow().steps.get(&task.step).is_some_and(|step| !step.start.effect.changes());
        if is_contained && self.locked.borrow().is_empty() {
            return Ok(());
        }
        self.world.confirm_locks(task.host.as_deref()).await.map_err(|fault| self.halt(fault))?;
        self.lock(task.host.iter().cloned().collect(), None).await
    }

    /// Waits for the invariants of this runbook, of those that use it and of those that were used.
    /// `steps` leads from the outermost `use` to the step itself.
    pub(super) async fn hold_invariants(&self, frame: &Frame, steps: &[&Step]) -> Flow {
        let finished_uses = self.finished_uses.borrow().clone();
        let enclosing = std::iter::successors(Some(frame), |frame| frame.parent.as_deref()).map(|frame| (frame, false));
        let mut due = Vec::new();
        for (frame, has_ended) in enclosing.chain(finished_uses.iter().map(|frame| (&**frame, true))) {
            for invariant in &frame.runbook.invariants {
                // The results of a use that has ended are no longer at hand.
                let can_be_checked = !(has_ended && check::reads(&frame.runbook, invariant, "steps"));
                let has_begun = invariant
                    .after
                    .as_ref()
                    .and_then(Node::text)
                    .is_none_or(|id| self.state.borrow().is_finished(&frame.key_of(id)));
                if can_be_checked && has_begun && !steps.iter().any(|step| step.suspends(invariant)) {
                    due.push((frame, invariant));
                }
            }
        }
        self.interruptible(self.await_invariants(&due)).await?.map_err(|fault| self.halt(fault))
    }

    /// They are checked side by side. If one had to be waited for, the others' answers are old, so all are checked again.
    async fn await_invariants(&self, due: &[(&Frame, &Step)]) -> Result<(), Fault> {
        let started = Instant::now();
        let verdicts = join_all(due.iter().map(|(frame, invariant)| self.await_invariant(frame, invariant))).await;
        verdicts.into_iter().collect::<Result<(), Fault>>()?;
        if due.len() > 1 && started.elapsed() > ANSWERS_EXPIRE_AFTER {
            for (frame, invariant) in due {
                self.await_invariant(frame, invariant).await?;
            }
        }
        Ok(())
    }

    async fn await_invariant(&self, frame: &Frame, invariant: &Step) -> Result<(), Fault> {
        let own_limit = invariant.work().and_then(|work| frame.request(&work.call, &Slot::default()).ok()?.timeout);
        let limit = own_limit.unwrap_or(INVARIANT_WAIT);
        let started = Instant::now();
        let name = frame.title(invariant);
        loop {
            match observe::check(self.world, frame, invariant).await {
                Ok(_) => return Ok(()),
                Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
                Err(fault) if started.elapsed() >= limit.0 => {
                    return Err(fault.within(format!("the invariant `{name}` is still failing after {limit}")));
                }
                Err(fault) => self.world.say(
                    &TaskId { step: name.clone(), ..TaskId::default() },
                    &format!("waiting up to {limit}: {}", fault.message),
                ),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
