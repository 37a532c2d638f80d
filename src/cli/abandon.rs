//! `runbook abandon`

use std::sync::Arc;

use clap::Args;

use super::continuation::ContinuationArgs;
use super::exit::{Exit, Failure, Outcome};
use super::options::Globals;
use super::prompt;
use super::session::{self, Connected};
use super::stored_run::StoredRun;
use crate::engine::continuation;
use crate::engine::lock::Purpose;
use crate::engine::run::Runner;
use crate::engine::world::{Closing, Execute};
use crate::journal::event::{Continuation, Event};
use crate::journal::store::FileJournal;
use crate::report::progress::Progress;
use crate::report::{ending, faults, terminal};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: ContinuationArgs,
}

/// It reads only the redacted journal, so it needs no secret parameter and no `private/`.
pub async fn run(Arguments { common }: Arguments, globals: &Globals) -> Outcome {
    let Some(past) = common.find(globals)? else {
        return Ok(
            common.print(&format!("Nothing to do: no run in {} is unfinished.\n", globals.state_dir().display()))
        );
    };
    let stored = StoredRun::open(&past, &common.inventories)?;
    let progress = Arc::new(Progress::new(globals.is_verbose()));
    let event_sink = session::event_sink(progress.clone(), common.output);
    let mut journal = FileJournal::open(&past.run_dir, event_sink).map_err(Failure::refused)?;
    let state = past.state;
    let access = common.access.after(&stored.inputs.login);
    let id = state.start.run.clone();
    let params = stored.public_params(&state);
    let hosts = Vec::from_iter(state.locked_hosts.clone());
    let setup = stored.setup(&params);
    let connected = Connected::new(&setup, &access, Some((&id, &past.run_dir)), Purpose::Abandon, progress)?;
    // This tells whether the API answers, for the Lease.
    connected.overview(&stored.runbook).await;
    for fault in connected.locks.check_not_running(&hosts).await.map_err(Failure::refused)? {
        let hint =
            format!("when the host is back, run this again: {}", globals.command_for("abandon", &past.run_dir.id));
        terminal::err(&faults("warning", &fault.within("a lock may be left behind").hint(hint)));
    }
    if let Err(fault) = continuation::require_current(&state, &connected.locks.traces(&hosts).await) {
        let hint = "the lists below do not include that work; use the directory that the run last used, if you have it";
        terminal::err(&faults("warning", &fault.hint(hint)));
    }
    if let Some(outcome) = state.outcome
        && !state.is_unfinished()
    {
        connected.executor(&past.run_dir, globals).unlock(&hosts, Closing::new(&state, outcome)).await;
        return Ok(common.print(&format!("Run {id} had already ended. It holds no lock on any reachable host.\n")));
    }

    common.print(&format!(
        "Abandoning run {id} ({})\n{}",
        state.start.plan.runbook,
        ending::abandon_plan(&state, terminal::out_width())
    ));
    let answer = prompt::confirm("End the run without undoing anything?", common.yes).map_err(Failure::refused)?;
    let details = session::details(vec![answer], common.access.overrides());
    let executor = connected.executor(&past.run_dir, globals);
    let runner = Runner::new(&executor, &mut journal, state, connected.reader.interrupt.clone());
    let ending = runner.abandon(Event::RunContinued { command: Continuation::Abandon, session: details }).await;
    Ok(connected.conclude(&setup, ending, &journal, globals, common.output, Exit::Done).await)
}
