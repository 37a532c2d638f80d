//! `runbook rollback`

use clap::Args;
use serde_json::json;

use super::continuation::{ContinuationArgs, ContinuedRun, Decisions};
use super::exit::{Exit, Outcome};
use super::history::PastRun;
use super::options::Globals;
use crate::engine::continuation::LaterWork;
use crate::journal::event::{self, Continuation, Unwind};
use crate::journal::state::RunState;
use crate::model::secrets::redact;
use crate::report::{ending, faults, terminal};

#[derive(Args)]
pub struct Arguments {
    /// Only show what would be undone, and what cannot be
    #[arg(long, visible_alias = "check")]
    dry_run: bool,
    #[command(flatten)]
    decisions: Decisions,
    #[command(flatten)]
    common: ContinuationArgs,
}

pub async fn run(Arguments { dry_run, decisions, common }: Arguments, globals: &Globals) -> Outcome {
    let Some(past) = common.find(globals)? else {
        return Ok(common.print(
            "Nothing to do: no run is unfinished. To roll back a finished one, give its name from `runbook runs`.\n",
        ));
    };
    match past.state.outcome {
        _ if dry_run => Ok(preview(&common, &decisions, &past, globals).await),
        Some(event::Outcome::RolledBack | event::Outcome::Refused) if past.chain.damage.is_none() => {
            Ok(common.print(&format!("Nothing to do: run {} has no changes still applied.\n", past.run_dir.id)))
        }
        _ => ContinuedRun::open(&common, &decisions, &past, Continuation::Rollback, globals)?.run(globals).await,
    }
}

/// The journal alone tells what would be undone. The hosts, if they can be asked, tell what that would overwrite.
async fn preview(common: &ContinuationArgs, decisions: &Decisions, past: &PastRun, globals: &Globals) -> Exit {
    let continued =
        ContinuedRun::open(common, decisions, past, Continuation::Rollback, globals).map_err(|failure| failure.fault);
    let inspected = match &continued {
        Ok(continued) => continued.inspect().await,
        Err(fault) => Err(fault.clone()),
    };
    let later_work = inspected.unwrap_or_else(|fault| {
        terminal::err(&faults("warning", &fault.within("could not check the hosts for later changes")));
        Vec::new()
    });
    let state = continued.as_ref().map_or(&past.state, |continued| &continued.decided);
    if common.output.is_json() {
        preview_as_json(state, &later_work)
    } else {
        common.print(&(ending::rollback_plan(state) + &ending::later_work(&later_work)))
    }
}

fn preview_as_json(state: &RunState, later_work: &[LaterWork]) -> Exit {
    let later_work: Vec<String> = later_work.iter().map(|work| redact(&work.what)).collect();
    let undone = state
        .undo_order(Unwind::Everything)
        .into_iter()
        .flat_map(|step| step.batches)
        .flatten()
        .flatten()
        .collect::<Vec<_>>();
    let kept: Vec<_> = state.changes().map(|(task, ..)| task).filter(|task| !undone.contains(task)).collect();
    terminal::json(
        &json!({"run": state.start.run, "undo": undone, "cannot_be_undone": kept, "later_work": later_work}),
        true,
    );
    Exit::Done
}
