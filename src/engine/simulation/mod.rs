//! Random runbooks through the real engine, with a crash at every record of the journal.

mod dead_ends;
mod world;

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;

use super::run::{Opening, Runner};
use super::{Frame, check};
use crate::inventory::Inventory;
use crate::journal::event::{Continuation, Event, Outcome, RunStart, Session};
use crate::journal::state::RunState;
use crate::model::Value;
use crate::spec::Runbook;
use crate::spec::library::Sources;
use world::{Crash, Disk, Name, Operation, World};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Reads,
    Changes,
    HasStickyUndo,
    Irreversible,
    /// Uses a runbook of two changing steps.
    Uses,
}

#[derive(Clone, Debug)]
struct Shape {
    kind: Kind,
    fails: bool,
    /// One bit for each earlier step.
    needs: u8,
    two_hosts: bool,
    serial: bool,
}

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    let kind = prop_oneof![1 => Just(Kind::Reads), 5 => Just(Kind::Changes), 1 => Just(Kind::HasStickyUndo), 1 => Just(Kind::Irreversible), 1 => Just(Kind::Uses)];
    let shape = (kind, prop::bool::weighted(0.15), any::<(u8, bool, bool)>());
    prop::collection::vec(
        shape.prop_map(|(kind, fails, (needs, two_hosts, serial))| Shape { kind, fails, needs, two_hosts, serial }),
        1..7,
    )
}

const USED: &str = "version: 1\nname: used\nparams: {host: {type: host}, word: {}}\nsteps:
- {id: a, hosts: '{{ host }}', run: do, undo: {run: undo}}
- {id: b, hosts: '{{ host }}', run: '{{ word }}', undo: {run: undo}}";

struct Case {
    shapes: Vec<Shape>,
    runbook: Arc<Runbook>,
    inventory: Arc<Inventory>,
}

/// The position of the top-level step that a task belongs to.
fn position((step, _): &Name) -> usize {
    step[1..2].parse().unwrap()
}

impl Case {
    fn new(shapes: Vec<Shape>) -> Self {
        let mut text = "version: 1\nname: random\nsteps:\n".to_owned();
        for (at, shape) in shapes.iter().enumerate() {
            let needs: Vec<String> =
                (0..at).filter(|other| shape.needs >> other & 1 == 1).map(|other| format!("s{other}")).collect();
            let word =
                format!("{}{}", if shape.fails { "fail" } else { "do" }, "x".repeat(usize::from(shape.needs >> 6)));
            let body = match shape.kind {
                Kind::Reads => format!("run: {word}, read_only: true"),
                Kind::Changes => format!("run: {word}, undo: {{run: undo}}"),
                Kind::HasStickyUndo => format!("run: {word}, undo: {{run: stick}}"),
                Kind::Irreversible => format!("run: {word}, irreversible: true"),
                Kind::Uses => format!("use: used.yaml, with: {{host: '{{{{ inventory_hostname }}}}', word: {word}}}"),
            };
            let hosts = if shape.two_hosts { "all" } else { "h1" };
            let serial = if shape.serial { 1 } else { 2 };
            text +=
                &format!("- {{id: s{at}, needs: [{}], hosts: {hosts}, serial: {serial}, {body}}}\n", needs.join(","));
        }
        let sources = Sources([("main.yaml".to_owned(), text), ("used.yaml".to_owned(), USED.to_owned())].into());
        let inventory = Inventory::parse("/nowhere/i.ini".as_ref(), "h1\nh2").unwrap();
        Self { shapes, runbook: check::open_copy(sources).unwrap().runbook, inventory }
    }

    /// One process's life. It starts from the journal alone.
    async fn process(
        &self,
        world: &World,
        events: &mut Vec<Event>,
        command: Continuation,
        crash: Option<Crash>,
    ) -> Outcome {
        self.process_with(world, events, command, crash, Vec::new()).await
    }

    async fn process_with(
        &self,
        world: &World,
        events: &mut Vec<Event>,
        command: Continuation,
        crash: Option<Crash>,
        decisions: Vec<Event>,
    ) -> Outcome {
        let state = RunState::replay(&*events).unwrap();
        let event = if events.is_empty() {
            Event::RunStarted(Box::new(RunStart { roll_back_on_failure: true, ..RunStart::default() }))
        } else {
            Event::RunContinued { command, session: Session::default() }
        };
        let opening = Opening { decisions, ..Opening::new(event, state.locked_hosts.iter().cloned().collect(), None) };
        let mut disk = Disk { events, crash, world };
        let runner = Runner::new(world, &mut disk, state, Default::default());
        let frame = Frame::root(self.runbook.clone(), self.inventory.clone(), Default::default(), &Value::Null);
        match command {
            Continuation::Resume => runner.proceed(opening, &frame).await.outcome,
            Continuation::Rollback => runner.roll_back(opening).await.outcome,
            Continuation::Abandon => runner.abandon(opening.event).await.outcome,
        }
    }

