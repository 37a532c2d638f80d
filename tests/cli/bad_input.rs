//! Each fault gets its place and a hint, before any connection.

use std::net::TcpListener;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{RUNBOOK, Ran, run};

/// Applies `book` to an inventory whose hosts are a socket of ours, which must stay untouched.
fn refused(book: &str, arguments: &str) -> Ran {
    let dir = TempDir::new().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let inventory = format!(
        "[etcd]\ncp[1:4]\n[all:vars]\nold=cp1\nansible_host=127.0.0.1\nansible_port={}",
        listener.local_addr().unwrap().port()
    );
    std::fs::write(dir.path().join("i.ini"), inventory).unwrap();
    std::fs::write(dir.path().join("b.yaml"), format!("version: 1\nname: b\n{book}")).unwrap();
    let ran = run(Command::new(RUNBOOK)
        .args(["apply", "-i", "i.ini", "--yes", "--state-dir", "s"])
        .args(arguments.split(' '))
        .current_dir(&dir));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !dir.path().join("s").exists());
    ran.exits(2).says(&["hint: "])
}

#[test]
fn faults_in_a_runbook_name_file_line_and_remedy() {
    let look = "hosts: cp1, read_only: true, run:";
    for (steps, words) in [
        ("- {hsots: cp1, run: x, read_only: true}", &["b.yaml:4:4", "did you mean `hosts`?"][..]),
        ("- kube.drian: {node: cp1}", &["b.yaml:4:3", "did you mean `kube.drain`?"]),
        ("- kube.drain: {ndoe: cp1}", &["b.yaml:4:16", "did you mean `node`?"]),
        ("- {hosts: cp1, systemd.unit: {name: a, state: stoped}}", &["did you mean `stopped`?"]),
        ("- {hosts: cp1, run: x}", &["b.yaml:4:16", "how it is undone"]),
        ("- {run: x, read_only: true}", &["needs `hosts`"]),
        (&format!("- {{id: a, needs: [b], {look} x}}\n- {{id: b, {look} x}}"), &["b.yaml:4:3", "cycle: a, b"]),
        (&format!("- {{id: one, {look} x}}\n- {{needs: [onf], {look} x}}"), &["b.yaml:5:12", "did you mean `one`?"]),
        (&format!("- {{id: a, {look} x}}\n- {{id: a, {look} x}}"), &["used twice"]),
        (
            &format!("- {{id: a, {look} x}}\n- {{needs: [], {look} '{{{{ steps.a.rc }}}}'}}"),
            &["b.yaml:5:", "add `a` to `needs`"],
        ),
        (&format!("- {{{look} '{{{{ hostvar }}}}'}}"), &["did you mean `hostvars`?"]),
        (&format!("- {{{look} '{{{{ 1 + }}}}'}}"), &["bad template"]),
        (&format!("- {{{look} 'echo `a {{{{ groups }}}}`'}}"), &["inside backticks"]),
        (&format!("- {{{look} 'a {{{{ key }}}}'}}\nparams: {{key: {{secret: true}}}}"), &["`env` or `stdin`"]),
        (&format!("- {{{look} x, timeout: soon, serial: 0}}"), &["not a duration", "not a whole number"]),
        ("- {hosts: 'etcd:!cp11', run: x, read_only: true}", &["b.yaml:4:11", "did you mean `cp1`?"]),
        ("- hosts: {{ node }}", &["b.yaml:4:", "quote"]),
        (&format!("- {{{look} '{{{{ groups | trimm }}}}'}}"), &["unknown filter `trimm`"]),
        (&format!("- {{id: a, {look} x}}\n- {{{look} '{{{{ steps.a.stdot }}}}'}}"), &["did you mean `stdout`?"]),
        (&format!("- {{{look} '{{{{ hostvars.cp1.db_password }}}}'}}"), &["`env` or `stdin`"]),
        ("- use: b.yaml", &["using itself"]),
        ("- pause: x\npreconditions:\n- kube.drain: {node: cp1}", &["a check cannot use"]),
        ("\t- x", &["b.yaml:4:", "not valid YAML"]),
    ] {
        refused(&format!("steps:\n{steps}"), "b.yaml").says(words);
    }
}

#[test]
fn validate_without_an_inventory_names_what_it_cannot_check() {
    let directory = tempfile::TempDir::new().unwrap();
    let path = directory.path().join("b.yaml");
    let step = "{hosts: all, run: 'echo {{ app_port }} {{ ansible_host }}', read_only: true}";
    std::fs::write(&path, format!("version: 1\nname: b\nsteps: [{step}]")).unwrap();
    let validate = |flags: &str| crate::runbook(&format!("validate {} {flags}", path.display()));
    validate("").exits(0).says(&["is valid", "are host variables: app_port; add -i"]);
    validate("-i h1,").exits(2).says(&["b.yaml:3:", "unknown name `app_port`", "no host has such a variable"]);
}

#[test]
fn faults_in_parameters_name_the_parameter() {
    for (arguments, words) in [
        ("replace-master.yaml -e new=cp4", &["missing parameter `old`", "-e old=HOST"][..]),
        ("replace-master -e old= -e new=cp4", &["parameter `old`: it is empty"]),
        ("replace-master -e old=cp1 -e new=cp44", &["unknown host `cp44`", "did you mean `cp4`?"]),
        ("replace-master -e old=etcd -e new=cp4", &["unknown host `etcd`"]),
        ("replace-master -e old=, -e new=cp4", &["parameter `old`", "not a host"]),
        ("restore-etcd-quorum -e fenced=cp1,cp*", &["unknown host `cp*`"]),
        ("replace-master -e old=cp1 -e nwe=cp4", &["unknown parameter `nwe`", "did you mean `new`?"]),
        ("replace-master -e old=cp1 -e new=cp4 -e update_inventory=maybe", &["not true or false"]),
        ("replace-master -e old", &["-e name=value"]),
        ("replace-mastr.yaml", &["did you mean `replace-master`?"]),
    ] {
        refused("", arguments).says(words);
    }
}

#[test]
fn a_kubeconfig_that_cannot_be_used_is_named_and_never_quoted() {
    let context = "current-context: a\ncontexts: [{name: a, context: {cluster: c, user: u}}]";
    for (text, flags, cause) in [
        ("users: [{name: u, user: {token: [hunter2", "", "not a usable kubeconfig"),
        ("clusters: []", "", "no current context"),
        (context, "", "has no server"),
        (context, " --context b", "context `b`"),
    ] {
        let ran = crate::Directory::with(&[("k", text)]).runbook(&format!("diagnose --kubeconfig k{flags}"));
        assert!(!ran.exits(2).says(&[cause, "hint: "]).all().contains("hunter2"));
    }
}
