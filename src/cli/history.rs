//! Finds past runs.

use super::options::Globals;
use crate::journal::chain::Chain;
use crate::journal::run_directory::RunDirectory;
use crate::journal::state::RunState;
use crate::model::fault::{Fault, Result};
use crate::report::{faults, terminal};

/// A run as its redacted journal tells it.
pub struct PastRun {
    pub run_dir: RunDirectory,
    pub chain: Chain,
    /// As far as the journal makes sense.
    pub state: RunState,
}

impl PastRun {
    pub fn read(run_dir: RunDirectory) -> Result<Self> {
        let chain = run_dir.chain()?;
        let mut state = RunState::default();
        let _ = chain.records.iter().try_for_each(|record| state.apply(&record.event));
        Ok(Self { run_dir, chain, state })
    }

    /// The run of that name, or else the latest.
    pub fn find(globals: &Globals, name: Option<&str>) -> Result<Self> {
        let mut all = RunDirectory::all(&globals.state_dir())?;
        let none =
            || Fault::new(format!("there is no run in {}", globals.state_dir().display())).hint("check --state-dir");
        Self::read(match name {
            _ if all.is_empty() => return Err(none()),
            Some(name) => all
                .iter()
                .find(|run| run.id == name)
                .cloned()
                .ok_or_else(|| Fault::unknown("run", name, all.iter().rev().map(|run| &run.id)))?,
            None => all.pop().ok_or_else(none)?,
        })
    }

    pub fn latest_unfinished(globals: &Globals) -> Result<Option<Self>> {
        let mut runs = RunDirectory::all(&globals.state_dir())?.into_iter().rev().map(Self::read);
        let is_unfinished = |run: &Self| match run.require_records() {
            Ok(()) => run.state.is_unfinished(),
            Err(fault) => {
                terminal::err(&faults("warning", &fault));
                false
            }
        };
        runs.find(|run| run.as_ref().map_or(true, is_unfinished)).transpose()
    }

    pub fn require_records(&self) -> Result<()> {
        let run = &self.run_dir.id;
        if !self.chain.records.is_empty() {
            return Ok(());
        }
        Err(Fault::new(format!("the journal of run {run} is empty, so what it has done is unknown")).hint(format!(
            "check the hosts; if the run holds their locks, add --take-over {run} to the next `apply`; then delete {}",
            self.run_dir.path.display()
        )))
    }

    /// A run that has only just started has no record yet.
    pub fn is_damaged(&self) -> bool {
        self.chain.damage.is_some() || self.chain.records.is_empty() && !self.run_dir.is_in_use()
    }

    /// When it finished. `None` if it is unfinished.
    pub fn ended(&self) -> Option<jiff::Timestamp> {
        let is_finished = !self.state.is_unfinished() && !self.run_dir.is_in_use();
        self.chain.records.last().map(|record| record.time).filter(|_| is_finished)
    }

    pub fn status(&self) -> &'static str {
        crate::report::ending::status(&self.state, self.run_dir.is_in_use())
    }
}
