//! Read-only work and checks, with `until` and `retries`.

use std::time::{Duration, Instant};

use futures::future::join_all;

use super::frame::{Frame, Slot};
use super::resolve;
use super::world::Inspect;
use crate::actions::host::command;
use crate::cluster::lists;
use crate::journal::event::TaskResult;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::plan::PassedCheck;
use crate::model::request::Request;
use crate::model::work::Output;
use crate::spec::{Step, Work};

pub const ALREADY_DONE: &str = "there is nothing to do";

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(1);
const UNTIL_TIMEOUT: HumanDuration = HumanDuration::seconds(300);

/// One task's tries: whether each has succeeded, and whether there is to be another.
pub struct Tries<'a> {
    frame: &'a Frame,
    step: &'a Step,
    work: &'a Work,
    slot: &'a Slot,
    request: Request,
    retries_left: usize,
    deadline: Option<Instant>,
}

impl<'a> Tries<'a> {
    pub fn new(frame: &'a Frame, step: &'a Step, work: &'a Work, slot: &'a Slot, request: &Request) -> Result<Self> {
        let retries =
            work.retries.as_ref().map(|node| resolve::whole_number(node, &frame.scope(slot), 0)).transpose()?;
        let limit = match (&work.until, retries) {
            (None, _) => None,
            (Some(_), Some(_)) => request.timeout,
            (Some(_), None) => Some(request.timeout.unwrap_or(UNTIL_TIMEOUT)),
        };
        let retries_left = retries.unwrap_or(if work.until.is_some() { usize::MAX } else { 0 });
        Ok(Self {
            frame,
            step,
            work,
            slot,
            request: request.clone(),
            retries_left,
            deadline: limit.map(|limit| Instant::now() + limit.0),
        })
    }

    pub fn evaluate(&mut self, outcome: Result<Output>, changed: bool) -> TaskResult {
        let (mut output, fault) = match outcome {
            Ok(output) => (output, None),
            Err(fault) => (Output::default(), Some(fault)),
        };
        self.request.guard(&mut output);
        let fault = match (fault, &self.work.until) {
            (Some(fault), _) => fault,
            (None, None) => match command::failure(&output) {
                Some(fault) => fault,
                None => return TaskResult::Done { changed, output },
            },
            (None, Some(until)) => {
                match resolve::condition(until, &self.frame.scope_after(self.step, self.slot, &output)) {
                    Ok(true) => return TaskResult::Done { changed, output },
                    Ok(false) => Fault::new(format!("`{}` is not true", until.text().unwrap_or_default()))
                        .hint("find the cause, or raise `timeout` or `retries`"),
                    Err(fault) => return TaskResult::Failed { fault, output, again: false },
                }
            }
        };
        let again = self.retries_left > 0
            && fault.kind != FaultKind::LinkLost
            && self.deadline.is_none_or(|deadline| Instant::now() < deadline);
        self.retries_left = self.retries_left.saturating_sub(1);
        TaskResult::Failed { fault, output, again }
    }

    /// Whether `result` calls for another try. If so, says why and waits a moment.
    pub async fn wait_to_repeat(&self, world: &impl Inspect, result: &TaskResult) -> bool {
        let TaskResult::Failed { fault, again: true, .. } = result else { return false };
        world.say(&self.slot.id, &format!("trying again: {}", fault.message));
        tokio::time::sleep(PAUSE_BETWEEN_TRIES).await;
        lists::expire();
        true
    }
}

pub fn skipped(reason: impl Into<String>) -> TaskResult {
    TaskResult::Skipped { output: Output::new(reason) }
}

pub fn failed(fault: Fault) -> TaskResult {
    TaskResult::Failed { fault, output: Output::default(), again: false }
}

/// What becomes of a task on a host that we cannot log in to.
pub fn on_unreachable(frame: &Frame, step: &Step, slot: &Slot, fault: Fault) -> TaskResult {
    match &slot.id.host {
        Some(host) if step.allow_unreachable && fault.kind == FaultKind::Unreachable => {
            let mut output = Output::new("unreachable");
            if super::effect_of(step).changes() {
                let follow_up = format!("{host} was unreachable; before it comes back: {}", frame.title(step));
                output.outstanding.push(follow_up);
            }
            TaskResult::Skipped { output }
        }
        _ => failed(fault),
    }
}

/// Carries out a read-only task.
pub async fn read(
    world: &impl Inspect,
    frame: &Frame,
    step: &Step,
    work: &Work,
    slot: &Slot,
    request: &Request,
) -> TaskResult {
    if let Err(fault) = world.reach(&slot.id, request).await {
        return on_unreachable(frame, step, slot, fault);
    }
    let mut tries = match Tries::new(frame, step, work, slot, request) {
        Ok(tries) => tries,
        Err(fault) => return failed(fault),
    };
    loop {
        let result = tries.evaluate(world.read(&slot.id, request).await, false);
        if !tries.wait_to_repeat(world, &result).await {
            return result;
        }
    }
}

/// Evaluates one check on all its hosts. `None` if it applies nowhere.
pub async fn check(world: &impl Inspect, frame: &Frame, step: &Step) -> Result<Option<PassedCheck>> {
    let Some(work) = step.work() else { return Ok(None) };
    let name = frame.title(step);
    let one = async |slot: Slot| {
        if !frame.applies(step, &slot)? {
            return Ok(None);
        }
        match read(world, frame, step, work, &slot, &frame.request(&work.call, &slot)?).await {
            TaskResult::Failed { fault, .. } if fault.hint.is_none() => {
                let label = slot.id.host.as_ref().map_or(name.clone(), |host| format!("{name}, on {host}"));
                Err(fault.within(label).at(&step.place).hint("fix what this check found, then try again"))
            }
            TaskResult::Failed { fault, .. } => Err(fault),
            TaskResult::Skipped { .. } => Ok(None),
            TaskResult::Done { output, .. } => {
                Ok(Some(slot.id.host.clone().filter(|_| output.summary.is_empty()).unwrap_or(output.summary)))
            }
        }
    };
    let results = world.side_by_side(frame.targets(step)?.slots(&name).into_iter().flatten().map(one)).await;
    Fault::all(results.iter().filter_map(|result| result.clone().err()))?;
    let evidence: Vec<String> = results.into_iter().flatten().flatten().collect();
    Ok((!evidence.is_empty()).then(|| PassedCheck { name, evidence: crate::model::text::list(&evidence) }))
}

/// Evaluates checks side by side: those that passed, and every fault.
pub async fn check_all<'a>(
    world: &impl Inspect,
    frame: &Frame,
    checks: impl IntoIterator<Item = &'a Step>,
) -> (Vec<PassedCheck>, Vec<Fault>) {
    let results = lists::shared(join_all(checks.into_iter().map(|step| check(world, frame, step)))).await;
    let faults = results.iter().filter_map(|result| result.clone().err()).flat_map(Fault::into_list).collect();
    (results.into_iter().flatten().flatten().collect(), faults)
}

/// The evidence that the runbook has nothing to do, if its `done_when` checks all hold.
pub async fn already_done(world: &impl Inspect, frame: &Frame) -> Option<Vec<PassedCheck>> {
    let (passed, faults) = check_all(world, frame, &frame.runbook.done_when).await;
    (faults.is_empty() && !passed.is_empty()).then_some(passed)
}
