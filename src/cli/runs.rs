//! `runbook runs`

use serde::Serialize;

use super::exit::{Exit, Outcome};
use super::history::PastRun;
use super::options::{Globals, OutputArgs};
use crate::journal::chain::Record;
use crate::journal::event::{self, Event, RunStart};
use crate::journal::run_directory::RunDirectory;
use crate::model::to_value;
use crate::report::ending::outcome_name;
use crate::report::terminal;

#[derive(Default, Serialize)]
struct Row {
    id: String,
    runbook: String,
    status: &'static str,
    operator: String,
    started: Option<jiff::Timestamp>,
}

impl Row {
    fn new(id: String, start: &RunStart, started: Option<jiff::Timestamp>, status: &'static str) -> Self {
        let operator = format!("{}@{}", start.session.operator, start.session.machine);
        Self { id, runbook: start.plan.runbook.clone(), status, operator, started }
    }

    /// A large journal that has come to an end is told by its first and last records.
    fn of_ends(run_dir: &RunDirectory) -> Option<Self> {
        let Event::RunEnded { outcome, .. } = run_dir.last_of_many_records()?.event else { return None };
        let Record { event: Event::RunStarted(start), time, .. } = run_dir.first_record()? else { return None };
        (outcome != event::Outcome::Stopped)
            .then(|| Self::new(run_dir.id.clone(), &start, Some(time), outcome_name(outcome)))
    }

    fn of(run_dir: RunDirectory) -> Self {
        Self::of_ends(&run_dir).unwrap_or_else(|| match PastRun::read(run_dir.clone()) {
            Ok(past) => {
                let status = if past.is_damaged() { "damaged" } else { past.status() };
                match past.chain.records.first() {
                    Some(first) => Self::new(run_dir.id, &past.state.start, Some(first.time), status),
                    None => Self { id: run_dir.id, status, ..Self::default() },
                }
            }
            Err(_) => Self { id: run_dir.id, status: "unreadable", ..Self::default() },
        })
    }
}

pub fn run(output: OutputArgs, globals: &Globals) -> Outcome {
    let rows: Vec<Row> = RunDirectory::all(&globals.state_dir())?.into_iter().map(Row::of).collect();
    if output.is_json() {
        terminal::json(&to_value(rows), true);
    } else if rows.is_empty() {
        terminal::out(&format!("There is no run in {}.\n", globals.state_dir().display()));
    } else {
        let width = rows.iter().map(|row| row.runbook.chars().count()).fold(7, usize::max);
        let line =
            |id: &str, runbook: &str, status: &str, by: &str| format!("{id:<22}{runbook:<width$}  {status:<20}{by}\n");
        let lines = rows.iter().map(|row| line(&row.id, &row.runbook, row.status, &row.operator));
        terminal::out(&(line("RUN", "RUNBOOK", "STATUS", "BY") + &lines.collect::<String>()));
    }
    Ok(Exit::Done)
}
