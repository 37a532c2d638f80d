//! Inventories as Ansible reads them. The expected values are those of ansible-core 2.19.

use serde_json::{Value, json};

use crate::Directory;

const VAULT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/vault");

/// What a template gives in a plan.
fn used(directory: &Directory, expression: &str) -> crate::support::Ran {
    directory.write(
        "book.yaml",
        format!("version: 1\nname: n\nsteps:\n- pause: '<{{{{ {expression} }}}}>'\n  when: ({expression}) != 0"),
    );
    directory.runbook("plan book.yaml -i i.ini")
}

#[test]
fn a_directory_and_several_sources_are_read_in_order() {
    let directory = Directory::with(&[
        ("a/1-hosts", "[web]\nh1 v=first w=inline\n[2001:db8::1]:2222"),
        ("a/2/more.yml", "web: {hosts: {h1: {v: second}}}"),
        ("a/README.md", "Not [an inventory"),
        ("a/old.ini.bak", "gone"),
        ("a/notes.log", "nor is this one"),
        ("a/group_vars/web.yml", "g: a\nstronger: a"),
        ("b/i.json", "{\n\t\"db\": {\"hosts\": {\"h1\": {\"n\": 1e3}}, \"children\": {\"web\": {}}}}"),
        ("b/group_vars/all.yml", "stronger: b"),
        ("b/group_vars/db.yml", "g: b"),
        ("b/host_vars/h1", "w: file"),
    ]);
    let ran = directory.runbook("inventory -i a -i b/i.json -i x:22, --list").exits(0).says(&["notes.log is skipped"]);
    let listing = ran.json();
    assert_eq!(
        listing["_meta"]["hostvars"]["h1"],
        json!({"v": "second", "w": "file", "n": 1000.0, "g": "b", "stronger": "a"})
    );
    assert_eq!(
        (&listing["web"]["hosts"], &listing["ungrouped"]["hosts"]),
        (&json!(["h1", "2001:db8::1"]), &json!(["x"]))
    );
    directory.write("a/3.ini", "[web]\nh2 typo");
    directory.runbook("inventory -i a --list").exits(2).says(&["3.ini:2"]);
}

