//! The language, and rollback.

use std::os::unix::fs::PermissionsExt;

use crate::harness::{FRAGILE, Sandbox, step};
use crate::support::{eventually, files, run};

#[test]
#[ignore = "needs sshd: make test"]
fn results_flow_to_later_steps_and_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.book(
        r#"
params: {word: {}}
steps:
- {id: name, hosts: web, run: "printf '%s\n\n' '{{ inventory_hostname }} {{ word }}'", read_only: true}
- {id: each, hosts: h2, for_each: [1, 2], run: "echo $(( {{ item | raw }} * 2 ))", read_only: true}
- {id: never, hosts: h1, when: word == '', run: exit 1, read_only: true}
- assert: {that: "steps.never.skipped and not steps.name.changed and steps.each.items[1].stdout == '4'"}
- hosts: "web:!h3"
  serial: 1
  run: printf '%s|' "{{ steps.name.stdout }}" "$FIRST" "$(cat)" >> @/out
  env: {FIRST: "{{ steps.name.hosts.h1.rc }}"}
  stdin: "{{ groups.web | length }}"
  irreversible: true"#,
    );
    let word = "$(touch pwned) '\"` {{ 1 }}";
    run(sandbox.command("apply book.yaml -i inventory.ini --yes -e").arg(format!("word={word}"))).exits(0);
    assert_eq!(sandbox.read("out"), format!("h1 {word}|0|3|h2 {word}|0|3|"));
}

#[test]
#[ignore = "needs sshd: make test"]
fn independent_steps_run_side_by_side() {
    let sandbox = Sandbox::new();
    let meet = |mine: &str, other: &str| {
        format!(
            "\n- {{hosts: h1, needs: [], timeout: 20s, irreversible: true, run: 'touch @/{mine}; until [ -e @/{other} ]; do sleep 0.05; done'}}"
        )
    };
    sandbox.book(&format!("steps:{}{}", meet("a", "b"), meet("b", "a"))).apply("").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_failure_is_rolled_back_whole_with_the_failed_step_first() {
    let sandbox = Sandbox::new();
    sandbox.write("old", "before\n");
    std::fs::set_permissions(sandbox.path("old"), PermissionsExt::from_mode(0o640)).unwrap();
    let files = "\n- {hosts: h1, file.write: {path: '@/old', content: after, mode: 0600}}\n- {hosts: h1, file.write: {path: '@/new', content: x}}";
    sandbox
        .book(&format!("steps:{}{files}{}{FRAGILE}{}", step("a"), step("b"), step("c")))
        .apply("")
        .exits(1)
        .says(&["fragile on h1", "No such file"]);
    assert_eq!(sandbox.log(), "a b fragile -fragile -b -a");
    assert_eq!(
        (sandbox.read("old"), sandbox.path("old").metadata().unwrap().permissions().mode() & 0o777),
        ("before\n".into(), 0o640)
    );
    assert!(!sandbox.path("new").exists() && !sandbox.path("host-state/lock").exists());
}

#[test]
#[ignore = "needs sshd: make test"]
fn past_the_point_of_no_return_only_the_failed_step_is_undone() {
    let sandbox = Sandbox::new();
    let cut = "\n- {id: cut, hosts: h1, run: 'echo cut >> @/log', irreversible: true}";
    sandbox.book(&format!("steps:{}{cut}{}{FRAGILE}", step("a"), step("b")));
    sandbox.apply("").exits(4).says(&["runbook resume", "runbook rollback"]);
    assert_eq!(sandbox.log(), "a cut b fragile -fragile");
    let preview = sandbox.runbook("rollback --dry-run --output json").exits(0).json();
    assert_eq!(preview["undo"], serde_json::json!([{"step": "b", "host": "h1"}]));
    assert_eq!(preview["cannot_be_undone"].as_array().unwrap().len(), 2);
    sandbox.runbook("rollback --yes").exits(0);
    sandbox.write("mended", "");
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log(), "a cut b fragile -fragile -b b fragile");
}

