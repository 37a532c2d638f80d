//! Works out what a run would do, holding nothing that could write.

mod outline;
mod task;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use outline::{entry, last_of, outline, outline_of, undecided};

use super::check::Variables;
use super::frame::{Frame, Slot};
use super::world::Inspect;
use super::{effect_of, observe};
use crate::journal::event::TaskResult;
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::plan::{Forecast, Owner, PassedCheck, Plan, PlannedStep, PlannedTask};
use crate::model::template::is_template;
use crate::model::yaml::Node;
use crate::spec::{Body, Runbook, Step};

/// `known` holds the faults found before planning, such as hosts that refuse the login.
pub async fn plan(world: &impl Inspect, frame: &Rc<Frame>, known: Vec<Fault>) -> Plan {
    let params = frame.params.iter().map(|(name, value)| (name.clone(), value.shown().clone())).collect();
    let secrets = frame.params.iter().filter(|(_, value)| value.is_secret());
    let hidden = secrets.map(|(name, it)| (Owner::Parameter(name.clone()), [sha256(it.value.to_string())].into()));
    let plan = Plan { runbook: frame.runbook.name.clone(), params, ..Plan::default() };
    if let Some(checks) = observe::already_done(world, frame).await {
        return Plan { done: true, checks, ..plan };
    }
    let planner = Planner {
        world,
        checks: RefCell::default(),
        deferred: RefCell::default(),
        refusals: RefCell::new(known),
        hidden: RefCell::new(hidden.collect()),
    };
    let mut steps = if planner.may_start(frame).await { planner.runbook(frame, &[], false).await } else { Vec::new() };
    project_voters(&mut steps);
    let point_of_no_return =
        steps.iter().find(|step| step.effect.ends_the_way_back() && step.may_act()).map(|step| step.id.clone());
    let mut refusals: Vec<Fault> = Vec::new();
    for fault in planner.refusals.take() {
        // One dead host fails many checks; it is named once.
        if !refusals.iter().any(|earlier| fault.repeats(earlier)) {
            refusals.push(fault);
        }
    }
    Plan {
        checks: planner.checks.take(),
        deferred_checks: planner.deferred.take().into_iter().collect(),
        refusals,
        steps,
        point_of_no_return,
        hidden: planner.hidden.take(),
        ..plan
    }
}

/// Each action counts voters as they are now; the plan shows them as they will be by then.
fn project_voters(steps: &mut [PlannedStep]) {
    let mut expected = None;
    for task in steps.iter_mut().flat_map(|step| &mut step.tasks) {
        if let Forecast::Change(change) = &mut task.forecast
            && let Some(voters) = &mut change.voters
        {
            let before = expected.unwrap_or(voters.before);
            voters.after = (before + voters.after).saturating_sub(voters.before);
            voters.before = before;
            expected = Some(voters.after);
        }
    }
}

struct Planner<'a, W> {
    world: &'a W,
    checks: RefCell<Vec<PassedCheck>>,
    deferred: RefCell<indexmap::IndexSet<String>>,
    refusals: RefCell<Vec<Fault>>,
    hidden: RefCell<BTreeMap<Owner, BTreeSet<String>>>,
}

/// A task's line in the plan, and its result if that is certain already.
type TaskForecast = (PlannedTask, Option<TaskResult>);

fn needs_result_of(step: &str) -> String {
    format!("it needs the result of `{step}`")
}