#[test]
fn a_program_is_asked_for_its_list_and_if_need_be_for_each_host() {
    let directory = Directory::with(&[]);
    let list = |script: &str| {
        directory.write("i", format!("#!/bin/sh\n{script}"));
        directory.sh("chmod +x i");
        directory.runbook("inventory -i i --list")
    };
    let vars = |script| list(script).exits(0).json()["_meta"]["hostvars"].clone();
    assert_eq!(
        vars(
            r#"echo '{"a": {"children": ["b"], "vars": {"g": 1}}, "b": ["h"], "_meta": {"hostvars": {"h": {"v": 2}}}}'"#
        ),
        json!({"h": {"g": 1, "v": 2}})
    );
    assert_eq!(vars(r#"[ $1 = --list ] && echo '{"a": ["h"]}' || echo "{\"me\": \"$2\"}""#), json!({"h": {"me": "h"}}));
    list("echo no credentials >&2; exit 1").exits(2).says(&["i failed: no credentials"]);
    list("echo '{\"a\": {\"hosts\": 1}}'").exits(2).says(&["the group `a`"]);
    list("yes").exits(2).says(&["more than 32 MiB"]);
    directory.write("i", "[web]\nh");
    assert_eq!(directory.runbook("inventory -i i --hosts web").exits(0).stdout, "h\n");
}

#[test]
fn a_vault_opens_with_a_file_a_program_or_ansible_cfg() {
    let directory =
        Directory::with(&[("i.ini", "h"), ("wrong", "x"), ("get", &format!("#!/bin/sh\ncat {VAULT}/password"))]);
    directory.sh(&format!("chmod +x get; mkdir -p host_vars/h; cp {VAULT}/inline.yml host_vars/h/"));
    let host = |flags: &str| directory.runbook(&format!("inventory -i i.ini --host h {flags}"));
    assert!(
        host("").exits(0).json()["inline"]["__ansible_vault"]
            .as_str()
            .unwrap()
            .starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n")
    );
    used(&directory, "hostvars.h.inline").exits(3).says(&["h: inline: it is encrypted", "--vault-password-file"]);
    directory.sh(&format!("sed 's/$/\\r/' {VAULT}/file.yml > host_vars/h/file.yml"));
    host("--vault-password-file wrong").exits(2).says(&["file.yml: the vault password does not decrypt it"]);
    assert_eq!(host("--vault-password-file wrong --vault-id prod@get").exits(0).json()["in_file"], "from-the-vault");
    directory.write("ansible.cfg", "[defaults]\nvault_password_file = get ; ours\n");
    assert!(!host("--explain").exits(0).says(&["in_file", "file.yml:1"]).all().contains("from-the-vault"));
    directory.sh("sed -i 3d host_vars/h/file.yml");
    host("").exits(2).says(&["file.yml"]);
}

#[test]
fn a_template_is_rendered_only_where_it_is_used() {
    let directory = Directory::with(&[
        ("i.ini", "[web]\nh.example.test n=2\nother ansible_host=192.0.2.1"),
        (
            "group_vars/all.yml",
            "short: '{{ inventory_hostname_short }}-{{ next }}'\nnext: '{{ n + 1 }}'\nbroken: '{{ fact.address }}'\nloop: '{{ [loop] }}'\n\
             far: \"{{ hostvars[groups.web[1]].ansible_host.split('.')[0] | regex_replace('(9)', 'x\\\\1') }}\"\nkept: !unsafe '{{ n }}'\n\
             home: \"{{ lookup('env', 'HOME') | basename == inventory_dir | basename and ('yes' | bool) }}\"",
        ),
    ]);
    for (name, value) in [
        ("short", "<h-3>"),
        ("far", "<1x92>"),
        ("kept", "<{{ n }}>"),
        ("home", "<true>"),
        ("group_names", "<[\"web\"]>"),
    ] {
        used(&directory, &format!("hostvars[\"h.example.test\"].{name}")).exits(0).says(&[value]);
    }
    used(&directory, "hostvars.other.broken").exits(3).says(&["other: broken: `fact` is undefined"]);
    used(&directory, "hostvars.other.loop").exits(3).says(&["refers to itself"]);
}

#[test]
fn kubesprays_groups_apply_in_runs_and_the_explanation_names_each_file() {
    let directory = Directory::with(&[
        (
            "i.ini",
            "[kube-master]\ncp v=own\n[kube_node]\nw\n[all:vars]\nv=all\nansible_user=ops\nansible_password=hunter22",
        ),
        ("group_vars/k8s_cluster/main.yml", "# ours\nv: cluster"),
        ("group_vars/kube_control_plane.yml", "new_name: true"),
    ]);
    let listing = directory.runbook("inventory -i i.ini --list").exits(0).json();
    assert_eq!((&listing["k8s_cluster"], &listing["_meta"]["hostvars"]["w"]["v"]), (&Value::Null, &json!("all")));
    assert_eq!(directory.runbook("inventory -i i.ini --hosts k8s_cluster:!w").exits(0).stdout, "cp\n");
    used(&directory, "[hostvars.w.v, hostvars.cp.new_name, groups.kube_control_plane]")
        .exits(0)
        .says(&[r#"["cluster",true,["cp"]]"#]);

    let explained = directory.runbook("inventory -i i.ini --host cp --explain --output json").exits(0);
    let origin = |value, file, line, group: Value| json!({"value": value, "file": file, "line": line, "group": group});
    let mut winner = origin("own", "i.ini", 2, Value::Null);
    winner["overrides"] = json!([
        origin("cluster", "group_vars/k8s_cluster/main.yml", 2, "k8s_cluster".into()),
        origin("all", "i.ini", 6, "all".into())
    ]);
    assert_eq!(explained.json()["variables"]["v"], winner);
    assert!(!explained.all().contains("hunter22"));
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let texts = [
        ("i.ini", "# Zürich\n[wéb]\nknötchen ansible_port=22 note='ä b'\n[wéb:vars]\nv=1\n"),
        ("group_vars/all.yml", "# Zürich\nlong: |\n  é\n"),
        ("book.yaml", "version: 1\nname: é\nsteps:\n- pause: >-\n    é {{ hostvars['knötchen'].long }}\n"),
    ];
    let wide = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().collect::<Vec<_>>();
    let read = |save: &dyn Fn(&str) -> Vec<u8>| {
        let directory = Directory::with(&[]);
        texts.iter().for_each(|(name, text)| directory.write(name, save(text)));
        ["inventory -i i.ini --list", "plan book.yaml -i i.ini"].map(|line| directory.runbook(line).exits(0).stdout)
    };
    let clean = read(&|text| text.into());
    assert_eq!(read(&|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()), clean);
    assert_eq!(read(&|text| wide(text).into_iter().flat_map(u16::to_le_bytes).collect()), clean);
    assert_eq!(read(&|text| wide(text).into_iter().flat_map(u16::to_be_bytes).collect()), clean);
    assert_eq!(
        read(&|text| text.replace("]\n", "] \t\n").replace("1\n", "1  \n").replace(" ansible", "\tansible").into()),
        clean
    );
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    for (name, text, cause) in [
        ("i.ini", "h\u{a0}ansible_port=22", "non-breaking"),
        ("i.ini", "[web]\nansible_user=ops", "[GROUP:vars]"),
        ("i.yml", "plugin: amazon.aws.aws_ec2", "plugins are not supported"),
        ("i.py", "#!/usr/bin/env python3\nimport json", "not executable"),
        ("i.toml", "[web.hosts.h]", "TOML"),
    ] {
        Directory::with(&[(name, text)]).runbook(&format!("inventory -i {name} --list")).exits(2).says(&[name, cause]);
    }
}

#[test]
fn ansible_cfg_decides_what_a_directory_holds_and_each_host_knows_its_own_file() {
    let directory = Directory::with(&[
        (
            "ansible.cfg",
            "[defaults]\nInventory_Ignore_Extensions = .old,\n  .tmp\nhost_key_checking = False # lab\nvault_identity_list = prod@d/pw",
        ),
        ("d/a.yml", "[k:children] ;first\nb\n[b:vars]\nansible_become=y"),
        ("d/b/hosts", "[b]\nh1 ansible_user=\"{{ inventory_dir | basename }}\"\nh[2:3]"),
        ("d/hosts.old", "h1 ansible_host=stale"),
        ("d/hosts.tmp", "h4"),
        ("d/group_vars/b.yml", "[]"),
    ]);
    let vaulted = std::fs::read_to_string(format!("{VAULT}/file.yml")).unwrap();
    directory.write("d/group_vars/k.yml", format!("\n{vaulted}"));
    directory.write("d/pw", std::fs::read(format!("{VAULT}/password")).unwrap());
    assert_eq!(directory.runbook("inventory -i d --hosts all").exits(0).stdout, "h1\nh2\nh3\n");
    assert_eq!(directory.runbook("inventory -i d --hosts k:!b[0-1]").exits(0).stdout, "h3\n");
    directory.runbook("inventory -i d --host h1 --explain").exits(0).says(&["Connection: b@"]);
}

#[test]
fn slips_that_ansible_would_misread_are_named() {
    for (name, text, cause) in [
        ("i.yml", "all:\n\u{a0}hosts:\n\u{a0}h:", "non-breaking"),
        ("i.yml", "all: {hosts: {h: }}\nb:\u{a0}c: {}", "non-breaking"),
        ("i.yml", "all:\n  hosts:\n  - h\n  - k", "write `name:` on each line"),
        ("i.ini", "h\n[all:vars]\nansible_user=ops # admin", "ansible_user is `ops # admin`"),
        ("i.ini", "h ansible_user=“ops”", "ansible_user is `“ops”`"),
        ("i.ini", "h ansible_host=192.0.2.1:2222", "ansible_host is `192.0.2.1:2222`"),
        ("i.ini", "h[3:1]", "runs backwards"),
        ("i.ini", "", "contains no hosts"),
    ] {
        Directory::with(&[(name, text)]).runbook(&format!("inventory -i {name} --host h --explain")).says(&[cause]);
    }
    let no_colons = Directory::with(&[("i.yml", "all:\n  hosts:\n    h\n    k")]);
    let listed = no_colons.runbook("inventory -i i.yml --hosts all").exits(0).says(&["i.yml:3:5: `h k` is one name"]);
    assert_eq!(listed.stdout, "h k\n");
    let directory = Directory::with(&[("i", "#!/bin/sh\r\necho {}\r\n")]);
    directory.sh("chmod +x i");
    directory.runbook("inventory -i i --list").exits(2).says(&["Windows line endings"]);
}

#[test]
fn a_stray_byte_is_harmless_in_a_comment_and_refused_with_its_line_elsewhere() {
    let directory = Directory::with(&[]);
    for (name, text) in [
        ("i.ini", &b"; \xe9\n[web] # \xe9\nh1 a=1 # \xe9\n[web:vars]\nb='x' # \xe9\n"[..]),
        ("i.yaml", b"# \xe9\nweb: # \xe9\n  hosts:\n    h1: {a: 1, b: x} # \xe9\n"),
    ] {
        directory.write(name, text);
        assert_eq!(directory.runbook(&format!("inventory -i {name} --host h1")).exits(0).json()["b"], "x");
    }
    for (name, text) in [
        ("i.ini", &b"[web]\nh1 a='x # \xe9'\n"[..]),
        ("i.ini", b"h1\n[caf\xe9]\n"),
        ("i.ini", b"[all:vars]\na=caf\xe9\n"),
        ("i.ini", b"[all:children]\ncaf\xe9\n"),
        ("i.yaml", b"web:\n  hosts: {h1: {a: 'x # \xe9'}}\n"),
        ("i.json", b"{\"web\":\n {\"hosts\": {\"caf\xe9\": null}}}"),
        ("ansible.cfg", b"[defaults]\nremote_user = caf\xe9\n"),
    ] {
        directory.write(name, text);
        let place = format!("{name}:2");
        directory.runbook(&format!("inventory -i {name} --list")).exits(2).says(&[&place, "not UTF-8"]);
    }
}
