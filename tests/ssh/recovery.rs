//! Crashes, signals and lost links.

use crate::harness::{FRAGILE, SLOW, Sandbox, step};
use crate::support::{RUNBOOK, Watched, run};

fn slow_book(sandbox: &Sandbox) -> &Sandbox {
    sandbox.book(&format!(
        "steps:{}{SLOW}\n- {{hosts: h1, run: 'echo {{{{ steps.slow.stdout }}}} >> @/log', undo: {{run: ':'}}}}",
        step("a")
    ))
}

fn killed_in_the_slow_step() -> Sandbox {
    let sandbox = Sandbox::new();
    let applying = slow_book(&sandbox).start("");
    sandbox.await_log("a slow");
    applying.kill();
    sandbox
}

#[test]
#[ignore = "needs sshd: make test"]
fn resume_joins_a_command_that_is_still_running() {
    let sandbox = killed_in_the_slow_step();
    let mut resuming = Watched::start(&mut sandbox.command("resume --yes"));
    resuming.reach("locks_taken", "");
    sandbox.write("gate", "");
    resuming.finish().exits(0);
    assert_eq!(sandbox.log(), "a slow done answer");
}

#[test]
#[ignore = "needs sshd: make test"]
fn resume_works_from_a_copy_of_the_directory_alone_and_the_original_is_then_refused() {
    let sandbox = killed_in_the_slow_step();
    sandbox.write("gate", "");
    sandbox.await_log("a slow done");
    run(sandbox.program("sh").args(["-ec", "cp -a state elsewhere; rm book.yaml inventory.ini"])).exits(0);
    run(sandbox.program("sh").args(["-ec", "cd elsewhere/runs/*; printf '{\"torn' >> journal.jsonl"])).exits(0);
    sandbox.runbook("audit verify --state-dir elsewhere").exits(0).says(&["last line is incomplete"]);
    sandbox.runbook("resume --yes --state-dir elsewhere").exits(0);
    sandbox.runbook("audit verify --state-dir elsewhere").exits(0);
    sandbox.runbook("resume --yes").exits(3).says(&["no longer holds its locks"]);
    assert_eq!(sandbox.log(), "a slow done answer");
}

#[test]
#[ignore = "needs sshd: make test"]
fn rollback_waits_for_a_running_command() {
    let sandbox = killed_in_the_slow_step();
    let mut rolling_back = Watched::start(&mut sandbox.command("rollback --yes"));
    rolling_back.reach("unwind_started", "");
    sandbox.write("gate", "");
    rolling_back.finish().exits(0);
    assert_eq!(sandbox.log(), "a slow done -slow -a");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_short_break_of_the_link_is_bridged_and_a_long_one_stops_the_run() {
    let sandbox = Sandbox::new();
    let applying = slow_book(&sandbox).start("");
    sandbox.await_log("a slow");
    sandbox.set_link(true);
    sandbox.write("gate", "");
    applying.finish().exits(0).says(&["reconnecting"]);
    assert_eq!(sandbox.log(), "a slow done answer");

    let sandbox = Sandbox::new();
    let applying = slow_book(&sandbox).start("--reconnect-for 1s");
    sandbox.await_log("a slow");
    sandbox.set_link(false);
    applying.finish().exits(4).says(&["outcome unknown"]);
    sandbox.runbook("resume --yes").exits(3).says(&["unreachable"]);
    sandbox.set_link(true);
    sandbox.write("gate", "");
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log(), "a slow done answer");
}

#[test]
#[ignore = "needs sshd: make test"]
fn one_signal_stops_at_a_safe_point_and_a_second_at_once() {
    let sandbox = Sandbox::new();
    let applying = slow_book(&sandbox).start("");
    sandbox.await_log("a slow");
    applying.signal("TERM");
    sandbox.write("gate", "");
    applying.finish().exits(4).says(&["safe point"]);
    assert_eq!(sandbox.log(), "a slow done");

    let sandbox = Sandbox::new();
    let applying = slow_book(&sandbox).start("");
    sandbox.await_log("a slow");
    applying.signal("INT");
    applying.signal("TERM");
    applying.finish().exits(4).says(&["May still be running: slow on h1", "runbook resume"]);
    sandbox.write("gate", "");
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log(), "a slow done answer");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_failure_can_be_kept_and_a_failed_undo_retried() {
    let sandbox = Sandbox::new();
    let stuck = "\n- {id: stuck, hosts: h1, run: ':', undo: {run: 'ls @/freed && echo -stuck >> @/log'}}";
    sandbox.book(&format!("steps:{}{stuck}{FRAGILE}", step("a"))).apply("--no-rollback").exits(4);
    assert_eq!(sandbox.log(), "a fragile");
    sandbox.runbook("rollback --yes").exits(4).says(&["the undo of stuck on h1 failed"]);
    sandbox.write("freed", "");
    sandbox.runbook("rollback --yes").exits(0);
    assert_eq!(sandbox.log(), "a fragile -fragile -stuck -a");
    sandbox.runbook("resume --yes").exits(0).says(&["Nothing to do"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_journal_that_cannot_be_written_stops_all_change() {
    let sandbox = Sandbox::new();
    let ids: Vec<String> = (0..12).map(|number| format!("s{number}")).collect();
    sandbox.book(&format!("steps:{}", ids.iter().map(|id| step(id)).collect::<String>()));
    // A limit on file size fails a write part-way, as a full disk does.
    let limited = format!("trap '' XFSZ; ulimit -f 20; exec {RUNBOOK} apply book.yaml -i inventory.ini --yes");
    run(sandbox.program("sh").args(["-c", &limited])).exits(4).says(&["cannot write the journal"]);
    let journal = sandbox.read(&format!("state/runs/{}/journal.jsonl", sandbox.latest_run()));
    let announced =
        journal.split_inclusive('\n').filter(|line| line.contains("task_started") && line.ends_with('\n')).count();
    assert!((1..12).contains(&announced));
    assert_eq!(sandbox.log(), ids[..announced].join(" "));
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log(), ids.join(" "));
}