impl<W: Inspect> Planner<'_, W> {
    fn refuse(&self, fault: Fault) {
        self.refusals.borrow_mut().extend(fault.into_list());
    }

    fn require(&self, verdict: Result<()>) {
        if let Err(fault) = verdict {
            self.refuse(fault);
        }
    }

    /// These tasks are rendered only at run time, which may be past the point of no return.
    fn check_variables(&self, frame: &Frame, step: &Step, slots: Vec<&Slot>) {
        if slots.is_empty() {
            return;
        }
        let variables = Variables::of(&frame.runbook, step);
        let mut sure = slots.into_iter().filter(|slot| frame.if_known(|| frame.applies(step, slot)) == Ok(Ok(true)));
        let defined =
            sure.try_for_each(|slot| variables.require_defined(frame, slot).map_err(|it| it.within(&slot.id)));
        self.require(defined.and_then(|()| variables.require_known(frame)));
    }

    fn defer<'s>(&self, frame: &Frame, checks: impl IntoIterator<Item = &'s Step>) {
        self.deferred.borrow_mut().extend(checks.into_iter().map(|check| frame.title(check)));
    }

    /// Evaluates the preconditions, and the invariants that must hold from the start.
    async fn may_start(&self, frame: &Frame) -> bool {
        let runbook = &frame.runbook;
        let is_waived = |invariant: &Step| runbook.steps.iter().any(|step| step.suspends(invariant));
        let (invariants, later): (Vec<_>, Vec<_>) =
            runbook.invariants.iter().partition(|invariant| invariant.after.is_none() && !is_waived(invariant));
        self.defer(frame, later);
        let (passed, faults) =
            observe::check_all(self.world, frame, runbook.preconditions.iter().chain(invariants)).await;
        self.checks.borrow_mut().extend(passed);
        self.refusals.borrow_mut().extend(faults);
        self.refusals.borrow().is_empty()
    }

    /// `after_change` says that something before may have changed the world.
    async fn runbook(&self, frame: &Rc<Frame>, after: &[String], after_change: bool) -> Vec<PlannedStep> {
        let runbook = &frame.runbook;
        let mut frontier = runbook.graph.frontier();
        let mut running = FuturesUnordered::new();
        let mut planned = vec![Vec::new(); runbook.steps.len()];
        let mut leads_to_change = vec![false; runbook.steps.len()];
        loop {
            while let Some(position) = frontier.take_ready() {
                let after_change =
                    after_change || runbook.graph.needs(position).iter().any(|other| leads_to_change[*other]);
                let step = self.step(frame, &runbook.steps[position], frame.waits_for(position, after), after_change);
                running.push(Box::pin(async move { (position, after_change, step.await) }));
            }
            let Some((position, after_change, steps)) = running.next().await else { break };
            leads_to_change[position] = after_change
                || steps.iter().any(|step| step.effect.changes() && step.may_act() || step.action == "pause");
            planned[position] = steps;
            frontier.finish(position);
        }
        runbook.graph.order().into_iter().flat_map(|position| std::mem::take(&mut planned[position])).collect()
    }

    async fn step(&self, frame: &Rc<Frame>, step: &Step, needs: Vec<String>, after_change: bool) -> Vec<PlannedStep> {
        let key = frame.key(step);
        let mut inner = Vec::new();
        let targets = match frame.if_known(|| frame.targets(step)) {
            Ok(Ok(targets)) => targets,
            Ok(Err(fault)) => {
                self.refuse(fault);
                return Vec::new();
            }
            Err(missing) => {
                self.require(Variables::with_used(&frame.runbook, step).require_known(frame));
                return outline(key, step, needs, &needs_result_of(&missing));
            }
        };
        let by_host = targets.slots(&key);
        let slots = by_host.concat();
        let mut forecasts = Vec::new();
        match &step.body {
            Body::Work(work) => {
                // One item's change is in the way of the next one's inspection.
                let is_after_change = |slot: &Slot| after_change || effect_of(step).changes() && slot.id.item > Some(0);
                let one_host = async |slots: &Vec<Slot>| {
                    let items = slots.iter().map(|slot| self.work(frame, step, work, slot, is_after_change(slot)));
                    futures::stream::iter(items).buffered(1).collect::<Vec<_>>().await
                };
                forecasts.extend(self.world.side_by_side(by_host.iter().map(one_host)).await.into_iter().flatten());
            }
            Body::Pause { message } => {
                let wait = |slot: &Slot| {
                    let message = super::resolve::text(message, &frame.scope(slot))
                        .unwrap_or_else(|_| before_templates(message.text().unwrap_or_default()));
                    self.unless_skipped(frame, step, slot)
                        .unwrap_or((undecided(slot.id.host.clone(), format!("it waits for you: {message}")), None))
                };
                forecasts.extend(slots.iter().map(wait));
            }
            Body::Use { runbook, with } => {
                for slot in &slots {
                    let after_change =
                        after_change || inner.iter().any(|step: &PlannedStep| step.effect.changes() && step.may_act());
                    let (outcome, steps) =
                        self.using(frame, step, (runbook, with.as_ref()), slot, &needs, after_change).await;
                    forecasts.push(outcome);
                    inner.extend(steps);
                }
            }
        }
        let is_undecided =
            |(_, (task, _)): &(&Slot, &TaskForecast)| matches!(task.forecast, Forecast::DecidedAtRunTime { .. });
        self.check_variables(
            frame,
            step,
            slots.iter().zip(&forecasts).filter(is_undecided).map(|(slot, _)| slot).collect(),
        );
        if let Some(results) = forecasts.iter().map(|(_, result)| result.as_ref()).collect::<Option<Vec<_>>>() {
            frame.publish(step, slots.iter().map(|slot| &slot.id).zip(results));
        }
        let needs = if inner.is_empty() { needs } else { last_of(&inner) };
        let tasks = forecasts.into_iter().map(|(task, _)| task).collect();
        inner.push(PlannedStep { serial: targets.serial, ..entry(key, frame.title(step), step, needs, tasks) });
        inner
    }

    async fn using(
        &self,
        frame: &Rc<Frame>,
        step: &Step,
        (runbook, with): (&std::sync::Arc<Runbook>, Option<&Node>),
        slot: &Slot,
        needs: &[String],
        after_change: bool,
    ) -> (TaskForecast, Vec<PlannedStep>) {
        let unknown = |reason: String| {
            self.require(Variables::with_used(&frame.runbook, step).require_known(frame));
            ((undecided(slot.id.host.clone(), &reason), None), outline_of(&slot.use_name(), runbook, needs, &reason))
        };
        match self.unless_skipped(frame, step, slot) {
            Some((PlannedTask { forecast: Forecast::DecidedAtRunTime { reason }, .. }, _)) => return unknown(reason),
            Some(skipped) => return (skipped, Vec::new()),
            None => {}
        }
        let child = match frame.if_known(|| frame.arguments(runbook, with, slot)) {
            Ok(params) => params.map(|params| frame.child(slot, runbook.clone(), params)),
            // After a change its checks wait for the run anyway, so only the steps that read such a value are open.
            Err(_) if after_change => frame.partial_child(runbook, with, slot),
            Err(missing) => return unknown(needs_result_of(&missing)),
        };
        let child = match child {
            Ok(child) => child,
            Err(fault) => return (self.certain(slot, None, observe::failed(fault)), Vec::new()),
        };
        if !after_change && observe::already_done(self.world, &child).await.is_some() {
            return (self.certain(slot, None, observe::skipped(observe::ALREADY_DONE)), Vec::new());
        }
        self.defer(&child, runbook.preconditions.iter().chain(&runbook.invariants).filter(|_| after_change));
        let steps = if after_change || self.may_start(&child).await {
            self.runbook(&child, needs, after_change).await
        } else {
            Vec::new()
        };
        let is_certain = runbook.steps.iter().all(|step| child.has_result(&step.id));
        match child.if_known(|| child.outputs()).ok().and_then(Result::ok).filter(|_| is_certain) {
            Some(output) => (self.certain(slot, None, TaskResult::Done { changed: false, output }), steps),
            None => ((undecided(slot.id.host.clone(), "it depends on its inner steps"), None), steps),
        }
    }
}

/// The lines of a message that can be shown before its values are known.
fn before_templates(message: &str) -> String {
    let plain: Vec<&str> = message.lines().take_while(|line| !is_template(line)).collect();
    if plain.is_empty() { message.to_owned() } else { plain.join("\n") }
}
