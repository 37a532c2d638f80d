//! `runbook rollback`

use clap::Args;
use serde_json::json;

use super::continuation::Common;
use super::exit::{Exit, Outcome};
use super::options::Globals;
use crate::journal::event::{self, Continuation, Unwind};
use crate::journal::state::RunState;
use crate::report::{ending, terminal};

#[derive(Args)]
pub struct Arguments {
    /// Only show what would be undone, and what cannot be
    #[arg(long, visible_alias = "check")]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(Arguments { dry_run, common }: Arguments, globals: &Globals) -> Outcome {
    let Some(past) = common.find(globals)? else {
        return Ok(common.tell(
            "Nothing to do: no run is unfinished. To roll back a finished one, give its name from `runbook runs`.\n",
        ));
    };
    match past.state.outcome {
        _ if dry_run && common.reading.is_json() => Ok(preview(&past.state)),
        _ if dry_run => Ok(common.tell(&ending::rollback_plan(&past.state))),
        Some(event::Outcome::RolledBack | event::Outcome::Refused) if past.chain.damage.is_none() => {
            Ok(common.tell(&format!("Nothing to do: no change of run {} stands.\n", past.folder.id)))
        }
        _ => common.take_up(past, Continuation::Rollback, globals).await,
    }
}

fn preview(state: &RunState) -> Exit {
    let undone = state
        .undo_order(Unwind::Everything)
        .into_iter()
        .flat_map(|step| step.batches)
        .flatten()
        .flatten()
        .collect::<Vec<_>>();
    let kept: Vec<_> = state.changes().map(|(task, ..)| task).filter(|task| !undone.contains(task)).collect();
    terminal::json(&json!({"run": state.start.run, "undo": undone, "cannot_be_undone": kept}), true);
    Exit::Done
}
