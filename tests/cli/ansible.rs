//! What someone is told who brings Ansible's habits.

use std::process::Command;

use crate::Directory;
use crate::support::{RUNBOOK, Ran, run};

fn validate(directory: &Directory, body: &str) -> Ran {
    directory.write("book.yaml", format!("version: 1\nname: n\n{body}\n"));
    directory.runbook("validate book.yaml")
}

#[test]
fn a_keyword_or_a_module_is_refused_with_its_counterpart() {
    let directory = Directory::with(&[]);
    for (key, hint) in [
        ("register", "give the step an `id`"),
        ("loop", "for_each"),
        ("with_items", "for_each"),
        ("no_log", "secret: true"),
        ("environment", "env: {NAME: value}"),
        ("shell", "run: COMMAND"),
        ("ansible.builtin.command", "run: COMMAND"),
        ("copy", "src: FILE"),
        ("ansible.builtin.template", "template: FILE"),
        ("service", "systemd.unit"),
        ("notify", "when: steps.ID.changed"),
        ("run_once", "name one host"),
        ("delegate_to", "name that host in `hosts`"),
        ("ignore_errors", "|| true"),
        ("changed_when", "read_only: true"),
        ("debug", "audit show"),
        ("ansible.builtin.assert", "without a prefix"),
        ("kubernetes.core.k8s", "kube.apply"),
        ("community.general.ufw", "modules do not run here"),
        ("kube.drian", "did you mean `kube.drain`?"),
    ] {
        validate(&directory, &format!("steps: [{{hosts: all, {key}: x}}]")).exits(2).says(&["book.yaml:3:", key, hint]);
    }
    validate(&directory, "hosts: all\ntasks: []").exits(2).says(&["under `steps`", "put `hosts` on each step"]);
    validate(&directory, "steps: [{hosts: a, file.write: {dest: /a, content: b}}]").exits(2).says(&["write `path`"]);
}

#[test]
fn a_playbook_and_a_task_file_are_recognised() {
    let directory = Directory::with(&[
        ("site.yml", "---\n- hosts: all\n  tasks:\n  - ping:\n"),
        ("tasks.yml", "- name: Look\n  ansible.builtin.command: id\n"),
        ("list.yml", "- a\n- b\n"),
    ]);
    directory.runbook("validate site.yml").exits(2).says(&["an Ansible playbook, not a runbook", "`steps:`"]);
    directory.runbook("validate tasks.yml").exits(2).says(&["a list of Ansible tasks"]);
    directory.runbook("validate list.yml").exits(2).says(&["must be a mapping"]);
}

#[test]
fn a_flag_is_refused_with_its_counterpart() {
    let directory = Directory::with(&[]);
    for (flag, hint) in [
        ("--limit w1", "parameters choose its hosts"),
        ("--limit=w1", "parameters choose its hosts"),
        ("-l w1", "parameters choose its hosts"),
        ("--diff", "show diffs"),
        ("--tags a", "there are no tags"),
        ("--start-at-task a", "runbook resume"),
        ("--syntax-check", "runbook validate"),
        ("--list-hosts", "--hosts PATTERN"),
        ("--nonsense", "unexpected argument"),
    ] {
        directory.runbook(&format!("apply book.yaml -i hosts.ini {flag}")).exits(2).says(&[hint]);
    }
}

#[test]
fn a_setting_that_would_name_the_cluster_is_offered_as_a_flag() {
    let directory = Directory::with(&[("site/ansible.cfg", "[defaults]\ninventory = prod.ini\n"), ("empty.cfg", "")]);
    let runbook = |line: &str, variables: &[(&str, &str)]| {
        let mut command = Command::new(RUNBOOK);
        command.args(line.split(' ')).current_dir(&directory.0).env_clear().env("ANSIBLE_CONFIG", "empty.cfg");
        run(command.envs(variables.iter().copied())).exits(2)
    };
    let config = ("ANSIBLE_CONFIG", "site/ansible.cfg");
    runbook("status", &[config]).says(&["`inventory` in site/ansible.cfg is not used", "add -i site/prod.ini"]);
    runbook("plan etcd-backup", &[config, ("ANSIBLE_INVENTORY", "a.ini,my b.ini")])
        .says(&["$ANSIBLE_INVENTORY is not used", "add -i a.ini -i 'my b.ini'"]);
    runbook("apply etcd-backup", &[("KUBECONFIG", "one:two")]).says(&["add --kubeconfig one or --kubeconfig two"]);
    runbook("status", &[("KUBECONFIG", "one")]).says(&["$KUBECONFIG is not used", "a kubeconfig is not enough"]);
    runbook("status", &[]).says(&["required arguments", "--inventory"]);
}

#[test]
fn validate_checks_conditions_percentages_and_users() {
    let directory = Directory::with(&[]);
    let step = |keys: &str| validate(&directory, &format!("steps: [{{hosts: a, run: id, read_only: true, {keys}}}]"));
    step("when: [true, 1 < 2], serial: 50%, become_user: www-data").exits(0);
    for (keys, fault) in [
        ("when: [true, steps.nope]", "`nope`"),
        ("when: [{a: b}]", "a condition, or a list of them"),
        ("serial: 0%", "from 1% to 100%"),
        ("serial: 101%", "from 1% to 100%"),
        ("serial: half%", "from 1% to 100%"),
        ("become_user: a, become: false", "contradicts"),
        ("become_user: 'a b'", "not a user name"),
        ("become_user: 1000", "not a user name"),
        ("become_user: '{{ steps.nope }}'", "`nope`"),
    ] {
        step(keys).exits(2).says(&[fault]);
    }
    validate(&directory, "steps: [{hosts: a, become_user: b, host.reboot: {}}]")
        .exits(2)
        .says(&["works only with `run`"]);
}

#[test]
fn validate_checks_the_files_that_a_step_copies_or_renders() {
    let directory = Directory::with(&[
        ("good.j2", "{{ inventory_hostname }}\n"),
        ("broken.j2", "one\n{% if %}\n"),
        ("unknown.j2", "{{ steps.nope.stdout }}\n"),
        ("key.pem", "-----BEGIN EC PRIVATE KEY-----\n"),
        ("vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n"),
        ("directory/file", ""),
        ("large", &"x".repeat((1 << 20) + 1)),
    ]);
    directory.write("binary", b"\x7fELF\0");
    directory.write("latin1", b"caf\xe9");
    let write = |keys: &str| validate(&directory, &format!("steps: [{{hosts: a, file.write: {{path: /a, {keys}}}}}]"));
    write("template: good.j2").exits(0);
    write("src: broken.j2").exits(0);
    for (keys, fault) in [
        ("src: missing", "missing does not exist"),
        ("template: broken.j2", "broken.j2:2: bad template"),
        ("template: unknown.j2", "unknown step `nope`"),
        ("src: key.pem", "contains a private key"),
        ("src: vault.yml", "Ansible Vault"),
        ("src: directory", "not a regular file"),
        ("src: large", "larger than 1 MiB"),
        ("src: binary", "not UTF-8 text"),
        ("src: latin1", "not UTF-8 text"),
        ("src: '{{ inventory_hostname }}'", "one plain path"),
        ("src: ''", "one plain path"),
        ("src: good.j2, content: a", "exactly one of"),
        ("mode: '0644'", "exactly one of"),
    ] {
        write(keys).exits(2).says(&["book.yaml:3:", fault]);
    }
}
