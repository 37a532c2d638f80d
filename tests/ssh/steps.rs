//! Lists of conditions, percentages, other users, and files from disk.

use crate::harness::{FRAGILE, Sandbox};
use crate::support::files;

const PASSWORD: &str = "correct-horse-battery";

/// One in which the user `nobody` can write `log` and in `open/`.
fn open_to_nobody() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("chmod 755 .; touch log; chmod 666 log; mkdir -m 777 open");
    sandbox
}

#[test]
#[ignore = "needs sshd: make test"]
fn every_condition_of_a_list_must_hold_and_a_later_one_may_rest_on_an_earlier() {
    let sandbox = Sandbox::new();
    sandbox.book(
        "steps:
- hosts: web
  when: [\"inventory_hostname != 'h1'\", \"{'h2': true, 'h3': false}[inventory_hostname]\"]
  run: echo {{ inventory_hostname }} >> @/log
  irreversible: true",
    );
    sandbox.apply("").exits(0);
    assert_eq!(sandbox.log(), "h2");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_percentage_is_rounded_down_to_at_least_one_host() {
    for (serial, log) in [("10%", "h1 -"), ("50%", "h1 -"), ("67%", "h1 h2 - -"), ("100%", "h1 h2 h3 - - -")] {
        let sandbox = Sandbox::new();
        // Each host of the first batch waits for the others, and fails. No further batch starts.
        let size = log.matches('-').count();
        sandbox.book(&format!(
            "steps:
- hosts: web
  serial: {serial}
  run: echo {{{{ inventory_hostname }}}} >> @/log; until [ $(wc -l < @/log) -ge {size} ]; do sleep 0.05; done; false
  timeout: 20s
  undo: {{run: 'echo - >> @/log'}}"
        ));
        sandbox.apply("").exits(1);
        assert_eq!(sandbox.sh("{ grep h log | sort; grep -v h log; } | xargs"), log, "{serial}");
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_command_and_its_undo_run_as_the_user_with_their_variables_and_input() {
    let sandbox = open_to_nobody();
    sandbox.book(&format!(
        "steps:
- {{id: who, hosts: h1, become_user: nobody, run: id -un, read_only: true}}
- hosts: h1
  become_user: '{{{{ steps.who.stdout }}}}'
  env: {{HOME: /elsewhere}}
  stdin: input
  run: echo $(id -un) $HOME $(cat) >> @/log
  undo: {{run: 'echo -$(id -un) $HOME >> @/log'}}
- {{hosts: h1, become_user: nobody, run: ':', undo: {{become_user: root, run: 'echo -$(id -un) >> @/log'}}}}{FRAGILE}"
    ));
    sandbox.apply("").exits(1).says(&["run: (as nobody) HOME=", "undo: (as nobody) echo", "undo: (as root) echo"]);
    assert_eq!(sandbox.log(), "nobody /elsewhere input fragile -fragile -root -nobody /elsewhere");

    sandbox.book("steps: [{hosts: h1, become_user: no-such-user, run: ':', irreversible: true}]");
    sandbox.apply("").exits(3).says(&["has no user `no-such-user`"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_users_command_outlives_the_link_runs_once_and_shows_no_secret() {
    let sandbox = open_to_nobody();
    sandbox.book(
        "params: {password: {}}
steps:
- hosts: h1
  become_user: nobody
  env: {WORD: '{{ password }}'}
  stdin: '{{ password }}'
  run: echo slow >> @/log; until [ -e @/gate ] || [ ! -e @/log ]; do sleep 0.05; done; echo ${#WORD} $(wc -c) >> @/log
  irreversible: true",
    );
    sandbox.write("secret.yaml", &format!("password: {PASSWORD}"));
    let applying = sandbox.start("-e @secret.yaml");
    sandbox.await_log("slow");
    let processes = sandbox.sh("cat /proc/[0-9]*/cmdline 2> /dev/null | tr '\\0' ' '");
    assert!(processes.contains("runuser -u nobody"));
    assert!(!processes.contains(PASSWORD));
    applying.kill();
    sandbox.set_link(false);
    sandbox.set_link(true);
    sandbox.write("gate", "");
    sandbox.runbook("resume --yes -e @secret.yaml").exits(0);
    assert_eq!(sandbox.log(), "slow 21 21");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_timeout_ends_a_users_command() {
    let sandbox = open_to_nobody();
    sandbox.book(
        "steps: [{hosts: h1, become_user: nobody, timeout: 3s, run: 'echo $$ >> @/log; sleep 60', undo: {run: ':'}}]",
    );
    sandbox.apply("").exits(1).says(&["timed out after 3s"]);
    assert_eq!(sandbox.sh("cat /proc/$(cat log)/cmdline 2> /dev/null || :"), "");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_file_is_written_with_the_users_rights_and_comes_back_with_its_owner() {
    let sandbox = open_to_nobody();
    sandbox.sh("echo old > open/old; chown nobody open/old; chmod 640 open/old");
    sandbox.book(
        "steps:
- {hosts: h1, become_user: nobody, for_each: [new, old], file.write: {path: '@/open/{{ item }}', content: text}}",
    );
    sandbox.apply("").exits(0).says(&["it is written as nobody"]);
    assert_eq!(sandbox.sh("stat -c %U:%a open/new open/old | xargs; cat open/*"), "nobody:644 nobody:640\ntexttext");
    sandbox.runbook(&format!("rollback {} --yes", sandbox.latest_run())).exits(0);
    assert_eq!(sandbox.sh("ls -A open; stat -c %U:%a open/old; cat open/old"), "old\nnobody:640\nold");

    sandbox.book("steps: [{hosts: h1, become_user: nobody, file.write: {path: '@/closed', content: text}}]");
    sandbox.apply("").exits(3).says(&["nobody may not write in", "owner: nobody"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn files_are_found_beside_their_runbook_and_a_run_keeps_them() {
    let sandbox = Sandbox::new();
    let verbatim = "\u{feff}{{ not a template }}\r\nno line end";
    sandbox.sh("mkdir parts");
    sandbox.write("parts/plain", verbatim);
    sandbox.write("parts/list.j2", "{# hosts #}\n{% for host in groups.web %}\n{{ host }}\n{% endfor %}\n");
    sandbox.write("parts/lone.j2", "{{ groups.web | length }}\n");
    sandbox.write(
        "parts/write.yaml",
        "version: 1\nname: write\nsteps:
- {hosts: h1, file.write: {path: '@/copied', src: plain}}
- {hosts: h1, file.write: {path: '@/listed', template: list.j2}}
- {hosts: h1, file.write: {path: '@/counted', template: lone.j2}}",
    );
    sandbox.book("steps:\n- pause: Wait\n- use: parts/write").apply("").exits(4).says(&["listed from list.j2"]);
    sandbox.sh("cp -a state elsewhere; rm parts/*.j2 book.yaml; echo edited > parts/plain");
    sandbox.runbook("resume --yes --state-dir elsewhere").exits(0).says(&["parts/plain has changed since"]);
    assert_eq!(["copied", "listed", "counted"].map(|name| sandbox.read(name)), [verbatim, "h1\nh2\nh3\n", "3\n"]);
    sandbox.runbook(&format!("rollback {} --yes --state-dir elsewhere", sandbox.latest_run())).exits(0);
    assert!(!sandbox.path("copied").exists());
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_saved_plan_notices_a_changed_file() {
    let sandbox = Sandbox::new();
    sandbox.write("motd", "one\n");
    sandbox.book("steps: [{hosts: h1, file.write: {path: '@/out', src: motd}}]");
    sandbox.runbook("plan book.yaml -i inventory.ini --out plan.json").exits(0).says(&["+one"]);
    sandbox.write("motd", "two\n");
    sandbox.runbook("apply --plan plan.json").exits(3).says(&["the file motd (1) has changed"]);
    sandbox.write("motd", "one\n");
    sandbox.runbook("apply --plan plan.json").exits(0);
    assert_eq!(sandbox.read("out"), "one\n");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_secret_in_a_template_reaches_only_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("conf.j2", "word {{ password | reverse }}\n");
    sandbox.book("params: {password: {}}\nsteps: [{hosts: h1, file.write: {path: '@/out', template: conf.j2}}]");
    sandbox.write("secret.yaml", &format!("password: {PASSWORD}"));
    let said = sandbox.apply("-e @secret.yaml").exits(0).all();
    let reversed: String = PASSWORD.chars().rev().collect();
    assert_eq!(sandbox.read("out"), format!("word {reversed}\n"));
    assert_eq!(sandbox.mode("out"), 0o600);
    for (place, text) in files(&sandbox.path("state")).into_iter().chain([("the screen".to_owned(), said)]) {
        assert!(!text.contains(&reversed), "{place}");
    }
}
