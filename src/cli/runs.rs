//! `runbook runs`

use serde::Serialize;

use super::exit::{Exit, Outcome};
use super::history::PastRun;
use super::options::{Globals, Reading};
use crate::journal::folder::RunFolder;
use crate::model::to_value;
use crate::report::terminal;

#[derive(Default, Serialize)]
struct Row {
    id: String,
    runbook: String,
    status: &'static str,
    operator: String,
    started: Option<jiff::Timestamp>,
}

pub fn run(reading: Reading, globals: &Globals) -> Outcome {
    let row = |folder: RunFolder| match PastRun::read(folder.clone()) {
        Ok(past) => Row {
            id: folder.id,
            status: if past.chain.damage.is_some() { "damaged" } else { past.status() },
            started: past.chain.records.first().map(|record| record.time),
            operator: format!("{}@{}", past.state.start.session.operator, past.state.start.session.machine),
            runbook: past.state.start.plan.runbook,
        },
        Err(_) => Row { id: folder.id, status: "unreadable", ..Row::default() },
    };
    let rows: Vec<Row> = RunFolder::all(&globals.state_dir())?.into_iter().map(row).collect();
    if reading.is_json() {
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