#[test]
#[ignore = "needs sshd: make test"]
fn nothing_changes_without_preconditions_confirmation_or_work() {
    let sandbox = Sandbox::new();
    let checks = "done_when:\n- {hosts: h1, run: grep a @/log}\npreconditions:\n- {name: one, hosts: h1, run: ls @/1}\n- {name: two, hosts: h2, run: ls @/2}";
    sandbox.book(&format!("{checks}\nsteps:{}", step("a"))).apply("").exits(3).says(&["one, on h1", "two, on h2"]);
    sandbox.runbook("plan book.yaml -i inventory.ini").exits(3);
    ["1", "2"].iter().for_each(|name| sandbox.write(name, ""));
    sandbox.runbook("apply book.yaml -i inventory.ini").exits(3).says(&["--yes"]);
    assert!(sandbox.log().is_empty() && !sandbox.path("state").exists() && !sandbox.path("host-state").exists());
    sandbox.apply("").exits(0);
    sandbox.apply("").exits(0).says(&["Nothing to do"]);
    assert_eq!(sandbox.log(), "a");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_used_runbook_rolls_over_hosts_and_returns_outputs() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "inner.yaml",
        "version: 1\nname: inner\nparams: {node: {type: host}}\noutputs: {said: '{{ steps.up.stdout }}'}\nsteps:
- {id: down, hosts: '{{ node }}', run: 'echo down-{{ node }} >> @/log', undo: {run: 'echo undo-{{ node }} >> @/log'}}
- {id: up, hosts: '{{ node }}', run: 'echo up-{{ node }} | tee -a @/log', undo: {run: ':'}}",
    );
    sandbox.book(
        "steps:\n- {id: roll, use: inner.yaml, hosts: 'h1,h2', serial: 1, with: {node: '{{ inventory_hostname }}'}}
- assert: {that: steps.roll.hosts.h2.said != 'up-h2', message: as planned}",
    );
    sandbox.apply("-v").exits(1).says(&["roll[h2]/up", "as planned"]);
    assert_eq!(sandbox.log(), "down-h1 up-h1 down-h2 up-h2 undo-h2 undo-h1");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_check_that_stops_on_failure_keeps_the_changes_and_is_asked_again() {
    let sandbox = Sandbox::new();
    let check = "\n- {hosts: h1, run: 'test -e @/mended', read_only: true, on_failure: stop}";
    sandbox.book(&format!("steps:{}{check}", step("kept"))).apply("").exits(4);
    sandbox.write("mended", "");
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log(), "kept");
}

