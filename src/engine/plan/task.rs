//! What one task would do.

use super::outline::undecided;
use super::{Planner, TaskForecast, needs_result_of};
use crate::actions::catalogue;
use crate::engine::frame::{Frame, Slot};
use crate::engine::world::Inspect;
use crate::engine::{effect_of, observe};
use crate::journal::event::TaskResult;
use crate::model::digest::sha256;
use crate::model::impact::Impact;
use crate::model::plan::{Forecast, Owner, PlannedTask, WHEN_IS_FALSE};
use crate::model::request::Request;
use crate::model::secrets::FreeText;
use crate::model::work::{Change, Effect, Finding};
use crate::spec::{Call, RUN, Step, Work};

const AFTER_A_CHANGE: &str = "it checks the result of earlier steps";

const BESIDE_A_CHANGE: &str = "it may be waiting for a step that runs in parallel";

impl<W: Inspect> Planner<'_, W> {
    /// The task's line if `when` keeps it from running, or cannot be decided yet.
    pub(super) fn unless_skipped(&self, frame: &Frame, step: &Step, slot: &Slot) -> Option<TaskForecast> {
        match frame.if_known(|| frame.applies(step, slot)) {
            Ok(Ok(true)) => None,
            Ok(Ok(false)) => Some(self.certain(slot, None, observe::skipped(WHEN_IS_FALSE))),
            Ok(Err(fault)) => Some(self.certain(slot, None, observe::failed(fault))),
            Err(missing) => Some((undecided(slot.id.host.clone(), needs_result_of(&missing)), None)),
        }
    }

    pub(super) fn certain(&self, slot: &Slot, request: Option<&Request>, result: TaskResult) -> TaskForecast {
        let forecast = match &result {
            TaskResult::Done { output, .. } => Forecast::Unchanged(output.clone()),
            TaskResult::Skipped { output } => Forecast::Skipped { reason: output.summary.clone() },
            TaskResult::Failed { fault, .. } => {
                self.refuse(fault.clone().within(&slot.id));
                Forecast::Skipped { reason: "it would fail".to_owned() }
            }
        };
        let task = PlannedTask {
            host: slot.id.host.clone(),
            item: slot.id.item,
            request: request.map(Request::to_string),
            undo: None,
            notes: Vec::new(),
            impact: request.map(impact_of).unwrap_or_default(),
            forecast,
        };
        (task, Some(result).filter(|result| result.fault().is_none()))
    }

    pub(super) async fn work(
        &self,
        frame: &Frame,
        step: &Step,
        work: &Work,
        slot: &Slot,
        after_change: bool,
    ) -> TaskForecast {
        let render = || {
            // An undo is shown with its user, but without the variables that its step's line shows already.
            let undo = work.undo.as_ref().map(|undo| {
                let become_user = frame.become_user(Some(&work.call), undo, slot)?;
                frame.request(undo, slot).map(|request| Request { become_user, ..request })
            });
            Ok((frame.request(&work.call, slot)?, undo.transpose()?))
        };
        let rendered = frame.if_known(render);
        if let Some((mut task, result)) = self.unless_skipped(frame, step, slot) {
            match rendered {
                _ if result.is_some() => {}
                Ok(Ok((request, undo))) => {
                    task.request = Some(request.to_string());
                    task.undo = undo.as_ref().map(Request::to_string);
                    task.impact = impact_of(&request);
                }
                Ok(Err(_)) | Err(_) => task = as_written(work, task),
            }
            return (task, result);
        }
        let action = work.call.action.clone();
        let args = work.call.args.text().into();
        let bare = Request { action, args, sudo: work.call.sudo, ..Request::default() };
        if let Err(fault) = self.world.reach(&slot.id, &bare).await {
            return self.certain(slot, None, observe::on_unreachable(frame, step, slot, fault));
        }
        let (request, undo) = match rendered {
            Ok(Ok(requests)) => requests,
            Ok(Err(fault)) => return self.certain(slot, None, observe::failed(fault)),
            Err(missing) => {
                return (as_written(work, undecided(slot.id.host.clone(), needs_result_of(&missing))), None);
            }
        };
        let open = |forecast| {
            let task = PlannedTask::new(slot.id.host.clone(), forecast);
            let impact = task.change().and_then(|change| change.impact.clone()).unwrap_or_else(|| impact_of(&request));
            let undo = undo.as_ref().map(Request::to_string);
            (PlannedTask { item: slot.id.item, request: Some(request.to_string()), undo, impact, ..task }, None)
        };
        let later = |reason: String| open(Forecast::DecidedAtRunTime { reason });
        match effect_of(step) {
            Effect::ReadOnly if after_change => later(AFTER_A_CHANGE.to_owned()),
            Effect::ReadOnly if is_wait(work) && has_parallel_change(frame, step) => later(BESIDE_A_CHANGE.to_owned()),
            Effect::ReadOnly => match observe::read(self.world, frame, step, work, slot, &request).await {
                TaskResult::Failed { .. } if has_parallel_change(frame, step) => later(BESIDE_A_CHANGE.to_owned()),
                result => self.certain(slot, Some(&request), result),
            },
            _ => match self.world.inspect(&slot.id, &request).await {
                Ok(Finding::Needed(change, _)) => {
                    self.note_hidden(slot, &[Some(&request), undo.as_ref()], &change);
                    open(Forecast::Change(change))
                }
                Ok(Finding::Settled(output)) if after_change => {
                    let (task, result) = later(format!("at present, {}", output.summary));
                    (PlannedTask { notes: output.outstanding, ..task }, result)
                }
                Ok(Finding::Settled(output)) => {
                    self.certain(slot, Some(&request), TaskResult::Done { changed: false, output })
                }
                Err(fault) if after_change => later(format!("at present it would fail: {fault}")),
                Err(fault) => self.certain(slot, Some(&request), observe::failed(fault)),
            },
        }
    }

    /// Notes what the plan masks of a change.
    fn note_hidden(&self, slot: &Slot, requests: &[Option<&Request>], change: &Change) {
        let masked = requests.iter().flatten().filter(|request| request.to_string() != request.unmasked());
        let hashes =
            masked.map(|it| sha256(it.unmasked())).chain(change.diffs.iter().filter_map(|it| it.hidden.clone()));
        for hash in hashes {
            let mut hidden = self.hidden.borrow_mut();
            hidden.entry(Owner::Step(slot.id.step.clone())).or_default().insert(format!("{} {hash}", slot.id));
        }
    }
}

/// Shows the command and its undo as the runbook has them, since they cannot be rendered yet.
fn as_written(work: &Work, task: PlannedTask) -> PlannedTask {
    let command = |call: &Call| call.args.text().filter(|_| call.action == RUN).map(|text| text.trim_end().to_owned());
    PlannedTask { request: command(&work.call), undo: work.undo.as_ref().and_then(command), ..task }
}

fn impact_of(request: &Request) -> Impact {
    catalogue::find(&request.action).and_then(|entry| (entry.impact_with)(&request.redacted().args)).unwrap_or_default()
}

fn is_wait(work: &Work) -> bool {
    work.until.is_some() || work.retries.is_some() || work.call.action.contains("wait")
}

/// Whether a step that may change things runs side by side with this one.
fn has_parallel_change(frame: &Frame, step: &Step) -> bool {
    let runbook = &frame.runbook;
    let graph = &frame.runbook.graph;
    let is_beside = |other| {
        graph
            .position(&step.id)
            .is_some_and(|own| own != other && !graph.is_ancestor(own, other) && !graph.is_ancestor(other, own))
    };
    runbook
        .steps
        .iter()
        .enumerate()
        .any(|(at, other)| (effect_of(other).changes() || other.work().is_none()) && is_beside(at))
}
