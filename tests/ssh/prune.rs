//! `runbook prune`

use crate::harness::{Sandbox, step};

/// Moves the path to the host's `aside` directory in a run, and gives that run.
fn set_aside(sandbox: &Sandbox, path: &str) -> String {
    sandbox.book(&format!("steps:\n- {{hosts: h1, file.set_aside: {{path: @/{path}}}}}")).apply("").exits(0);
    sandbox.latest_run()
}

fn runs(sandbox: &Sandbox) -> Vec<String> {
    sandbox.sh("ls state/runs").lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_old_run_goes_with_its_files_on_the_host_and_an_unfinished_one_stays() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo old > config; mkdir -p host-state/restores; echo {} > host-state/restores/earlier.json");
    let finished = set_aside(&sandbox, "config");
    let failing = format!("steps:{}\n- {{hosts: h1, run: 'false', read_only: true}}", step("a"));
    sandbox.book(&failing).apply("--no-rollback").exits(4);
    let unfinished = sandbox.latest_run();

    sandbox.runbook("prune --yes").exits(0).says(&["Nothing to do"]);
    sandbox.runbook("prune --older-than 0s --dry-run").exits(0).says(&[&format!("host-state/aside/{finished}")]);
    sandbox.runbook("prune --older-than 0s").exits(3).says(&["add --yes"]);
    sandbox.runbook(&format!("prune {finished} {unfinished} --yes")).exits(3).says(&["is unfinished", "abandon"]);
    sandbox.runbook("prune --older-than 30 --yes").exits(2).says(&["unit"]);
    sandbox.runbook("prune ../runs --yes").exits(2);
    assert_eq!(sandbox.sh("cat $(find host-state/aside -name config)"), "old");

    sandbox.runbook("prune --older-than 0s --yes").exits(0).says(&["Deleted 1 run."]);
    assert_eq!(runs(&sandbox), [unfinished]);
    assert_eq!(sandbox.sh("ls host-state/aside; ls host-state/restores"), "earlier.json");
    sandbox.runbook("rollback --yes").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn etcd_data_goes_only_when_its_run_is_named() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir -p data/member/snap; echo precious > data/member/snap/db");
    let run = set_aside(&sandbox, "data");
    sandbox.runbook("prune --older-than 0s --etcd-data --yes").exits(2);
    sandbox.runbook("prune --etcd-data --yes").exits(2);
    sandbox.runbook(&format!("prune {run} --yes")).exits(3).says(&["set etcd data aside"]);
    let kept = sandbox.runbook("prune --older-than 0s --yes");
    assert_eq!(kept.code, Some(0));
    assert_eq!(sandbox.sh("cat $(find host-state/aside -name db)"), "precious");

    sandbox.obey(&kept, "--etcd-data").exits(0);
    assert_eq!(sandbox.sh("ls host-state/aside state/runs | grep -c ^2 || :"), "0");
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_latest_snapshot_stays() {
    let sandbox = Sandbox::new();
    let [_, latest, _] = [("a", "db"), ("b", "db"), ("c", "partial")].map(|(name, extension)| {
        sandbox.write(name, "");
        let run = set_aside(&sandbox, name);
        sandbox.sh(&format!("mkdir -p state/snapshots/{run}; touch state/snapshots/{run}/snapshot.{extension}"));
        run
    });
    sandbox.runbook("prune --older-than 0s --yes").exits(0).says(&["latest etcd snapshot", "Deleted 2 runs."]);
    assert_eq!(sandbox.sh("ls state/snapshots"), latest);
    assert_eq!(runs(&sandbox), [latest]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_run_stays_while_its_host_is_unreachable() {
    let sandbox = Sandbox::new();
    sandbox.write("config", "");
    let run = set_aside(&sandbox, "config");
    sandbox.set_link(false);
    let kept = sandbox.runbook("prune --older-than 0s --yes");
    assert_eq!((kept.code, runs(&sandbox)), (Some(0), vec![run.clone()]));

    sandbox.obey(&kept, "--ignore-unreachable").exits(0).says(&["Its files stay on h1."]);
    assert_eq!((runs(&sandbox), sandbox.sh("ls host-state/aside")), (Vec::new(), run));
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_host_that_has_moved_is_reached_with_the_given_inventory() {
    let sandbox = Sandbox::new();
    sandbox.write("config", "");
    let run = set_aside(&sandbox, "config");
    sandbox.sh("mv host-state moved; sed s/host-state/moved/ inventory.ini > today.ini");
    sandbox.runbook(&format!("prune {run} -i today.ini --yes")).exits(0);
    assert_eq!(sandbox.sh("ls moved/aside"), "");
}

#[test]
#[ignore = "needs sshd: make test"]
fn what_a_local_step_has_set_aside_is_deleted_too() {
    let sandbox = Sandbox::new();
    sandbox.write("config", "precious");
    sandbox.book("steps:\n- {hosts: localhost, file.write: {path: @/config, content: new}}").apply("").exits(0);
    let copies = || sandbox.sh("find . -path '*/aside/*' -name config | wc -l");
    assert_eq!(copies(), "1");
    sandbox.runbook("prune --older-than 0s -i missing.ini --yes").exits(2).says(&["missing.ini"]);
    sandbox.runbook("prune --older-than 0s --yes").exits(0).says(&["Deleted 1 run."]);
    assert_eq!(copies(), "0");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_run_stays_until_its_lock_is_released() {
    let sandbox = Sandbox::new();
    let failing = format!("steps:{}\n- {{hosts: h1, run: 'false', read_only: true}}", step("a"));
    sandbox.book(&failing).apply("--no-rollback").exits(4);
    sandbox.set_link(false);
    sandbox.runbook("abandon --yes").exits(0).says(&["a lock may be left behind"]);
    sandbox.set_link(true);

    let kept = sandbox.runbook("prune --older-than 0s --yes").exits(0).says(&["still holds the lock on h1"]);
    sandbox.obey(&kept, "abandon").exits(0);
    sandbox.runbook("prune --older-than 0s --yes").exits(0).says(&["Deleted 1 run."]);
    sandbox.book(&format!("steps:{}", step("b"))).apply("").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_damaged_run_stays_and_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("config", "");
    let run = set_aside(&sandbox, "config");
    for damage in ["sed -i 2d", "truncate -s 0"] {
        sandbox.sh(&format!("{damage} state/runs/{run}/journal.jsonl"));
        sandbox.runbook("runs").exits(0).says(&["damaged"]);
        sandbox.runbook(&format!("prune {run} --yes")).exits(3).says(&["is damaged", "by hand"]);
        sandbox.runbook("prune --older-than 0s --yes").exits(0).says(&[&format!("run {run} is kept")]);
        assert_eq!(sandbox.sh("ls host-state/aside"), run);
    }
}
