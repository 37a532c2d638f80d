//! What a reader wants first: who ran what, how it ended, and what is left to do.

use serde::Serialize;

use crate::journal::chain::Record;
use crate::journal::event::{Continuation, Event, Outcome, Session};
use crate::journal::state::RunState;
use crate::report::terminal::safe;
use crate::report::{duration, ending, faults, plan};

#[derive(Serialize)]
pub struct Summary {
    /// Its class in the style sheet.
    tone: &'static str,
    outcome: String,
    facts: Vec<(String, String)>,
    error: String,
    lists: Vec<List>,
}

#[derive(Serialize)]
struct List {
    heading: &'static str,
    items: Vec<String>,
    is_open: bool,
}

/// A longer list of changes would push the timeline off the screen.
const MOST_OPEN_CHANGES: usize = 8;

impl Summary {
    pub fn of(records: &[Record], state: &RunState, status: &str) -> Self {
        let tone = match state.outcome {
            Some(Outcome::Succeeded) => "ok",
            Some(Outcome::RolledBack | Outcome::Refused) => "undone",
            Some(Outcome::PartlyRolledBack | Outcome::Stopped | Outcome::Abandoned) | None => "failed",
        };
        let last_end = records.iter().map(|record| &record.event).rfind(|it| matches!(it, Event::RunEnded { .. }));
        let error = match last_end {
            Some(Event::RunEnded { fault: Some(fault), .. }) => safe(faults("error", fault).trim_end()),
            _ => String::new(),
        };
        let changes = ending::changes(state);
        let is_short = changes.len() <= MOST_OPEN_CHANGES;
        let mut lists = vec![
            List::new("Manual follow-up", state.outstanding(), true),
            List::new("Not undone", &state.not_undone, true),
            List::new("Changes still applied", changes, is_short),
        ];
        if state.outcome != Some(Outcome::Succeeded) && state.changes().next().is_some() {
            lists.push(List::new("Steps not done", ending::steps_to_do(state), false));
        }
        lists.retain(|list| !list.items.is_empty());
        let facts = facts(records, state).into_iter().filter(|(_, value)| !value.is_empty());
        let facts = facts.map(|(name, value)| (safe(&name), safe(&value))).collect();
        Self { tone, outcome: status.to_owned(), facts, error, lists }
    }
}

impl List {
    fn new(heading: &'static str, items: impl IntoIterator<Item = impl AsRef<str>>, is_open: bool) -> Self {
        Self { heading, items: items.into_iter().map(|item| safe(item.as_ref())).collect(), is_open }
    }
}

fn facts(records: &[Record], state: &RunState) -> Vec<(String, String)> {
    let start = &state.start;
    let who = |record: &Record, session: &Session| {
        format!("{} by {} on {}", record.time.strftime("%F %T UTC"), session.operator, session.machine)
    };
    let mut facts = vec![("Run", start.run.clone())];
    for record in records {
        match &record.event {
            Event::RunStarted(start) => facts.push(("Started", who(record, &start.session))),
            Event::RunContinued { command, session } => {
                let verb = match command {
                    Continuation::Resume => "Resumed",
                    Continuation::Rollback => "Rollback started",
                    Continuation::Abandon => "Abandoned",
                };
                facts.push((verb, who(record, session)));
            }
            _ => {}
        }
    }
    if let (Some(first), Some(last)) = (records.first(), records.last()) {
        let millis = last.time.duration_since(first.time).as_millis();
        facts.push(("Duration", duration(u64::try_from(millis).unwrap_or_default())));
    }
    facts.push(("Parameters", plan::assignments(&start.plan.params)));
    facts.push(("Inventory", start.inventory.clone()));
    facts.push(("Cluster before", plan::facts(&start.plan).trim_end().to_owned()));
    facts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
