//! `runbook resume`

use clap::Args;

use super::continuation::{ContinuationArgs, ContinuedRun, Decisions};
use super::exit::Outcome;
use super::options::Globals;
use crate::journal::event::Continuation;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    decisions: Decisions,
    #[command(flatten)]
    common: ContinuationArgs,
}

pub async fn run(Arguments { decisions, common }: Arguments, globals: &Globals) -> Outcome {
    match common.find(globals)? {
        None => {
            Ok(common.print(&format!("Nothing to do: no run in {} is unfinished.\n", globals.state_dir().display())))
        }
        Some(past) if past.chain.damage.is_none() && !past.state.is_unfinished() => {
            Ok(common.print(&format!("Nothing to do: run {} has ended ({}).\n", past.run_dir.id, past.status())))
        }
        Some(past) => ContinuedRun::open(&common, &decisions, &past, Continuation::Resume, globals)?.run(globals).await,
    }
}
