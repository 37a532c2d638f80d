//! A run has one true journal, and a rollback overwrites nothing unasked.

use crate::harness::{FRAGILE, SLOW, Sandbox, step};

#[test]
#[ignore = "needs sshd: make test"]
fn a_copy_that_is_out_of_date_is_refused() {
    let sandbox = Sandbox::new();
    let applying = sandbox.book(&format!("steps:{SLOW}{}\n- pause: Wait", step("two"))).start("");
    sandbox.await_log("slow");
    sandbox.sh("cp -a state copy");
    sandbox.runbook("rollback --yes --state-dir copy").exits(3).says(&["and still running"]);
    sandbox.runbook("abandon --yes --state-dir copy").exits(3).says(&["and still running"]);
    sandbox.write("gate", "");
    applying.finish().exits(4);
    crate::support::eventually("its connection has ended", 10, || {
        sandbox.runbook("rollback --yes --state-dir copy").exits(3).all().contains("out of date")
    });
    sandbox.runbook("resume --yes").exits(0);

    let id = sandbox.latest_run();
    sandbox.sh("rm -r copy; cp -a state copy");
    sandbox.runbook(&format!("rollback {id} --yes")).exits(0);
    sandbox.runbook(&format!("rollback {id} --yes --state-dir copy")).exits(3).says(&["out of date"]);
    assert_eq!(sandbox.log(), "slow done two -two -slow");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_command_whose_record_is_lost_is_not_started_again() {
    let sandbox = Sandbox::new();
    let applying = sandbox.book(&format!("steps:{SLOW}{}", step("late"))).start("");
    sandbox.await_log("slow");
    applying.kill();
    sandbox.write("gate", "");
    sandbox.await_log("slow done");
    sandbox.sh("until ls host-state/jobs/*/*.rc; do sleep 0.05; done; rm -r host-state/jobs");
    sandbox.runbook("rollback --yes").exits(3).says(&["no record of it"]);
    sandbox.runbook("resume --yes").exits(3).says(&["no record of it", "--skip slow"]);
    sandbox.runbook("resume --yes --skip slow").exits(0);
    assert_eq!(sandbox.log(), "slow done late");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_rollback_asks_before_it_overwrites_later_work() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "v0\n");
    sandbox
        .book("params: {v: {}}\nsteps:\n- {id: w, hosts: h1, file.write: {path: '@/conf', content: \"{{ v }}\\n\"}}");
    let [first, second] = ["v1", "v2"].map(|version| {
        sandbox.apply(&format!("-e v={version}")).exits(0);
        sandbox.latest_run()
    });
    sandbox.runbook(&format!("rollback {first} --dry-run")).exits(0).says(&["conf has changed", "| -v2", &second]);
    sandbox.runbook(&format!("rollback {first} --yes")).exits(3).says(&["--overwrite"]);
    sandbox.runbook(&format!("rollback {second} --yes")).exits(0);
    sandbox.write("conf", "by hand\n");
    sandbox.runbook(&format!("rollback {first} --yes")).exits(3).says(&["| -by hand"]);
    sandbox.write("conf", "v1\n");
    sandbox.runbook(&format!("rollback {first} --yes")).exits(0);
    assert_eq!(sandbox.read("conf"), "v0\n");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_resume_that_fails_does_not_overwrite_a_later_edit_either() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!(
        "steps:\n- {{hosts: h1, file.write: {{path: '@/conf', content: ours}}}}\n- pause: Wait{FRAGILE}"
    ));
    sandbox.apply("").exits(4);
    sandbox.write("conf", "by hand");
    sandbox.runbook("resume --yes").exits(4);
    assert_eq!(sandbox.read("conf"), "by hand");
}
