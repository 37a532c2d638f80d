//! Past a stated limit comes a refusal that names it.

use crate::Directory;

#[test]
fn an_inventory_past_a_limit_is_refused() {
    let chain: String = (0..70).map(|n| format!("[g{n}:children]\ng{}\n", n + 1)).chain(["[g70]".to_owned()]).collect();
    let long_alias = format!("all: {{vars: {{a: &a {}, b: [{}]}}}}", "x".repeat(1 << 20), "*a, ".repeat(100));
    for (name, text, limit) in [
        ("i.ini", "h[0:999][0:999]".to_owned(), "100000"),
        ("i.ini", "a[1:60000]\nb[1:60000]".to_owned(), "more than 100000 hosts"),
        ("i.ini", chain, "more than 64 deep"),
        ("i.ini", "#".repeat(33 << 20), "32 MiB"),
        ("i.yml", long_alias, "aliases expand"),
        ("i.json", "[".repeat(100) + &"]".repeat(100), "64 deep"),
        ("i.json", "[".repeat(100_000), "recursion limit"),
    ] {
        Directory::with(&[(name, &text)]).runbook(&format!("inventory -i {name} --list")).exits(2).says(&[limit]);
    }
}

#[test]
fn a_template_past_a_limit_is_refused() {
    for (template, limit) in [
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "5000000 steps"),
        ("{{ 'x' * 20000000 }}", "16 MiB"),
        (
            "{% set n = namespace(s='x') %}{% for a in range(33) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "5000000 steps",
        ),
    ] {
        let directory = Directory::with(&[
            ("i.ini", &format!("[all:vars]\np={template}")),
            ("b.yaml", "{version: 1, name: n, params: {p: {}}, steps: [pause: x]}"),
        ]);
        directory.runbook("plan b.yaml -i i.ini").exits(2).says(&[limit]);
    }
}
