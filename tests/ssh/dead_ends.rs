//! Wherever a run stops, a command that it prints leads on.

use crate::harness::{FRAGILE, SLOW, Sandbox, step};
use crate::support::{Watched, run};

const CUT: &str = "\n- {id: cut, hosts: h1, run: 'echo cut >> @/log', irreversible: true}";

fn assert_ended(sandbox: &Sandbox, status: &str) {
    assert_eq!(sandbox.runbook("runs --output json").json()[0]["status"], status);
    assert!(!sandbox.path("host-state/lock").exists());
    sandbox.runbook("audit verify").exits(0);
    sandbox.runbook("resume").exits(0).says(&["Nothing to do"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_undo_that_keeps_failing_is_skipped() {
    let sandbox = Sandbox::new();
    let stuck = "\n- {id: stuck, hosts: h1, run: mkdir @/no/such, undo: {run: rmdir @/no/such}}";
    let stopped = sandbox.book(&format!("steps:{}{stuck}", step("a"))).apply("").exits(4);
    sandbox.runbook("rollback --yes --skip stuk").exits(2).says(&["did you mean `stuck`?"]);
    sandbox.obey(&stopped, "rollback 2").exits(0);
    assert_eq!(sandbox.log(), "a -a");
    assert_ended(&sandbox, "rolled back");
    sandbox.runbook("audit show").says(&["stuck: undone by hand"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_step_that_keeps_failing_is_skipped() {
    let sandbox = Sandbox::new();
    let stopped = sandbox.book(&format!("steps:{CUT}{FRAGILE}{}", step("b"))).apply("").exits(4);
    sandbox.obey(&stopped, "--skip fragile").exits(0);
    assert_eq!(sandbox.log(), "cut fragile -fragile b");
    assert_ended(&sandbox, "succeeded");
    sandbox.runbook("audit show").says(&["fragile: done by hand"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_failed_irreversible_command_runs_again_only_if_asked_or_corrected() {
    let sandbox = Sandbox::new();
    let command =
        "\n- {id: patch, hosts: '{{ node }}', run: 'echo try >> @/log; {{ command | raw }}', irreversible: true}";
    let late = "\n- {hosts: h1, run: 'echo {{ command }} >> @/log; ls @/mended', undo: {run: ':'}}";
    sandbox.book(&format!("params: {{command: {{}}, node: {{type: host}}}}\nsteps:{command}{late}"));
    let stopped = sandbox.apply("-e command=ture -e node=h1").exits(4);
    sandbox.runbook("resume --yes").exits(3).says(&["--retry patch"]);
    sandbox.obey(&stopped, "--retry patch").exits(4);
    sandbox.runbook("resume --yes -e node=h2").exits(2).says(&["`node` cannot change"]);
    sandbox.runbook("resume --yes -e command=true").exits(4);
    sandbox.write("mended", "");
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log(), "try try try true true");
    sandbox.runbook("audit show").says(&["parameters changed", "command=true"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_corrected_step_is_undone_before_it_runs_again() {
    let sandbox = Sandbox::new();
    sandbox.book("params: {w: {}}\nsteps:\n- {hosts: h1, run: 'echo {{ w }} >> @/log; test {{ w }} = b', undo: {run: 'echo -{{ w }} >> @/log'}}");
    sandbox.apply("-e w=a --no-rollback").exits(4);
    sandbox.runbook("resume --yes -e w=b").exits(0);
    assert_eq!(sandbox.log(), "a -a b");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_run_is_abandoned_without_its_secrets_and_with_its_host_down() {
    let sandbox = Sandbox::new();
    let advice = "if_abandoned: Call the owner of {{ finished | first }}, then {{ apply }}";
    sandbox.book(&format!("params: {{word: {{secret: true}}}}\n{advice}\nsteps:{CUT}{FRAGILE}{}", step("late")));
    let stopped = sandbox.apply("-e word=whatever").exits(4);
    sandbox.set_link(false);
    let advice = "Call the owner of cut, then runbook apply book.yaml -i";
    let abandoned = sandbox.obey(&stopped, "abandon").exits(0).says(&[
        "cut on h1",
        "Not done:",
        "late",
        "a lock may be left behind",
        advice,
    ]);
    sandbox.set_link(true);
    sandbox.apply("-e word=whatever").exits(3).says(&["runbook abandon"]);
    sandbox.obey(&abandoned, "abandon").exits(0);
    assert_ended(&sandbox, "abandoned");
    assert_eq!(sandbox.log(), "cut fragile -fragile");
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_empty_journal_is_named_and_a_block_of_nuls_is_a_torn_line() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!("steps:{}{FRAGILE}", step("a"))).apply("--no-rollback").exits(4);
    let id = sandbox.latest_run();
    sandbox.sh("cp -a state empty; cd empty/runs/*; : > journal.jsonl");
    sandbox.runbook(&format!("resume {id} --state-dir empty")).exits(3).says(&["is empty", "--take-over"]);
    sandbox.sh(r"cd state/runs/*; printf '\0\0\0\0\n' >> journal.jsonl");
    sandbox.runbook("rollback --yes").exits(0);
    sandbox.runbook("audit verify").exits(0);
    sandbox.sh("rm state/runs/*/inputs.json");
    sandbox.runbook("audit verify").exits(1).says(&["inputs.json"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn closing_the_terminal_is_a_clean_stop() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!("steps:{SLOW}{}", step("late")));
    let line = format!("exec {} apply book.yaml -i inventory.ini --yes", crate::support::under_test());
    let mut terminal = sandbox.program("script");
    terminal.args(["-qec", &line, "/dev/null"]).env("SHELL", "/bin/sh").env("TERM", "xterm");
    let mut terminal =
        terminal.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::null()).spawn().unwrap();
    sandbox.await_log("slow");
    terminal.kill().and_then(|()| terminal.wait()).unwrap();
    // The spinner must meet the closed terminal.
    std::thread::sleep(std::time::Duration::from_millis(500));
    sandbox.write("gate", "");
    let status = || sandbox.runbook("runs --output json").json()[0]["status"].clone();
    crate::support::eventually("it has ended", 60, || status() != "running");
    assert_eq!((status(), sandbox.log()), ("stopped".into(), "slow done".to_owned()));
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_interrupted_rollback_stays_a_rollback() {
    let sandbox = Sandbox::new();
    let slow = "\n- {id: b, hosts: h1, run: ':', undo: {run: 'echo -b >> @/log; until [ -e @/gate ] || [ ! -e @/log ]; do sleep 0.05; done'}}";
    let applying = Watched::start(
        &mut sandbox
            .book(&format!("steps:{}{slow}{FRAGILE}", step("a")))
            .command("apply book.yaml -i inventory.ini --yes"),
    );
    sandbox.await_log("a fragile -fragile -b");
    applying.signal("HUP");
    sandbox.write("gate", "");
    assert!(!applying.finish().exits(4).all().contains("runbook resume"));
    run(&mut sandbox.command("resume --yes")).exits(1);
    assert_eq!(sandbox.log(), "a fragile -fragile -b -a");
}
