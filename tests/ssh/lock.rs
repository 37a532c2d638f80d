//! One run at a time.

use crate::harness::{SLOW, Sandbox, step};

#[test]
#[ignore = "needs sshd: make test"]
fn a_second_operator_is_refused_and_may_take_over() {
    let sandbox = Sandbox::new();
    let first = sandbox.book(&format!("steps:{SLOW}{}", step("late"))).start("");
    sandbox.await_log("slow");
    let holder = sandbox.latest_run();
    sandbox.runbook("resume --yes").exits(3).says(&["still running in another process"]);

    sandbox.book(&format!("steps:{}", step("other")));
    let account = whoami::username().unwrap();
    sandbox.apply("--state-dir theirs").exits(3).says(&[&holder, &account, "s ago", "--take-over"]);
    sandbox.apply("--state-dir theirs --take-over some-other-run").exits(3);
    sandbox.apply(&format!("--state-dir theirs --take-over {holder}")).exits(0);
    sandbox.runbook("audit show --state-dir theirs").says(&[&format!("taking over from run {holder}")]);

    sandbox.write("gate", "");
    first.finish().exits(4).says(&["the lock on h1 was"]);
    assert_eq!(sandbox.log(), "slow other done");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_lock_that_goes_during_a_quick_step_stops_the_next() {
    let sandbox = Sandbox::new();
    let quick = "\n- {id: quick, hosts: h1, run: 'echo quick >> @/log; rm @/host-state/lock', irreversible: true}";
    sandbox.book(&format!("steps:{quick}{}", step("late"))).apply("").exits(4).says(&["the lock on h1 was removed"]);
    assert_eq!(sandbox.log(), "quick");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_run_that_gets_its_link_back_looks_at_its_lock_first() {
    let sandbox = Sandbox::new();
    let first = sandbox.book(&format!("steps:{SLOW}")).start("");
    sandbox.await_log("slow");
    sandbox.set_link(false);
    sandbox.sh("rm host-state/lock");
    sandbox.set_link(true);
    first.finish().exits(4).says(&["the lock on h1 was removed"]);
    assert_eq!(sandbox.log(), "slow");
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_lock_outlasts_a_crash_and_covers_the_control_planes() {
    let sandbox = Sandbox::new();
    let with_own_dirs = sandbox.read("inventory.ini")
        + "[etcd]\ncp runbook_host_dir=@/cp-state\n[other]\nfar runbook_host_dir=@/far-state\n";
    sandbox.write("inventory.ini", &with_own_dirs);
    let first = sandbox.book(&format!("steps:{SLOW}")).start("");
    sandbox.await_log("slow");
    first.kill();
    sandbox
        .book("steps:\n- {hosts: far, run: ':', irreversible: true}")
        .apply("--state-dir theirs")
        .exits(3)
        .says(&["holds the lock on cp"]);
    sandbox.write("gate", "");
    sandbox.runbook("resume --yes").exits(0);
    sandbox.apply("--state-dir theirs").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn two_names_for_one_machine_share_its_lock_but_not_their_commands() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {hosts: web, run: 'echo x >> @/log', irreversible: true}").apply("").exits(0);
    assert_eq!(sandbox.log(), "x x x");
    assert_eq!(sandbox.sh("ls host-state"), "history");
}
