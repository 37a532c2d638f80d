//! Checks, plans, runs and rolls back runbooks.

pub mod advice;
pub mod check;
pub mod continuation;
pub mod drift;
mod frame;
pub mod inputs;
pub mod interrupt;
pub mod live;
pub mod localhost;
pub mod lock;
mod observe;
pub mod params;
pub mod plan;
mod resolve;
pub mod run;
pub mod step_host;
mod vars;
pub mod world;

#[cfg(test)]
mod language_tests;
#[cfg(test)]
mod language_variable_tests;
#[cfg(test)]
mod simulation;

pub use frame::Frame;

use crate::actions::catalogue;
use crate::model::work::Effect;
use crate::spec::{Body, Runbook, Step};

/// What a step does to the world. A `use` or `pause` step does nothing itself.
pub fn effect_of(step: &Step) -> Effect {
    let Some(work) = step.work() else { return Effect::ReadOnly };
    match catalogue::find(&work.call.action).map(|entry| entry.effect) {
        Some(Effect::ReadOnly) => Effect::ReadOnly,
        _ if work.irreversible => Effect::Irreversible,
        Some(effect) => effect,
        None if work.read_only => Effect::ReadOnly,
        None => Effect::Reversible,
    }
}

/// The same, but a `use` step has the strongest effect of its inner steps.
pub fn whole_effect_of(step: &Step) -> Effect {
    match &step.body {
        Body::Use { runbook, .. } => runbook.steps.iter().map(whole_effect_of).max().unwrap_or(Effect::ReadOnly),
        Body::Work(_) | Body::Pause { .. } => effect_of(step),
    }
}

/// Whether `test` holds for any step or check, in this runbook or in one that it uses.
fn any_step(runbook: &Runbook, test: &dyn Fn(&Runbook, &Step) -> bool) -> bool {
    let within = |step: &Step| matches!(&step.body, Body::Use { runbook, .. } if any_step(runbook, test));
    runbook.checks().chain(&runbook.steps).any(|step| test(runbook, step) || within(step))
}

/// Whether the runbook talks to the cluster's APIs, or reads `cluster`.
pub fn needs_cluster(runbook: &Runbook) -> bool {
    any_step(runbook, &|owner, step| {
        catalogue::find(step.action()).is_some_and(|entry| entry.scope.needs_cluster())
            || check::reads(owner, step, "cluster")
    })
}

/// Whether it only reads, or writes only things of its own, such as a backup. Such a runbook needs no lock.
pub fn changes_nothing(runbook: &Runbook) -> bool {
    !any_step(runbook, &|_, step| effect_of(step).changes())
}

/// Whether anything in the runbook asks for root, whatever the inventory says.
pub fn needs_root(runbook: &Runbook) -> bool {
    let as_root = |step: &Step| {
        catalogue::find(step.action()).is_some_and(|entry| entry.scope == crate::actions::Scope::HostAsRoot)
    };
    needs_cluster(runbook)
        || any_step(runbook, &|_, step| as_root(step) || step.work().is_some_and(|work| work.call.sudo == Some(true)))
}
