//! Plans: truthful, saved, and refused once stale.

use crate::harness::Sandbox;

const BOOK: &str = "params: {size: {type: int, default: 1}}\nsteps:
- {id: clock, hosts: h1, run: date +%N, read_only: true}
- {id: write, hosts: h1, file.write: {path: '@/conf', content: \"size={{ size }}\\n\"}}
- {id: look, hosts: h1, run: 'cat @/conf | tee -a @/log', read_only: true}
- {id: last, hosts: h1, run: 'echo {{ steps.look.stdout }} >> @/log', irreversible: true}";

fn planned() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "size=0\n");
    sandbox
        .book(BOOK)
        .runbook("plan book.yaml -i inventory.ini -e size=2 --out plan.json")
        .exits(0)
        .says(&["| -size=0", "| +size=2"]);
    sandbox
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_plan_runs_nothing_that_follows_a_change_and_comes_in_every_format() {
    let sandbox = planned();
    let plan = |format: &str| sandbox.runbook(&format!("plan book.yaml -i inventory.ini --output {format}")).exits(0);
    plan("text").says(&["[declared read-only]", "decided at run time", "point of no return"]);
    plan("markdown").says(&["```diff", "\n+size=1", "**Point of no return.**"]);
    plan("mermaid").says(&["flowchart TD", "s2 --> s3"]);
    plan("dot").says(&["\"look\" -> \"last\";"]);
    assert_eq!(plan("json").json()["point_of_no_return"], "last");
    sandbox.apply("--dry-run").exits(0);
    assert!(
        sandbox.read("conf") == "size=0\n"
            && sandbox.log().is_empty()
            && !sandbox.path("host-state").exists()
            && !sandbox.path("state").exists()
    );
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_saved_plan_runs_despite_noise() {
    let sandbox = planned();
    sandbox.runbook("apply --plan plan.json").exits(0);
    assert_eq!(sandbox.log(), "size=2 size=2");
}

#[test]
#[ignore = "needs sshd: make test"]
fn each_kind_of_drift_is_refused_and_named() {
    let sandbox = planned();
    let refused = |flags: &str, words: &[&str]| {
        sandbox.runbook(&format!("apply --plan plan.json --yes {flags}")).exits(3).says(words)
    };
    refused("-e size=3", &["the parameter `size` was 2, and is now 3"]);
    for (file, addition, words) in [
        ("book.yaml", "# note\n", &["the runbook book.yaml"][..]),
        ("inventory.ini", "extra=1\n", &["the inventory's host h1 has changed"]),
        ("inventory.ini", "[broken\n", &["drift", "is not a section"]),
        ("conf", "added=1\n", &["step `write`", "added=1"]),
    ] {
        let original = sandbox.read(file);
        sandbox.write(file, &(original.clone() + addition));
        refused("", words);
        sandbox.write(file, &original);
    }
    assert!(sandbox.read("conf") == "size=0\n" && sandbox.log().is_empty());
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_run_uses_the_readings_that_its_plan_showed() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {id: now, hosts: h1, run: date +%N, read_only: true}\n- {hosts: h1, run: 'echo {{ steps.now.stdout }} >> @/log', irreversible: true}");
    sandbox.apply("").exits(0).says(&[&format!("run: echo {} >>", sandbox.log())]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_wait_for_a_step_beside_it_is_left_to_the_run() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {hosts: h1, run: ls @/made, read_only: true, retries: 30}\n- {hosts: h1, needs: [], run: touch @/made, irreversible: true}");
    sandbox.apply("").exits(0).says(&["a step that runs in parallel"]);
}