#[test]
#[ignore = "needs sshd: make test"]
fn until_repeats_and_a_timeout_ends_the_whole_process_group() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {id: n, hosts: h1, run: 'echo x >> @/log; wc -l < @/log', until: steps.n.stdout == '2' and rc == 0, irreversible: true}").apply("").exits(0);
    assert_eq!(sandbox.log(), "x x");
    for (mark, code) in [("read_only: true", 3), ("undo: {run: ':'}", 1)] {
        sandbox
            .book(&format!("steps:\n- {{hosts: h1, run: 'sleep 600 & echo $! > @/pid; wait', timeout: 2s, {mark}}}"))
            .apply("")
            .exits(code)
            .says(&["timed out"]);
        let status = format!("/proc/{}/cmdline", sandbox.read("pid").trim());
        eventually("the child has ended", 10, || std::fs::read(&status).unwrap_or_default().is_empty());
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_breached_invariant_halts_without_rolling_back() {
    let sandbox = Sandbox::new();
    let gate = "invariants:\n- {id: gate, hosts: h1, run: '! ls @/closed', timeout: 1s}";
    let close = "\n- {hosts: h1, run: touch @/closed, undo: {run: ':'}}";
    let waived = "\n- {hosts: h1, run: echo waived >> @/log, suspends: [gate], undo: {run: ':'}}";
    sandbox
        .book(&format!("{gate}\nsteps:{}{close}{waived}{}", step("a"), step("b")))
        .apply("")
        .exits(4)
        .says(&["invariant `gate`"]);
    assert_eq!(sandbox.log(), "a waived");
    std::fs::remove_file(sandbox.path("closed")).unwrap();
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log(), "a waived b");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_pause_asks_a_person_or_waits_for_resume() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!("params: {{who: {{}}}}\nsteps:{}\n- pause: Call {{{{ who }}}}{}", step("a"), step("b")));
    sandbox.apply("-e who=ops").exits(4).says(&["Call ops", "\nPaused: run "]);
    sandbox.runbook("resume").exits(3);
    assert_eq!(sandbox.log(), "a");
    sandbox.runbook("resume --yes").exits(0);
    sandbox.converse("apply book.yaml -i inventory.ini", &[("who (string): ", "noc"), ("Type yes: ", "")]).exits(3);
    sandbox
        .converse(
            "apply book.yaml -i inventory.ini",
            &[("who (string): ", "noc"), ("Type yes: ", "yes"), ("Continue? Type yes: ", "yes")],
        )
        .exits(0);
    assert_eq!(sandbox.log(), "a b a b");
    sandbox.runbook("audit show").says(&["answer: who=noc", "answer: Go ahead? yes", "answered yes"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_failure_beside_a_pause_is_not_called_a_pause() {
    let sandbox = Sandbox::new();
    sandbox.book(
        "steps:
- {id: first, hosts: h1, irreversible: true, run: 'true'}
- {id: fails, hosts: h1, irreversible: true, run: 'touch @/started; sleep 2; exit 7'}
- {id: waits, needs: [first], hosts: h1, read_only: true, run: 'until [ -e @/started ]; do sleep 0.05; done'}
- pause: Call ops",
    );
    sandbox.apply("").exits(4).says(&["Call ops", "\nerror: ", "\nStopped part-way: run "]);
    assert!(!sandbox.runbook("runs").says(&["stopped"]).all().contains("paused"));
}

#[test]
#[ignore = "needs sshd: make test"]
fn huge_and_binary_output_is_cut_and_cannot_control_the_terminal() {
    let sandbox = Sandbox::new();
    let noisy = r#"printf '\033[2J\233<script>\377\n' >&2; yes | head -c 5000000; exit 1"#;
    let ran = sandbox
        .book(&format!("steps:\n- hosts: h1\n  undo: {{run: ':'}}\n  run: {noisy}"))
        .apply("")
        .exits(1)
        .says(&["\\u{1b}[2J"]);
    sandbox.runbook("report --out run.html").exits(0);
    let audit = sandbox.runbook("audit show").says(&["output cut"]);
    let page = sandbox.read("run.html");
    assert!(!(ran.all() + &audit.all() + &page).contains('\x1b'));
    assert!(
        page.contains("&lt;script&gt;")
            && !page.contains("<script")
            && !page.contains("http://")
            && page.contains("<svg")
    );
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_undo_has_its_steps_environment_and_keeps_a_later_edit() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "first");
    let write = "- {hosts: h1, file.write: {path: '@/conf', content: second}}";
    sandbox
        .book(&format!(
            "steps:\n{write}\n- {{hosts: h1, env: {{WORD: kept}}, run: ':', undo: {{run: 'echo $WORD >> @/log'}}}}"
        ))
        .apply("")
        .exits(0);
    sandbox.write("conf", "by hand");
    sandbox.runbook(&format!("rollback {} --yes --overwrite", sandbox.latest_run())).exits(0).says(&["conf.undone"]);
    assert_eq!((sandbox.log(), sandbox.read("conf")), ("kept".into(), "first".into()));
    assert!(files(&sandbox.path("host-state/aside")).iter().any(|(_, text)| text == "by hand"));
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_used_runbooks_invariants_guard_later_steps() {
    let sandbox = Sandbox::new();
    sandbox.write("inner.yaml", "version: 1\nname: inner\ninvariants:\n- {hosts: h1, run: '! ls @/closed', timeout: 1s}\nsteps:\n- {hosts: h1, run: touch @/closed, undo: {run: ':'}}");
    sandbox.book(&format!("steps:\n- use: inner.yaml{}", step("a"))).apply("").exits(4).says(&["the invariant `! ls"]);
    assert_eq!(sandbox.log(), "");
}

#[test]
#[ignore = "needs sshd: make test"]
fn cut_output_and_secrets_that_come_indirectly_are_kept_out_of_commands() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {id: a, hosts: h1, run: seq 400000, read_only: true}\n- {hosts: h1, run: cat, stdin: '{{ steps.a.stdout }}', irreversible: true}");
    sandbox.apply("").exits(3).says(&["output that was cut"]);
    sandbox.book("params: {word: {secret: true}}\nsteps:\n- {hosts: h1, for_each: ['{{ word }}'], run: 'echo {{ item }}', irreversible: true}");
    sandbox.apply("-e word=not-in-argv").exits(3).says(&["process list"]);
}
