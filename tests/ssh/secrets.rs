//! Planted and minted secrets.

use std::process::Command;

use crate::harness::{FRAGILE, Sandbox};
use crate::support::{Watched, files, run};

const PLANTED: &str = "planted-it's-\"me\"";
const BOOK: &str = r#"
params: {word: {secret: true, default: null}}
steps:
- {id: mint, hosts: h1, run: "od -An -N12 -tx1 /dev/urandom | tr -d ' ' | tee @/minted", secret: true, undo: {run: ':'}}
- id: tell
  hosts: h1
  env: {WORD: "{{ word }}", LOUD: "{{ word | upper }}", MINTED: "{{ steps.mint.stdout }}"}
  run: |
    echo "readable $WORD $LOUD $MINTED" >&2
    printf ab; printf cdef.01234567; sleep 0.2; printf '%s\n' 89abcdef
    cat @/.ssh/id_ed25519
    echo tell >> @/log; until [ -e @/gate ] || [ ! -e @/log ]; do sleep 0.05; done
  undo: {run: 'echo "$WORD"', env: {WORD: "{{ word }}"}}
- {hosts: h1, file.write: {path: '@/conf', content: "a={{ word }}\nb={{ steps.mint.stdout }}\nc={{ hostvars.h1.db_password }}"}}"#;

#[test]
#[ignore = "needs sshd: make test"]
fn secrets_reach_their_commands_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory.ini", &(sandbox.read("inventory.ini") + "db_password=in-the-inventory\n"));
    sandbox.write("secrets.yaml", &format!("word: {PLANTED}"));
    let mut shown = sandbox
        .book(BOOK)
        .runbook("plan book.yaml -i inventory.ini -e @secrets.yaml -vvv --out plan.json")
        .exits(0)
        .all();

    let applying = Watched::start(&mut sandbox.command("apply --plan plan.json -e @secrets.yaml -vvv --yes"));
    sandbox.await_log("tell");
    shown += &run(Command::new("ps").args(["-eww", "-o", "args"])).stdout;
    shown += &applying.kill().all();
    sandbox.write("gate", "");
    sandbox.runbook("resume --yes").exits(2).says(&["-e word="]);
    shown += &sandbox.runbook("resume --yes -vvv -e @secrets.yaml").exits(0).all();
    let minted = sandbox.read("minted").trim().to_owned();
    assert_eq!(sandbox.read("conf"), format!("a={PLANTED}\nb={minted}\nc=in-the-inventory"));

    shown += &sandbox.runbook(&format!("rollback {} --yes -e @secrets.yaml", sandbox.latest_run())).exits(0).all();
    shown +=
        &sandbox.runbook("audit show").says(&["readable [redacted] [redacted] [redacted]", "abcdef.[redacted]"]).all();
    sandbox.runbook("report --out run.html").exits(0);
    shown += &(sandbox.read("plan.json") + &sandbox.read("run.html"));
    let (private, public): (Vec<_>, Vec<_>) =
        files(&sandbox.path("state")).into_iter().partition(|(path, _)| path.contains("/private/"));
    shown.extend(public.into_iter().map(|(_, text)| text));

    let key = sandbox.read(".ssh/id_ed25519").lines().nth(2).unwrap().to_owned();
    for secret in ["planted-it", "PLANTED-IT", &minted, "0123456789abcdef", &key, "in-the-inventory"] {
        assert_eq!(shown.lines().find(|line| line.contains(secret)), None);
    }
    assert!(!private.is_empty() && private.iter().all(|(_, text)| !text.contains("planted-it")));
}

