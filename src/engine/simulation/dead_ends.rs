//! With steps and undos that always fail, the printed commands still end every run and free its locks.

use proptest::prelude::*;

use super::world::{Crash, World};
use super::{Case, shapes};
use crate::journal::event::{Continuation, Event};
use crate::journal::next::NextCommand;
use crate::journal::state::RunState;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    GoesOn,
    GoesBack,
    GivesUp,
}

impl Operator {
    /// The printed command that is furthest along the operator's way.
    fn choose(self, state: &RunState) -> NextCommand {
        let is_wanted = |next: &NextCommand| match next {
            NextCommand::Resume { .. } | NextCommand::ResumeSkipping(_) => self == Self::GoesOn,
            NextCommand::Rollback | NextCommand::RollbackSkipping(_) => {
                self == Self::GoesBack || state.is_rolling_back()
            }
            NextCommand::Abandon => self == Self::GivesUp,
        };
        state.next_commands().into_iter().rfind(is_wanted).unwrap()
    }
}

impl Case {
    /// Types the command, with its steps' names read as the command line reads them.
    async fn obey(&self, world: &World, events: &mut Vec<Event>, state: &RunState, next: NextCommand) {
        let each = |steps: Vec<String>, event: &dyn Fn(&str) -> Event| steps.iter().map(|step| event(step)).collect();
        let unfinished = |name: &str| state.unfinished_step(name).unwrap();
        let (command, decisions) = match next {
            NextCommand::Resume { retry } => {
                (Continuation::Resume, each(retry, &|it| Event::StepRetried { step: unfinished(it) }))
            }
            NextCommand::ResumeSkipping(steps) => {
                let begun = state.changes().map(|(task, ..)| task).filter(|task| steps.contains(&task.step));
                begun.for_each(|task| world.do_by_hand(task));
                (Continuation::Resume, each(steps, &|it| Event::StepSkipped { step: unfinished(it) }))
            }
            NextCommand::Rollback => (Continuation::Rollback, Vec::new()),
            NextCommand::RollbackSkipping(steps) => {
                steps.iter().for_each(|step| world.undo_by_hand(step));
                (
                    Continuation::Rollback,
                    each(steps, &|it| Event::UndoSkipped { step: state.step_to_undo(it).unwrap() }),
                )
            }
            NextCommand::Abandon => (Continuation::Abandon, Vec::new()),
        };
        self.process_with(world, events, command, None, decisions).await;
    }

    async fn assert_no_dead_end(&self) {
        let (_, journal, _) = self.start(None).await;
        let crashes = (1..journal.len()).map(|at| Some(Crash { at, after_writing: at % 2 == 0 })).chain([None]);
        for crash in crashes {
            for operator in [Operator::GoesOn, Operator::GoesBack, Operator::GivesUp] {
                let (world, mut events, _) = self.start(crash).await;
                let mut state = RunState::replay(&events).unwrap();
                let mut typed = Vec::new();
                while state.outcome.is_none() || state.outcome == Some(crate::journal::event::Outcome::Stopped) {
                    typed.push(operator.choose(&state));
                    assert!(typed.len() <= 40, "{operator:?} after {crash:?} gets nowhere: {typed:?}");
                    self.obey(&world, &mut events, &state, operator.choose(&state)).await;
                    state = RunState::replay(&events).unwrap();
                }
                assert!(world.locked.borrow().is_empty(), "{operator:?} after {crash:?} leaves locks: {typed:?}");
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::model::seeded(60))]
    #[test]
    fn the_printed_commands_end_any_stopped_run(shapes in shapes()) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(Case::new(shapes).assert_no_dead_end());
    }
}
