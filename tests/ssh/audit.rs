//! The audit log.

use std::os::unix::fs::PermissionsExt;

use crate::harness::{Sandbox, step};

#[test]
#[ignore = "needs sshd: make test"]
fn every_kind_of_tampering_is_named() {
    let sandbox = Sandbox::new();
    let applied = sandbox.book(&format!("steps:{}{}", step("a"), step("b"))).apply("").exits(0);
    let head = applied.stdout.rsplit(' ').next().unwrap().trim();
    let path = format!("state/runs/{}/journal.jsonl", sandbox.latest_run());
    assert_eq!(sandbox.path(&path).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    sandbox.runbook("audit show").exits(0).says(&[
        "request: echo a >>",
        "undo: echo -a",
        "a on h1: changed in",
        "answer: Go ahead? --yes",
    ]);
    sandbox.runbook(&format!("audit verify --head {head}")).exits(0);

    let lines: Vec<String> = sandbox.read(&path).split_inclusive('\n').map(str::to_owned).collect();
    let tampered = |edit: &dyn Fn(&mut Vec<String>), flags: &str| {
        let mut lines = lines.clone();
        edit(&mut lines);
        sandbox.write(&path, &lines.concat());
        sandbox.runbook(&format!("audit verify {flags}"))
    };
    tampered(&|lines| lines[3] = lines[3].replace("echo a", "echo z"), "").exits(1).says(&["record 4 was edited"]);
    sandbox.runbook(&format!("rollback {} --yes", sandbox.latest_run())).exits(3).says(&["cannot be trusted"]);
    tampered(&|lines| drop(lines.remove(4)), "").exits(1).says(&["record 5 was removed"]);
    tampered(&|lines| lines.swap(5, 6), "").exits(1).says(&["record 6 was reordered"]);
    tampered(&|lines| lines.insert(2, lines[1].clone()), "").exits(1).says(&["record 2 is repeated"]);
    tampered(&|lines| lines.truncate(5), "").exits(0);
    tampered(&|lines| lines.truncate(5), &format!("--head {head}")).exits(1).says(&["truncated or rewritten"]);
    tampered(&|lines| reseal(lines, 3..4), "").exits(1).says(&["record 4 was edited"]);
    tampered(&|lines| reseal(lines, 3..usize::MAX), "").exits(0);
    tampered(&|lines| reseal(lines, 3..usize::MAX), &format!("--head {head}"))
        .exits(1)
        .says(&["truncated or rewritten"]);
}

/// Edits records and hashes them again, by the method that the docs give.
fn reseal(lines: &mut [String], range: std::ops::Range<usize>) {
    let mut renamed: Option<(String, String)> = None;
    for line in lines.iter_mut().take(range.end).skip(range.start) {
        let (body, old) = line.rsplit_once(",\"hash\":\"").unwrap();
        let body = renamed.iter().fold(body.replace("echo a", "echo z"), |body, (old, new)| body.replace(old, new));
        let new = hex::encode(ring::digest::digest(&ring::digest::SHA256, body.as_bytes()));
        renamed = Some((old[..64].to_owned(), new.clone()));
        *line = format!("{body},\"hash\":\"{new}\"}}\n");
    }
}