#[track_caller]
fn assert_nowhere(sandbox: &Sandbox, shown: &str, secrets: &[&str]) {
    sandbox.runbook("report --out run.html").exits(0);
    let shown = format!("{shown}{}{}", sandbox.runbook("audit show").all(), sandbox.read("run.html"));
    for (place, text) in files(&sandbox.path("state")).into_iter().chain([("the screen".to_owned(), shown)]) {
        for secret in secrets {
            assert_eq!(text.lines().find(|line| line.contains(secret)), None, "{secret} is in {place}");
        }
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn short_and_numeric_secrets_and_keys_are_stored_nowhere() {
    let sandbox = Sandbox::new();
    sandbox.write_vault("group_vars/all.yml", "pin: 58203917\nshort: q7!zx\n");
    sandbox.add_variables("api_key=AKIA-falcon-77\nclient_key=/etc/ssl/client.pem");
    sandbox.book(
        r#"steps:
- hosts: h1
  env: {A: "{{ hostvars.h1.pin }}", B: "{{ hostvars.h1.short }}", C: "{{ hostvars.h1.api_key }}"}
  run: echo $A $B $C {{ hostvars.h1.client_key }} | tee @/got; echo "user:$C" | base64
  undo: {run: ':'}"#,
    );
    let shown = sandbox.apply("--vault-password-file password").exits(0).all();
    let explained =
        sandbox.runbook("inventory -i inventory.ini --host h1 --explain --vault-password-file password").exits(0);
    assert_eq!(sandbox.read("got"), "58203917 q7!zx AKIA-falcon-77 /etc/ssl/client.pem\n");
    assert_nowhere(&sandbox, &(shown + &explained.all()), &["58203917", "q7!zx", "falcon", "S0lBLWZhbGNvbi03"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn no_secret_variable_reaches_a_commands_arguments() {
    let sandbox = Sandbox::new();
    sandbox.write_vault("group_vars/all.yml", "vault_db: kestrel-42\n");
    sandbox.add_variables("db_password=merlin-42\ndsn=db://{{ vault_db }}");
    for (name, code) in [("db_password", 2), ("vault_db", 3), ("dsn", 3)] {
        sandbox.book(&format!(
            "steps:\n- {{hosts: h1, run: 'mysql -p{{{{ hostvars[inventory_hostname].{name} }}}}', irreversible: true}}"
        ));
        sandbox.apply("--vault-password-file password").exits(code).says(&["process list"]);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_private_file_gets_no_diff_and_a_new_secret_one_is_private() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo DB_URL=postgres://app:harrier@db > env; chmod 600 env");
    sandbox.book(
        "params: {word: {secret: true}}\nsteps:\n- {hosts: h1, file.write: {path: '@/env', content: new}}
- {hosts: h1, file.write: {path: '@/conf', content: 'db: {{ word | tojson }}'}}\n- {hosts: h1, file.write: {path: '@/open', content: x}}",
    );
    let shown = sandbox.apply("-e word=Tr0ub\"4dor").exits(0).all();
    assert_eq!(["env", "conf", "open"].map(|name| sandbox.mode(name)), [0o600, 0o600, 0o644]);
    assert_nowhere(&sandbox, &shown, &["harrier", "Tr0ub"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_short_secret_garbles_nothing_and_a_long_one_is_masked() {
    let sandbox = Sandbox::new();
    let secrets = "\n- {hosts: h1, run: echo 1, secret: true, undo: {run: ':'}}\n- {hosts: h1, run: seq 100000000 100099999, secret: true, undo: {run: ':'}}";
    let stopped = sandbox
        .book(&format!("steps:{secrets}\n- {{hosts: h1, run: expr 100050000 + 1, undo: {{run: ':'}}}}{FRAGILE}"))
        .apply("--no-rollback");
    stopped.exits(4).says(&["fragile on h1", &format!("runbook resume {}", sandbox.latest_run())]);
    assert!(!sandbox.runbook("audit show").all().contains("100050001"));
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_secret_that_differs_on_resume_is_noticed() {
    let sandbox = Sandbox::new();
    let tell = "\n- {hosts: h1, env: {W: '{{ word }}'}, run: 'echo $W >> @/log', irreversible: true}";
    sandbox.book(&format!("params: {{word: {{secret: true}}}}\nsteps:{tell}\n- pause: One{tell}\n- pause: Two{tell}"));
    sandbox.apply("-e word=hunter2secret").exits(4);
    sandbox
        .runbook("resume --yes -e word=hunter3secret")
        .exits(2)
        .says(&["`word` is not the one that the run has used"]);
    sandbox.runbook("resume --yes -e word=hunter3secret --accept-changed-secrets").exits(4);
    sandbox.runbook("resume --yes -e word=hunter2secret").exits(2);
    sandbox.runbook("resume --yes -e word=hunter3secret").exits(0);
    assert_eq!(sandbox.log(), "hunter2secret hunter3secret hunter3secret");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_change_to_a_masked_value_is_drift() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "password=first\n");
    sandbox.book("params: {word: {secret: true}}\nsteps:\n- {id: w, hosts: h1, file.write: {path: '@/conf', content: \"password=new\\n\"}}");
    sandbox.runbook("plan book.yaml -i inventory.ini -e word=one-secret --out plan.json").exits(0);
    sandbox.write("conf", "password=second\n");
    sandbox.runbook("apply --plan plan.json -e word=one-secret").exits(3).says(&["a masked value of step `w`"]);
    sandbox.write("conf", "password=first\n");
    sandbox
        .runbook("apply --plan plan.json -e word=two-secret")
        .exits(3)
        .says(&["a masked value of the parameter `word`"]);
    sandbox.runbook("apply --plan plan.json -e word=one-secret").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn stderr_and_data_are_masked_and_the_printed_commands_are_not() {
    let sandbox = Sandbox::new();
    sandbox.write("minted", "Gannet-1234");
    sandbox.book(
        "params: {db_password: {}, login: {type: data}}\nsteps:
- {hosts: h1, env: {P: '{{ login.password }}'}, run: 'ping() { :; }; ping {{ login.host }}', irreversible: true}
- {id: postgres_restart, hosts: h1, secret: true, run: 'cat @/minted >&2; ls /no/postgresql', irreversible: true}",
    );
    let given = r#"-e db_password=postgres -e {"login":{"host":"db","password":"Topaz777"}}"#;
    let stopped =
        sandbox.apply(given).exits(4).says(&["--skip postgres_restart", "ls /no/postgresql", "with -e: db_password"]);
    sandbox.runbook("resume --yes").exits(2).says(&["-e db_password=VALUE"]);
    sandbox.runbook(&format!("resume --yes --skip postgres_restart {given}")).exits(0);
    assert_nowhere(&sandbox, &stopped.all(), &["Gannet", "Topaz"]);
}
