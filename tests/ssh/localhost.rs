//! Steps on the operator's own machine.

use std::os::unix::process::CommandExt;

use crate::harness::{FRAGILE, SLOW, Sandbox, step};
use crate::support::{Ran, Watched, files, run, under_test};

fn local(steps: &str) -> String {
    steps.replace("hosts: h1", "hosts: localhost")
}

fn on_another_machine(sandbox: &Sandbox, line: &str) -> Ran {
    let script = format!("hostname another && exec {} {line}", under_test());
    run(sandbox.program("unshare").args(["--uts", "sh", "-c", &script]))
}

#[test]
#[ignore = "needs sshd: make test"]
fn local_steps_need_no_ssh_and_are_undone_in_the_runbooks_directory() {
    let sandbox = Sandbox::new();
    sandbox.add_variables("greeting=hello\nansible_become=true");
    sandbox.sh("mkdir books; echo old > books/file");
    sandbox.write(
        "books/book.yaml",
        "version: 1\nname: test\nsteps:
- {id: look, hosts: localhost, run: cat file, read_only: true}
- hosts: localhost
  run: echo {{ steps.look.hosts.localhost.stdout }} {{ hostvars.localhost.greeting }} > made
  undo: {run: rm made}
- {hosts: localhost, file.write: {path: '@/books/file', content: new}}",
    );
    sandbox.runbook("apply books/book.yaml -i inventory.ini --yes").exits(0);
    assert_eq!(sandbox.sh("cat books/made books/file"), "old hello\nnew");
    let mut rollback = sandbox.command(&format!("rollback {} --yes", sandbox.latest_run()));
    run(rollback.current_dir(sandbox.path(".ssh"))).exits(0);
    assert_eq!(sandbox.sh("ls books | xargs; cat books/file"), "book.yaml file\nold");
    assert_eq!(sandbox.connections(), 0);
    assert_eq!(sandbox.sh("ls state/localhost | xargs"), "aside history");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_local_command_outlives_the_process_holds_the_lock_and_runs_once() {
    let sandbox = Sandbox::new();
    let applying = sandbox.book(&format!("steps:{}{}", local(SLOW), step("remote"))).start("");
    sandbox.await_log("slow");
    sandbox
        .book(&local(&format!("steps:{}", step("other"))))
        .apply("")
        .exits(3)
        .says(&["localhost", "and still running"]);
    applying.kill();
    let mut resuming = Watched::start(&mut sandbox.command("resume --yes"));
    resuming.reach("locks_taken", "");
    sandbox.write("gate", "");
    resuming.finish().exits(0);
    assert_eq!(sandbox.log(), "slow done remote");
}

#[test]
#[ignore = "needs sshd: make test"]
fn ctrl_c_lets_a_local_command_end_and_then_stops() {
    let sandbox = Sandbox::new();
    sandbox.book(&local(&format!("steps:{SLOW}{}", step("next"))));
    let applying = Watched::start(sandbox.command("apply book.yaml -i inventory.ini --yes").process_group(0));
    sandbox.await_log("slow");
    applying.signal_group("INT");
    sandbox.sh("sleep 0.5; touch gate");
    applying.finish().exits(4);
    assert_eq!(sandbox.log(), "slow done");
    sandbox.runbook("rollback --yes").exits(0);
    assert_eq!(sandbox.log(), "slow done -slow");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_timeout_ends_a_local_command_with_its_children() {
    for (mark, exit) in [("read_only: true", 3), ("undo: {run: ':'}", 1)] {
        let sandbox = Sandbox::new();
        let command = "sleep 60 & echo $! > @/log; wait";
        sandbox.book(&format!("steps: [{{hosts: localhost, timeout: 2s, run: '{command}', {mark}}}]"));
        sandbox.apply("").exits(exit).says(&["timed out after 2s"]);
        let has_ended = || sandbox.sh("cat /proc/$(cat log)/cmdline 2> /dev/null || :").is_empty();
        crate::support::eventually("the child has ended", 10, has_ended);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_local_commands_secrets_are_masked() {
    let sandbox = Sandbox::new();
    sandbox.write("secret.yaml", "password: staple-of-a-battery");
    sandbox.book(
        "params: {password: {}}
steps: [{hosts: localhost, env: {WORD: '{{ password }}'}, run: 'echo $WORD | tee @/log; false', undo: {run: ':'}}]",
    );
    let said = sandbox.apply("-e @secret.yaml").exits(1).says(&["[redacted]"]).all();
    assert_eq!(sandbox.log(), "staple-of-a-battery");
    for (place, text) in files(&sandbox.path("state")).into_iter().chain([("the screen".to_owned(), said)]) {
        assert!(!text.contains("staple-of"), "{place}");
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_inventory_decides_what_is_local() {
    let sandbox = Sandbox::new();
    sandbox.write("look", "[ -z \"${RUNBOOK_STATE_DIR:-}\" ] && echo ssh || echo local");
    let book = |hosts: &str| {
        let command = "echo {{ inventory_hostname }}:$(sh @/look) >> @/log";
        sandbox.write("log", "");
        sandbox.book(&format!("steps: [{{hosts: '{hosts}', serial: 1, run: '{command}', irreversible: true}}]"))
    };
    book("all,!h2,!h3").apply("").exits(0);
    assert_eq!(sandbox.log(), "h1:ssh");
    book("h1,localhost").apply("").exits(0);
    assert_eq!(sandbox.log(), "h1:ssh localhost:local");
    sandbox.add_variables("[listed]\nlocalhost\nme ansible_connection=local");
    book("listed").apply("").exits(0);
    assert_eq!(sandbox.log(), "localhost:ssh me:local");
    sandbox.add_variables("[kube_node]\nme");
    book("me").apply("").exits(3).says(&["ansible_connection is `local`"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn this_machine_is_never_taken_for_a_host_of_the_cluster() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory.ini", "me ansible_connection=local\n");
    // Only planned, so that a broken guard cannot reboot the machine that runs the tests.
    let plan = |body: &str| sandbox.book(body).runbook("plan book.yaml -i inventory.ini");
    for action in ["host.reboot", "kube.cordon"] {
        plan(&format!("steps: [{{hosts: localhost, {action}: {{}}}}]")).exits(3).says(&["which is this machine"]);
    }
    plan("params: {node: {type: host, default: localhost}}\nsteps: [pause: x]").exits(2).says(&["unknown host"]);
    plan("steps: [assert: {that: 'cluster.hosts | length == 0'}]").exits(0);
    plan(&format!("steps: [{{hosts: me, wait.port: {{port: {}}}}}]", sandbox.port)).exits(0).says(&["is open"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn another_machine_neither_does_nor_undoes_a_local_step() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!("steps:{}{FRAGILE}{}", local(&step("early")), local(&step("late"))));
    sandbox.apply("--no-rollback").exits(4);
    on_another_machine(&sandbox, "resume --yes").exits(3).says(&["local steps belong to", "--skip late"]);
    on_another_machine(&sandbox, "rollback --yes").exits(3).says(&["--skip early"]);
    on_another_machine(&sandbox, "rollback --yes --skip early").exits(0);
    assert_eq!(sandbox.log(), "early fragile -fragile");
    let id = sandbox.latest_run();
    sandbox.runbook(&format!("abandon {id} --yes")).exits(0);
    assert!(!sandbox.path("state/localhost/lock").exists());
}
