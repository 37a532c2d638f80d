//! A world in memory that keeps a history, and a journal that dies on cue.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::engine::world::{Closing, Execute, Inspect, Settlement};
use crate::journal::Journal;
use crate::journal::event::{Event, Intent};
use crate::journal::state::Unverified;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::request::{Request, TaskId};
use crate::model::work::{Change, Finding, Output};

/// A task is known by its step and host.
pub type Name = (String, String);

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Did(Name),
    Undid(Name),
}

/// Commands are words: `fail` makes a change fail half-way, and `stick` makes an undo fail while `sticky` is set.
#[derive(Default)]
pub struct World {
    /// How often each change stands. Anything but 0 or 1 is a fault of the engine.
    pub applied: RefCell<BTreeMap<Name, i32>>,
    pub history: RefCell<Vec<Operation>>,
    pub sticky: Cell<bool>,
    pub locked: RefCell<BTreeSet<String>>,
    /// The undone changes whose result has not been looked at since.
    pub unverified: RefCell<BTreeSet<Name>>,
    /// The tasks whose announcement a power cut would lose.
    unsynced: RefCell<Vec<TaskId>>,
    /// The results that hosts keep; `None` is a cancelled command.
    jobs: RefCell<HashMap<(Name, u32), Option<Output>>>,
}

impl World {
    pub fn changes(&self) -> BTreeSet<Name> {
        self.applied.borrow().iter().filter(|(_, count)| **count != 0).map(|(name, _)| name.clone()).collect()
    }

    pub fn do_by_hand(&self, task: &TaskId) {
        self.applied.borrow_mut().insert(name(task), 1);
    }

    pub fn undo_by_hand(&self, step: &str) {
        self.applied.borrow_mut().iter_mut().filter(|((own, _), _)| own == step).for_each(|(_, count)| *count = 0);
    }

    async fn job(
        &self,
        task: &TaskId,
        attempt: u32,
        request: &Request,
        work: impl FnOnce(Name, &str) -> i32,
    ) -> Result<Output> {
        let name = name(task);
        let command = request.args.as_str().unwrap();
        assert!(self.locked.borrow().contains(&name.1), "{task} changes a host that is not locked");
        assert!(!self.unsynced.borrow().contains(task), "{task} starts before its intent is on disk");
        let result = self
            .jobs
            .borrow_mut()
            .entry((name.clone(), attempt))
            .or_insert_with(|| Some(Output::default().with("rc", work(name, command))))
            .clone();
        // Commands take different times, so that parallel steps end in different orders.
        for _ in 0..command.len() % 4 {
            tokio::task::yield_now().await;
        }
        result.ok_or_else(|| Fault::new("cancelled"))
    }
}

fn name(task: &TaskId) -> Name {
    (task.step.clone(), task.host.clone().unwrap())
}

impl Inspect for World {
    async fn reach(&self, _: &TaskId, _: &Request) -> Result<()> {
        Ok(())
    }

    async fn read(&self, _: &TaskId, request: &Request) -> Result<Output> {
        Ok(Output::default().with("rc", i32::from(request.args.as_str().unwrap().contains("fail"))))
    }

    async fn inspect(&self, _: &TaskId, _: &Request) -> Result<Finding> {
        Ok(Finding::Needed(Change::default(), Value::Null))
    }

    fn say(&self, _: &TaskId, _: &str) {}
}

impl Execute for World {
    async fn lock(&self, hosts: &[String]) -> Result<()> {
        self.locked.borrow_mut().extend(hosts.iter().cloned());
        Ok(())
    }

    async fn confirm_locks(&self, _: Option<&str>) -> Result<()> {
        Ok(())
    }

    async fn unlock(&self, _: &[String], _: Closing) {
        self.locked.take();
        self.jobs.take();
    }

    async fn apply(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output> {
        self.job(task, attempt, &intent.request, |name, command| {
            let mut applied = self.applied.borrow_mut();
            let count = applied.entry(name.clone()).or_default();
            assert_eq!(*count, 0, "{task} runs twice");
            *count += 1;
            self.unverified.borrow_mut().remove(&name);
            self.history.borrow_mut().push(Operation::Did(name));
            i32::from(command.contains("fail"))
        })
        .await
    }

    async fn settle(&self, task: &TaskId, attempt: u32, _: &Intent) -> Result<Settlement> {
        Ok(self
            .jobs
            .borrow_mut()
            .entry((name(task), attempt))
            .or_default()
            .clone()
            .map_or(Settlement::NeverStarted, Settlement::Ended))
    }

    async fn verify_undo(&self, task: &TaskId, _: u32, _: &Unverified) -> Result<Output> {
        assert!(!self.changes().contains(&name(task)), "{task} is verified, but is not undone");
        self.unverified.borrow_mut().remove(&name(task));
        Ok(Output::default())
    }

    async fn undo(&self, task: &TaskId, attempt: u32, intent: &Intent) -> Result<Output> {
        let undone = self.job(task, attempt, intent.undo.as_ref().unwrap(), |name, command| {
            if command.contains("stick") && self.sticky.get() {
                return 1;
            }
            assert_eq!(
                self.applied.borrow_mut().insert(name.clone(), 0),
                Some(1),
                "{task} is undone, but does not stand"
            );
            self.unverified.borrow_mut().insert(name.clone());
            self.history.borrow_mut().push(Operation::Undid(name));
            0
        });
        undone.await.map(Output::awaiting_check)
    }

    async fn ask_to_continue(&self, _: &str) -> bool {
        true
    }
}

/// Where a process dies: at its `at`th record, just before or just after that record reaches the disk.
#[derive(Clone, Copy, Debug)]
pub struct Crash {
    pub at: usize,
    pub after_writing: bool,
}

pub struct Disk<'a> {
    pub events: &'a mut Vec<Event>,
    pub crash: Option<Crash>,
    pub world: &'a World,
}

impl Journal for Disk<'_> {
    fn append(&mut self, event: &Event) -> Result<()> {
        let crash = self.crash.filter(|crash| crash.at == self.events.len());
        if crash.is_none_or(|crash| crash.after_writing) {
            // Through JSON, as a real resume reads it.
            self.events.push(serde_json::from_value(crate::model::to_value(event)).unwrap());
        }
        if let Event::TaskStarted { task, .. } | Event::UndoStarted { task, .. } = event {
            self.world.unsynced.borrow_mut().push(task.clone());
        }
        crash.map_or(Ok(()), |_| Err(Fault::new("killed")))
    }

    fn sync(&mut self) -> Result<()> {
        self.world.unsynced.take();
        Ok(())
    }
}
