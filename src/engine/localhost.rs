//! What a step may do on the operator's machine, and who may take it up.

use std::collections::BTreeSet;

use crate::inventory::Inventory;
use crate::journal::event::Unwind;
use crate::journal::state::RunState;
use crate::model::fault::{Fault, Result};
use crate::model::plan::Forecast;
use crate::model::shell::quote;
use crate::model::text;
use crate::spec::{RUN, WRITE_FILE};
use crate::transport::local::Workspace;

/// Every other action that works on a host takes it for a part of the cluster, or would end this process.
const ACTIONS: [&str; 5] = [RUN, WRITE_FILE, "file.set_aside", "systemd.unit", "wait.port"];

/// For an action that is about to work on `host`.
pub fn require_allowed(inventory: &Inventory, action: &str, host: &str) -> Result<()> {
    if ACTIONS.contains(&action) || !inventory.is_local(host) {
        return Ok(());
    }
    Err(Fault::new(format!("`{action}` cannot work on {host}, which is this machine"))
        .hint(format!("name a host that is reached over SSH; a local step can use {}", ACTIONS.join(", "))))
}

/// Fails before anything is changed if local steps are left to do or to undo, and the run was started elsewhere.
pub fn require_same_machine(
    workspace: &Workspace,
    inventory: &Inventory,
    state: &RunState,
    rolls_back: bool,
) -> Result<()> {
    let Err(elsewhere) = workspace.require_here() else { return Ok(()) };
    let is_local = |host: &Option<String>| host.as_ref().is_some_and(|host| inventory.is_local(host));
    let steps: BTreeSet<String> = if rolls_back {
        let tasks = state.undo_order(Unwind::Everything).into_iter().flat_map(|step| step.batches).flatten().flatten();
        tasks.filter(|task| is_local(&task.host)).map(|task| task.step).collect()
    } else {
        // A step that --skip cannot name is finished, or fails when its turn comes.
        let is_open = |id: &str| !state.skipped.contains(id) && state.unfinished_step(id).is_ok_and(|it| it == id);
        let steps = state.start.plan.steps.iter().filter(|step| {
            let mut tasks = step.tasks.iter().filter(|task| !matches!(task.forecast, Forecast::Skipped { .. }));
            step.action != "use" && step.action != "pause" && tasks.any(|task| is_local(&task.host))
        });
        steps.map(|step| step.id.clone()).filter(|id| is_open(id)).collect()
    };
    if steps.is_empty() {
        return Ok(());
    }
    let flags: Vec<String> = steps.iter().map(|step| format!("--skip {}", quote(step))).collect();
    let steps = text::list(&Vec::from_iter(steps));
    Err(Fault::new(elsewhere.message)
        .hint(format!("continue as that user on that machine, or handle {steps} by hand and add {}", flags.join(" "))))
}
