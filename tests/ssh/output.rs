//! What the operator reads: a command's output while it runs, the plan's numbers, and the ending.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::{Sandbox, step};
use crate::support::Ran;

const CHANGING: &str = "undo: {run: ':'}";
const READING: &str = "read_only: true";

/// A step that runs `before`, waits for the file `ID.gate`, and runs `after`.
fn gated(id: &str, keys: &str, before: &str, after: &str) -> String {
    let wait = format!("until [ -e @/{id}.gate ] || [ ! -e @/book.yaml ]; do sleep 0.05; done");
    format!("\n- {{id: {id}, hosts: h1, timeout: 60s, {keys}, run: '{before}; {wait}; {after}'}}")
}

/// Applies the book, and opens each step's gate once its line is shown. A line that is held back times the step out.
fn apply_watching(sandbox: &Sandbox, flags: &str, gates: &[(&str, &str)]) -> Ran {
    let mut command = sandbox.command(&format!("apply book.yaml -i inventory.ini --yes {flags}"));
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = String::new();
    for line in BufReader::new(child.stderr.take().unwrap()).lines() {
        stderr += &format!("{}\n", line.unwrap());
        if let Some((id, _)) = gates.iter().find(|(_, awaited)| stderr.ends_with(&format!(" h1 > {awaited}\n"))) {
            sandbox.write(&format!("{id}.gate"), "");
        }
    }
    let output = child.wait_with_output().unwrap();
    Ran { code: output.status.code(), stdout: String::from_utf8_lossy(&output.stdout).into_owned(), stderr }
}

/// The lines of h1's commands that were shown.
fn shown_output(ran: &Ran) -> Vec<&str> {
    ran.stderr.lines().filter_map(|line| line.trim_start().strip_prefix("h1 > ")).collect()
}

#[test]
#[ignore = "needs sshd: make test"]
fn each_line_of_a_command_is_shown_once_while_it_runs_and_only_with_v() {
    let sandbox = Sandbox::new();
    // The plan shows each command, so no command spells out what it prints.
    let talk = |id: &str, keys: &str| gated(id, keys, &format!("echo {id} $((1))"), &format!("echo {id} $((2)) >&2"));
    // The first step runs while the plan is made, and the last one in the run.
    sandbox.book(&format!("steps:{}{}{}", talk("plan", READING), talk("change", CHANGING), talk("look", READING)));
    let verbose = apply_watching(&sandbox, "-v", &[("plan", "plan 1"), ("change", "change 1"), ("look", "look 1")]);
    let verbose = verbose.exits(0);
    assert_eq!(shown_output(&verbose), ["plan 1", "plan 2", "change 1", "change 2", "look 1", "look 2"]);

    let quiet = sandbox.apply("").exits(0);
    assert!(shown_output(&quiet).is_empty(), "{}", quiet.stderr);
    for line in ["change 1", "change 2", "look 1", "look 2"] {
        assert_eq!([&verbose, &quiet].map(|ran| ran.all().matches(line).count()), [1, 0], "{line}");
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn no_secret_is_shown_in_a_commands_output() {
    let sandbox = Sandbox::new();
    sandbox.write("secrets.yaml", "word: Avocet-52-barge");
    sandbox.write("minted", "Curlew-19-sloop\n");
    let data = sandbox.sh("printf Dunlin-64-yawl | base64");
    sandbox.write("object", &format!("apiVersion: v1\ndata:\n  value: {data}\n"));
    sandbox.write("remark", &format!("using {data}\n"));
    // In a file, because a command that mentions a Secret shows nothing early.
    sandbox.write("kind", "kind: Secret\n");
    let given = format!("env: {{WORD: '{{{{ word }}}}'}}, {CHANGING}");
    sandbox.book(&format!(
        "params: {{word: {{secret: true}}}}\nsteps:{}\n- {{hosts: h1, secret: true, run: 'cat @/minted; cat @/minted >&2', {CHANGING}}}{}",
        gated("tell", &given, "echo plain $WORD; echo encoded $(printf %s $WORD | base64); echo told", "echo late $WORD"),
        gated("get", CHANGING, "echo getting", "cat @/object; cat @/remark >&2; sleep 2; cat @/kind"),
    ));
    let ran = apply_watching(&sandbox, "-v -e @secrets.yaml", &[("tell", "told"), ("get", "getting")]).exits(0);
    let told = ["plain [redacted]", "encoded [redacted]", "told", "late [redacted]"];
    let object = ["getting", "apiVersion: v1", "data:", "  value: [redacted]", "kind: Secret", "using [redacted]"];
    assert_eq!(shown_output(&ran), [&told[..], &object[..]].concat());
    let encoded = sandbox.sh("printf Avocet-52-barge | base64");
    for secret in ["Avocet", encoded.as_str(), "Curlew", "Dunlin", data.as_str()] {
        assert_eq!(ran.all().lines().find(|line| line.contains(secret)), None);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_plan_and_the_run_give_a_step_the_same_number() {
    let sandbox = Sandbox::new();
    let skipped = "\n- {id: middle, hosts: h1, when: 1 > 2, run: 'echo middle >> @/log', undo: {run: ':'}}";
    sandbox.book(&format!("steps:{}{skipped}{}", step("first"), step("last")));
    let numbered = [" 1. first\n", " 2. last\n", "  Step 1 of 2: first\n", "  Step 2 of 2: last\n"];
    let quiet = sandbox.apply("").exits(0).says(&numbered).says(&["  changed h1"]);
    assert!(!quiet.all().contains("middle"), "{}", quiet.all());
    sandbox.apply("-v").exits(0).says(&numbered).says(&[" - middle [skipped]\n", "  changed last on h1"]);
    assert_eq!(sandbox.log(), "first last first last");
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_plan_names_the_files_in_use() {
    let sandbox = Sandbox::new();
    sandbox.write("ansible.cfg", "[defaults]\ntimeout = 30\n");
    sandbox.book(&format!("steps:{}", step("a"))).runbook("plan book.yaml -i inventory.ini").exits(0).says(&[
        "  Runbook        book.yaml\n",
        "  Inventory      inventory.ini\n",
        "  Settings       ansible.cfg\n",
    ]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_ending_lists_the_changed_steps_and_its_commands_work_as_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "same");
    let unchanged = "\n- {hosts: h1, file.write: {path: '@/conf', content: same}}";
    let named = "\n- {name: Tell two hosts, hosts: 'h2,h3', run: ':', undo: {run: ':'}}";
    sandbox.book(&format!("steps:{}{unchanged}{named}", step("a")));
    // A command that lost the state directory would not find the run.
    let done = sandbox.apply("--state-dir elsewhere").exits(0);
    let done = done.says(&["3 changes made", "\nChanged:\n  - a (h1)\n  - Tell two hosts (h2, h3)\nTo roll back: "]);

    let report = done.stdout.lines().find_map(|line| line.strip_prefix("For a report: runbook "));
    sandbox.runbook(report.unwrap()).exits(0);
    assert!(sandbox.read("report.html").contains("Tell two hosts"));
    sandbox.obey(&done, "rollback").exits(0);
    assert_eq!(sandbox.log(), "a -a");
}
