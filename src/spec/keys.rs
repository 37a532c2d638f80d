//! The keys of a runbook file, for editors. A test holds them to what the readers take.

/// What a key's value may be. A template can stand for any but a flag or a word.
#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Flag,
    Words(&'static [&'static str]),
    TextOrList,
    Conditions,
    Mapping,
    Any,
    Params,
    Steps,
    Checks,
    Invariants,
    Undo,
}

pub type Keys = &'static [(&'static str, Shape, &'static str)];

use Shape::{Any, Conditions, Flag, Mapping, Text, TextOrList, Words};

pub const RUNBOOK: Keys = &[
    ("version", Text, "The format's version: 1."),
    ("name", Text, "What the runbook is called in plans and logs."),
    ("description", Text, "What it is for. `runbook list` shows the first sentence."),
    ("params", Shape::Params, "The values that the operator gives with -e."),
    ("vars", Mapping, "Named templates. Each is rendered where it is used."),
    ("done_when", Shape::Checks, "Checks that run first. If all pass, there is nothing to do."),
    ("preconditions", Shape::Checks, "Checks that must all pass before anything changes."),
    ("invariants", Shape::Invariants, "Checks that must pass before each step or batch that makes changes."),
    ("steps", Shape::Steps, "The steps to run."),
    ("outputs", Mapping, "What a `use` of this runbook returns."),
    ("if_abandoned", Text, "What the operator should do after abandoning a run."),
];

pub const PARAM: Keys = &[
    ("type", Words(&super::params::KIND_NAMES), "`string` by default."),
    ("values", TextOrList, "The choices of an `enum`."),
    ("choices", TextOrList, "The same as `values`."),
    ("default", Any, "`null` makes the parameter optional."),
    ("description", Text, "Shown when runbook prompts for the value."),
    ("explicit", Flag, "Never take the value from the inventory."),
    (
        "secret",
        Flag,
        "Mask it, and never store it. This is the default for text that is named like a password, a token or a key.",
    ),
    ("by_name", Flag, "For `hosts`: accept host names only, not patterns."),
    ("allow_members", Flag, "With `by_name`: also accept an etcd member's ID or address, as text."),
];

/// Of a command or an action, wherever it stands.
pub const CALL: Keys = &[
    ("run", Text, "A shell command. Template values are passed as text, not as shell code."),
    ("become", Flag, "Run it through sudo."),
    ("become_user", Text, "Run a command or `file.write` as this user. It implies `become`."),
    ("timeout", Text, "Time limit, after which a command's process group is killed or an action stops waiting."),
    ("env", Mapping, "The command's environment."),
    ("stdin", Text, "The command's input."),
    ("secret", Flag, "Mask the output."),
];

/// What a check has besides.
pub const CHECK: Keys = &[
    ("id", Text, "Its name in templates and `needs`."),
    ("name", Text, "A human-readable name."),
    ("hosts", TextOrList, "An Ansible pattern, or a list of them. `localhost` is this machine."),
    ("allow_empty", Flag, "Do not fail if no host matches."),
    ("allow_unreachable", Flag, "Skip a host that does not answer."),
    ("when", Conditions, "A boolean expression, for each host and item. If it is a list, all must be true."),
    ("for_each", TextOrList, "Run once for each element of this list, in order, with the element as `item`."),
    ("until", Text, "Repeat until this expression is true."),
    ("retries", Text, "The maximum number of retries."),
    ("read_only", Flag, "The command changes nothing, and may run in a plan."),
];

pub const INVARIANT: Keys = &[("after", Text, "The step after which the invariant is enforced.")];

/// What a step has besides a check's.
pub const STEP: Keys = &[
    ("needs", TextOrList, "The steps that it waits for; by default the one above."),
    ("serial", Text, "How many hosts at a time: a count, or a percentage such as 50%."),
    ("suspends", TextOrList, "Invariants that are not enforced for this step."),
    ("undo", Shape::Undo, "The command that reverses this one, even if it is half done."),
    ("irreversible", Flag, "It cannot be undone: this is a point of no return."),
    ("on_failure", Words(&["rollback", "stop"]), "`stop` stops the run without rolling back."),
    ("use", Text, "Another runbook: a file relative to this one, or a built-in."),
    ("pause", Any, "A message; the run waits for you to confirm."),
];

pub const USE: Keys = &[("with", Mapping, "The parameters of the runbook in `use`.")];

/// Its value is a list of steps or of checks, like the list in which it stands.
pub const BLOCK: &str = super::block::BLOCK;

/// What a block has besides that list.
pub const BLOCK_OF_CHECKS: Keys = &[
    ("name", Text, "What the block is for; only for readers of the file."),
    ("when", Conditions, "Conditions that apply to each of its steps, in addition to the step's own."),
    ("hosts", TextOrList, "The default hosts for its steps."),
    ("allow_empty", Flag, "The default for its steps: do not fail if no host matches."),
    ("allow_unreachable", Flag, "The default for its steps: skip a host that does not answer."),
];

/// What a block of steps has besides that of checks.
pub const BLOCK_OF_STEPS: Keys = &[("needs", TextOrList, "The steps that its first step waits for.")];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::spec::library::{Library, Sources};

    /// The fault of an unknown key lists every key that its reader has asked for.
    fn taken(body: &str) -> BTreeSet<String> {
        let text = format!("version: 1\nname: n\n{}", body.replace('?', "zzzzzzzz: 1"));
        let faults = Library::new(vec!["run"]).open_copy(Sources([("f".to_owned(), text)].into())).faults;
        let hint = faults.into_iter().find(|fault| fault.message.contains("zzz")).unwrap().hint.unwrap();
        hint.trim_start_matches("use one of: ").split(", ").map(str::to_owned).collect()
    }

    #[test]
    fn the_tables_hold_exactly_the_keys_that_are_read() {
        const LIST: Keys = &[(BLOCK, Any, "")];
        for (body, tables) in [
            ("?", &[RUNBOOK][..]),
            ("params: {p: {?}}", &[PARAM]),
            ("steps: [{?}]", &[CALL, CHECK, STEP, LIST]),
            ("steps: [{block: [], ?}]", &[BLOCK_OF_CHECKS, BLOCK_OF_STEPS, LIST]),
            ("done_when: [{block: [], ?}]", &[BLOCK_OF_CHECKS, LIST]),
            ("steps: [{undo: {?}}]", &[CALL]),
            ("done_when: [{?}]", &[CALL, CHECK, LIST]),
            ("invariants: [{?}]", &[CALL, CHECK, INVARIANT, LIST]),
        ] {
            assert_eq!(taken(body), tables.concat().iter().map(|(key, ..)| (*key).to_owned()).collect(), "{body}");
        }
        assert!(taken("steps: [{use: x, ?}]").contains(USE[0].0));
    }
}
