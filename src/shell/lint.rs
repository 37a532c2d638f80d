//! Holds every script to the conventions, as the builder composes it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::library::{self, FUNCTIONS};
use super::{Directories, Script};
use crate::layout::facts::host::HostFacts;
use crate::layout::shell_inputs::SHELL_INPUTS;

/// The shell or the programs that it starts give these a meaning of their own.
const RESERVED: [&str; 12] =
    ["PATH", "HOME", "USER", "UID", "IFS", "PWD", "SECONDS", "RANDOM", "LINES", "GROUPS", "LANG", "KUBECONFIG"];

/// One use of `script!` or `one_liner!` in the source.
struct Use {
    location: String,
    code: &'static str,
    has_host_inputs: bool,
    inputs: Vec<&'static str>,
}

fn sources(extension: &str) -> impl Iterator<Item = (PathBuf, &'static str)> {
    let paths = glob::glob(&format!("{}/src/**/*.{extension}", env!("CARGO_MANIFEST_DIR"))).unwrap().flatten();
    paths.map(|path| (path.clone(), &*std::fs::read_to_string(path).unwrap().leak()))
}

/// The text up to the bracket that closes the macro's.
fn arguments(rest: &str) -> &str {
    let mut depth = 1;
    let closes = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    };
    &rest[..rest.find(closes).unwrap()]
}

fn uses() -> Vec<Use> {
    let start = Regex::new(r##"\b(script|one_liner)!\(\s*(?:r#"(.*?)"#|"([^"]*)")"##).unwrap();
    let input = Regex::new(r"\b([A-Z][A-Z0-9_]*) =\s").unwrap();
    let mut uses = Vec::new();
    for (path, text) in sources("rs").filter(|(path, _)| !path.parent().unwrap().ends_with("shell")) {
        assert!(!text.contains("Script::new("), "{} must use a macro, or its script is not linted", path.display());
        for found in start.captures_iter(text) {
            let literal = found.get(2).or(found.get(3)).unwrap().as_str();
            let code = match &found[1] {
                "script" => std::fs::read_to_string(path.with_file_name(literal)).unwrap().leak(),
                _ => literal,
            };
            let arguments = arguments(&text[found.get(0).unwrap().end()..]);
            uses.push(Use {
                location: format!("{}: {literal}", path.display()),
                code,
                has_host_inputs: arguments.trim_start().starts_with("for "),
                inputs: input.captures_iter(arguments).map(|name| name.get(1).unwrap().as_str()).collect(),
            });
        }
    }
    uses
}

impl Use {
    fn composed(&self) -> String {
        let mut script = Script::new(self.code);
        if self.has_host_inputs {
            script = script.inputs(HostFacts::default().shell_inputs());
        }
        let script = script.inputs(self.inputs.iter().map(|name| (*name, "a value".to_owned())));
        script.compose(
            &[SHELL_INPUTS, &[("MARK", "mark")]].concat(),
            &Directories { find_state: "state=/state\n", task: Some("run/task") },
        )
    }
}

fn assert_passes_shellcheck(directory: &Path) {
    let check = "shellcheck --shell=sh --enable=check-unassigned-uppercase -- *";
    let checked = std::process::Command::new("sh").args(["-c", check]).current_dir(directory).output().unwrap();
    let said = String::from_utf8_lossy(&checked.stdout) + String::from_utf8_lossy(&checked.stderr);
    assert!(checked.status.success(), "{said}");
}

#[test]
fn every_script_passes_shellcheck_as_composed_and_gets_each_input_that_it_reads() {
    let uses = uses();
    assert!(uses.len() > 100, "only {} scripts are found", uses.len());
    let directory = tempfile::tempdir().unwrap();
    for (at, found) in uses.iter().enumerate() {
        let name: String = found.location.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let name: String = name.split_once("_src_").unwrap().1.chars().take(80).collect();
        std::fs::write(directory.path().join(format!("{at}_{name}")), found.composed()).unwrap();
    }
    assert_passes_shellcheck(directory.path());
}

#[test]
fn every_input_is_read_and_has_a_name_that_is_free() {
    for found in uses() {
        let names = library::names_reached_from(found.code);
        for input in found.inputs {
            assert!(names.contains(input), "{} does not read {input}", found.location);
            assert!(!RESERVED.contains(&input), "{}: {input} is reserved", found.location);
        }
    }
}

#[test]
fn every_function_and_every_file_is_used() {
    let uses = uses();
    let named: BTreeSet<&str> = uses.iter().flat_map(|found| library::names_reached_from(found.code)).collect();
    let unused: Vec<_> = FUNCTIONS.keys().filter(|name| !named.contains(*name)).collect();
    assert!(unused.is_empty(), "no script calls {unused:?}");
    assert_eq!(library::functions().count(), FUNCTIONS.len(), "two functions have one name");

    // A file with a first line for shellcheck is a program by itself, which `make lint` checks.
    for (path, text) in
        sources("sh").filter(|(_, text)| !text.starts_with("#!") && !text.starts_with("# shellcheck shell"))
    {
        let is_library = path.parent().unwrap().ends_with("shell/lib");
        assert!(is_library || uses.iter().any(|found| found.code == text), "{} is not used", path.display());
    }
}

#[test]
fn a_function_that_sets_a_variable_runs_in_a_subshell() {
    let sets = Regex::new(r"(^|[;&|{(] *|^ +|then |do )([a-z_]+=|for [a-z_]+|read -r)|\$\(\([a-z_]+ [-+]=").unwrap();
    for (name, text) in FUNCTIONS.iter() {
        let lines: Vec<&str> = library::code_lines(text).collect();
        let has_subshell = lines[0].ends_with("() (");
        assert!(
            has_subshell || !lines.iter().any(|line| sets.is_match(line)),
            "{name} would set its caller's variable"
        );
        let end = if has_subshell { ')' } else { '}' };
        assert!(text.ends_with(end), "{name} has a blank line in it");
    }
}
