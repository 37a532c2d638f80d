//! Values mean what they mean in Ansible, or are refused before the first change.

use crate::harness::{Sandbox, step};
use crate::support::run;

const ONE: &str = "\n- {id: one, hosts: h1, run: 'echo v1.2 | tee -a @/log', irreversible: true}";

#[test]
#[ignore = "needs sshd: make test"]
fn text_that_says_false_guards_a_step() {
    let sandbox = Sandbox::new();
    sandbox.add_variables("wipe=false");
    let guarded =
        |when: &str| format!("steps:\n- {{hosts: h1, when: '{when}', run: echo wiped >> @/log, irreversible: true}}");
    sandbox.book(&guarded("hostvars[inventory_hostname].wipe | bool")).apply("").exits(0);
    sandbox.book(&guarded("true if hostvars.h1.wipe else false")).apply("").exits(3).says(&["add `| bool`"]);
    assert_eq!(sandbox.log(), "");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_mode_is_the_same_from_wherever_it_comes() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir group_vars; printf 'key_mode: 0400\nfrom_json: 420\n' > group_vars/all.yml");
    let write = |name: &str, mode: &str| {
        format!("\n- {{hosts: h1, file.write: {{path: '@/{name}', content: x, mode: '{{{{ {mode} }}}}'}}}}")
    };
    let steps = write("a", "hostvars[inventory_hostname].key_mode") + &write("b", "key_mode");
    sandbox.book(&format!("params: {{key_mode: {{}}}}\nsteps:{steps}")).apply("").exits(0);
    assert_eq!([sandbox.mode("a"), sandbox.mode("b")], [0o400; 2]);
    sandbox.book(&format!("steps:{}", write("c", "hostvars.h1.from_json"))).apply("").exits(3).says(&["decimal"]);
    assert_eq!(sandbox.runbook("inventory -i inventory.ini --host h1").json()["key_mode"], 256);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_version_never_loses_its_zero() {
    let sandbox = Sandbox::new();
    sandbox.add_variables("ver=1.30\npackage=kubeadm={{ ver }}\nratio=1.5");
    let echo = |name: &str| {
        format!("steps:\n- {{hosts: h1, run: 'echo {{{{ hostvars.h1.{name} }}}} >> @/log', irreversible: true}}")
    };
    for name in ["ver", "package"] {
        sandbox.book(&echo(name)).apply("").exits(3).says(&["unquoted 1.30 is the number 1.3"]);
    }
    sandbox.book(&echo("ratio")).apply("").exits(0);
    assert_eq!(sandbox.log(), "1.5");
}

#[test]
#[ignore = "needs sshd: make test"]
fn extra_vars_are_read_as_ansible_reads_them() {
    let sandbox = Sandbox::new();
    sandbox.book("params: {a: {default: x}, b: {default: y}}\nsteps:\n- {hosts: h1, run: 'echo {{ a }}+{{ b }} >> @/log', irreversible: true}");
    for given in ["a=1 b=2", r#"{"a": 3}"#, "a=apt-get -y upgrade"] {
        run(sandbox.command("apply book.yaml -i inventory.ini --yes -e").arg(given)).exits(0);
    }
    assert_eq!(sandbox.log(), "1+2 3+y apt-get -y upgrade+y");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_command_fails_at_its_first_failing_line_and_an_undo_does_not() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!(
        "preconditions:\n- {{hosts: h1, run: \"test -e /no/such/file\\ntest -d /\"}}\nsteps:{}",
        step("a")
    ));
    sandbox.apply("").exits(3);
    sandbox.book(r#"steps: [{hosts: h1, run: "cp missing backup\necho done >> @/log", undo: {run: "rm backup\necho undone >> @/log"}}]"#);
    sandbox.apply("").exits(1);
    assert_eq!(sandbox.log(), "undone");
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_empty_value_deletes_nothing_and_no_value_reaches_a_second_shell() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir data; touch data/kept");
    let remove = "\n- {hosts: h1, run: 'rm -rf @/data/{{ sub }}', irreversible: true}";
    sandbox.book(&format!("params: {{sub: {{default: null}}}}\nsteps:{remove}")).apply("").exits(3).says(&["is null"]);
    let empty = "\n- {id: none, hosts: h1, run: ':', read_only: true}";
    sandbox
        .book(&format!("steps:{empty}{}", remove.replace("sub", "steps.none.stdout")))
        .apply("")
        .exits(3)
        .says(&["an empty value"]);
    assert!(sandbox.path("data/kept").exists());

    sandbox.book("params: {v: {}}\nsteps:\n- {hosts: h1, run: \"sh -c 'echo {{ v }}'\", irreversible: true}");
    sandbox.runbook("validate book.yaml").exits(2).says(&["book.yaml:5", "passed to `sh`"]);
    sandbox.book("params: {d: {}}\nsteps:\n- {hosts: h1, run: 'mkdir -p {{ d }}', irreversible: true}");
    sandbox.apply("-e d=~/backup").exits(3).says(&["a directory called `~`"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_resumed_run_reads_bare_names_as_the_plan_did() {
    let sandbox = Sandbox::new();
    let inventory = sandbox.read("inventory.ini");
    sandbox.add_variables("motto=a; $(b)\napi_token=Wombat_41");
    let command = "echo {{ motto }} {{ motto | quote }} $TOKEN >> @/log";
    let step = format!("{{hosts: h1, env: {{TOKEN: '{{{{ api_token }}}}'}}, run: '{command}', irreversible: true}}");
    sandbox.book(&format!("steps:\n- pause: Wait\n- {step}")).apply("").exits(4);

    sandbox.write("inventory.ini", &inventory);
    sandbox.runbook("resume --yes").says(&["does not store the secret variable `api_token`"]);
    sandbox.add_variables("motto=changed\napi_token=Wombat_41");
    sandbox.runbook("resume --yes").exits(0);
    assert_eq!(sandbox.log().trim(), "a; $(b) a; $(b) Wombat_41");
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_faulty_template_is_found_before_the_first_change() {
    let sandbox = Sandbox::new();
    sandbox.add_variables("port=1");
    for (keys, code, words) in [
        ("run: \"echo {{ steps.one.stdout.splt('.')[0] }}\"", 2, "unknown method `splt`"),
        ("run: ':', when: steps.one.stdout is mach('v')", 2, "unknown test `mach`"),
        ("run: 'echo {{ prot }}', when: steps.one.changed", 2, "did you mean `port`?"),
        (
            "run: \"echo {{ steps.one.stdout }} {{ hostvars[inventory_hostname]['prot'] }}\"",
            3,
            "`hostvars.h1.prot` is undefined",
        ),
        ("run: 'echo {{ hostvars.h1.prot }}', when: steps.one.changed", 3, "no host has the variable `prot`"),
    ] {
        sandbox
            .book(&format!("steps:{ONE}\n- {{hosts: h1, {keys}, irreversible: true}}"))
            .apply("")
            .exits(code)
            .says(&[words]);
        assert_eq!(sandbox.log(), "");
    }
    let guarded = "run: 'echo {{ hostvars.h1.prot }}', when: steps.one.changed and hostvars.h1.prot is defined";
    sandbox.book(&format!("steps:{ONE}\n- {{hosts: h1, {guarded}, irreversible: true}}")).apply("").exits(0);
}