    async fn start(&self, crash: Option<Crash>) -> (World, Vec<Event>, Outcome) {
        let world = World::default();
        let mut events = Vec::new();
        world.sticky.set(true);
        let outcome = self.process(&world, &mut events, Continuation::Resume, crash).await;
        (world, events, outcome)
    }

    fn is_ancestor(&self, ancestor: usize, of: usize) -> bool {
        (0..of).any(|other| {
            self.shapes[of].needs >> other & 1 == 1 && (other == ancestor || self.is_ancestor(ancestor, other))
        })
    }

    fn changes_of(&self, at: usize) -> usize {
        let each = match self.shapes[at].kind {
            Kind::Reads => 0,
            Kind::Uses => 2,
            _ => 1,
        };
        each * (1 + usize::from(self.shapes[at].two_hosts))
    }

    /// A change starts only on top of all of its ancestors', and is undone only when no descendant's stands.
    fn assert_order(&self, world: &World) {
        let mut applied = BTreeSet::new();
        for operation in world.history.borrow().iter() {
            match operation {
                Operation::Did(name) => {
                    for ancestor in (0..self.shapes.len()).filter(|other| self.is_ancestor(*other, position(name))) {
                        assert!(!self.shapes[ancestor].fails, "{name:?} runs after a failed ancestor");
                        assert_eq!(
                            applied.iter().filter(|other| position(other) == ancestor).count(),
                            self.changes_of(ancestor),
                            "{name:?}"
                        );
                    }
                    applied.insert(name.clone());
                }
                Operation::Undid(name) => {
                    assert!(
                        !applied.iter().any(|other| self.is_ancestor(position(name), position(other))),
                        "{name:?} is undone too early"
                    );
                    applied.remove(name);
                }
            }
        }
    }

    /// With the undos fixed, a rollback leaves exactly the irreversible changes and their ancestors.
    async fn assert_rollback(&self, world: &World, events: &mut Vec<Event>) {
        let before = world.changes();
        let is_final = |name: &&Name| self.shapes[position(name)].kind == Kind::Irreversible;
        let is_kept = |name: &&Name| {
            is_final(name)
                || before.iter().filter(is_final).any(|last| self.is_ancestor(position(name), position(last)))
        };
        let kept: BTreeSet<Name> = before.iter().filter(is_kept).cloned().collect();
        let mut outcome = self.process(world, events, Continuation::Rollback, None).await;
        if outcome == Outcome::Stopped {
            assert!(world.changes().iter().any(|name| self.shapes[position(name)].kind == Kind::HasStickyUndo));
            world.sticky.set(false);
            outcome = self.process(world, events, Continuation::Rollback, None).await;
        }
        assert_eq!(outcome, if kept.is_empty() { Outcome::RolledBack } else { Outcome::PartlyRolledBack });
        assert_eq!(world.changes(), kept);
        assert_eq!(*world.unverified.borrow(), BTreeSet::new());
        assert!(world.locked.borrow().is_empty());
        self.assert_order(world);
    }

    async fn assert_survives_every_crash(&self) {
        let (unbroken, journal, outcome) = self.start(None).await;
        let has = |test: fn(&Shape) -> bool| self.shapes.iter().any(test);
        assert_eq!(outcome == Outcome::Succeeded, !has(|shape| shape.fails));
        // With a failure, how far parallel steps get is a race, and what cannot be undone shows it.
        let is_determined =
            !has(|shape| shape.fails) || !has(|shape| matches!(shape.kind, Kind::Irreversible | Kind::HasStickyUndo));
        for crash in (0..journal.len()).flat_map(|at| [false, true].map(|after_writing| Crash { at, after_writing })) {
            let (world, mut events, _) = self.start(Some(crash)).await;
            if RunState::replay(&events).unwrap().outcome.is_none() {
                let resumed = self.process(&world, &mut events, Continuation::Resume, None).await;
                assert_eq!(resumed == Outcome::Succeeded, outcome == Outcome::Succeeded, "{crash:?}");
            }
            if is_determined {
                assert_eq!(world.changes(), unbroken.changes(), "{crash:?}");
            }
            self.assert_rollback(&world, &mut events).await;

            let (world, mut events, _) = self.start(Some(crash)).await;
            if !events.is_empty() {
                self.assert_rollback(&world, &mut events).await;
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::model::seeded(80))]
    #[test]
    fn any_run_survives_a_crash_at_any_record(shapes in shapes()) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(Case::new(shapes).assert_survives_every_crash());
    }
}
