//! A cluster that answers from a case's canned data, and a journal in memory.

use std::cell::{Cell, RefCell};

use super::Case;
use crate::engine::world::{Closing, Execute, Inspect, Settlement};
use crate::journal::Journal;
use crate::journal::event::{Event, Intent};
use crate::journal::state::Unverified;
use crate::model::Value;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::request::{Request, TaskId};
use crate::model::work::{Change, Finding, Output};
use crate::spec::{RUN, Runbook};

pub type Check = (TaskId, Request);

pub struct CannedWorld<'a> {
    case: &'a Case,
    cluster: &'a Value,
    runbook: &'a Runbook,
    has_changed: Cell<bool>,
    /// The checks that were made since this was last emptied.
    pub checks: RefCell<Vec<Check>>,
}

impl<'a> CannedWorld<'a> {
    pub fn new(case: &'a Case, cluster: &'a Value, runbook: &'a Runbook) -> Self {
        Self { case, cluster, runbook, has_changed: Cell::default(), checks: RefCell::default() }
    }

    fn output(&self, request: &Request) -> Output {
        let fields = self.case.outputs.get(&request.action).cloned().unwrap_or_default();
        let output = Output { fields, ..Output::new(&request.action) };
        if request.action == RUN { output.with("rc", 0) } else { output }
    }
}

impl Inspect for CannedWorld<'_> {
    async fn reach(&self, task: &TaskId, request: &Request) -> Result<()> {
        let logs_in = crate::actions::catalogue::find(&request.action).is_none_or(|entry| entry.scope.needs_hosts());
        match &task.host {
            Some(host) if logs_in && self.cluster["hosts"][host]["reachable"] == false => {
                Err(Fault::new(format!("{host} does not answer")).kind(FaultKind::Unreachable))
            }
            _ => Ok(()),
        }
    }

    async fn read(&self, task: &TaskId, request: &Request) -> Result<Output> {
        if super::trace::find_step(self.runbook, &task.step).is_none() {
            self.checks.borrow_mut().push((task.clone(), request.clone()));
        }
        if request.action == "assert" && request.args["that"] != true {
            return Err(Fault::new(request.args["message"].as_str().unwrap_or("the assertion does not hold")));
        }
        if self.case.unmet.contains(&request.action) && !self.has_changed.get() {
            return Err(Fault::new("not yet"));
        }
        Ok(self.output(request))
    }

    async fn inspect(&self, _: &TaskId, request: &Request) -> Result<Finding> {
        if self.case.settled.contains(&request.action) {
            return Ok(Finding::Settled(self.output(request)));
        }
        Ok(Finding::Needed(Change::new(&request.action), Value::Null))
    }

    fn say(&self, _: &TaskId, _: &str) {}
}

impl Execute for CannedWorld<'_> {
    async fn lock(&self, _: &[String]) -> Result<()> {
        Ok(())
    }

    async fn confirm_locks(&self, _: Option<&str>) -> Result<()> {
        Ok(())
    }

    async fn unlock(&self, _: &[String], _: Closing) {}

    async fn apply(&self, _: &TaskId, _: u32, intent: &Intent) -> Result<Output> {
        self.has_changed.set(true);
        Ok(self.output(&intent.request))
    }

    async fn settle(&self, _: &TaskId, _: u32, _: &Intent) -> Result<Settlement> {
        Ok(Settlement::Stopped)
    }

    async fn undo(&self, _: &TaskId, _: u32, _: &Intent) -> Result<Output> {
        Ok(Output::default())
    }

    async fn verify_undo(&self, _: &TaskId, _: u32, _: &Unverified) -> Result<Output> {
        Ok(Output::default())
    }

    async fn ask_to_continue(&self, _: &str) -> bool {
        true
    }
}

/// An event, with the checks that were made since the one before.
pub struct Record {
    pub checks: Vec<Check>,
    pub event: Event,
}

pub struct MemoryJournal<'a> {
    pub world: &'a CannedWorld<'a>,
    pub records: Vec<Record>,
}

impl Journal for MemoryJournal<'_> {
    fn append(&mut self, event: &Event) -> Result<()> {
        // A host is locked between a step's invariants and its first task.
        let checks = if matches!(event, Event::LocksTaken { .. }) { Vec::new() } else { self.world.checks.take() };
        self.records.push(Record { checks, event: event.clone() });
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }
}
