//! Host keys, with the `ssh` client as the judge.

use crate::harness::{LOOK, Sandbox};
use crate::support::run;

fn ssh_gets_in(sandbox: &Sandbox) -> bool {
    let line = format!(
        "-F none -o BatchMode=yes -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o UserKnownHostsFile=.ssh/known_hosts \
         -o GlobalKnownHostsFile=global -i .ssh/id_ed25519 -p {} 127.0.0.1 true",
        sandbox.port
    );
    run(sandbox.program("ssh").args(line.split(' '))).code == Some(0)
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_verdict_is_that_of_ssh() {
    let sandbox = Sandbox::with_sshd("HostKey @/second\nHostCertificate @/host_key-cert.pub");
    sandbox.book(LOOK).write(".ssh/config", "GlobalKnownHostsFile ~/global");
    for (name, kind) in [("second", "ecdsa"), ("other", "ed25519"), ("other_kind", "rsa"), ("ca", "ecdsa")] {
        sandbox.keygen(name, kind);
    }
    let fill = |text: &str| {
        let key =
            |text: String, name: &str| text.replace(&format!("<{name}>"), sandbox.read(&format!("{name}.pub")).trim());
        ["host_key", "second", "other", "other_kind", "ca"]
            .into_iter()
            .fold(text.replace("IT", &format!("[127.0.0.1]:{}", sandbox.port)), key)
    };
    let good = "-h -n 127.0.0.1";
    let vouched = "@cert-authority IT <ca>";
    for (known, signing, trusted) in [
        ("IT <host_key>", good, true),
        ("# a comment\r\n\tjunk\r\nelsewhere,IT\t<second>\r\n", good, true),
        ("IT <other>\nIT <host_key>", good, true),
        ("[127.0.0.?]:* <host_key>", good, true),
        ("127.0.0.1 <host_key>", good, true),
        ("*,!IT,!127.0.0.1 <host_key>", good, false),
        ("IT <other>", good, false),
        ("IT <other_kind>", good, false),
        ("IT <other>\n127.0.0.1 <host_key>", "", false),
        ("IT <host_key>\n@revoked * <host_key>", good, false),
        ("", good, false),
        (vouched, good, true),
        ("@cert-authority 127.* <ca>\nIT <other_kind>", good, true),
        ("@cert-authority IT <other>", good, false),
        ("@cert-authority IT <ca>\n@revoked * <ca>", good, false),
        ("@cert-authority IT <ca>\n@revoked * <host_key>", good, false),
        (vouched, "-h -n elsewhere", false),
        (vouched, "-h -n 127.0.0.1 -V -2d:-1d", false),
        (vouched, "-n 127.0.0.1", false),
        ("@cert-authority IT <ca>\nIT <host_key>", "-h -n elsewhere", true),
    ] {
        sandbox.sh(&format!("rm -f *-cert.pub; [ -z '{signing}' ] || ssh-keygen -qs ca -I it {signing} host_key.pub"));
        for (file, empty) in [(".ssh/known_hosts", "global"), ("global", ".ssh/known_hosts")] {
            std::fs::write(sandbox.path(file), fill(known) + "\n").unwrap();
            sandbox.write(empty, "");
            let ours = sandbox.runbook("plan book.yaml -i inventory.ini");
            assert_eq!(
                (ours.code == Some(0), ssh_gets_in(&sandbox)),
                (trusted, trusted),
                "{known} {signing}\n{}",
                ours.all()
            );
        }
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_changed_key_is_accepted_only_by_its_fingerprint_and_for_one_host() {
    let sandbox = Sandbox::new();
    sandbox.write(".ssh/known_hosts", &format!("[127.0.0.1]:{} {}", sandbox.port, sandbox.keygen("former", "ed25519")));
    sandbox.sh("ssh-keygen -qHf .ssh/known_hosts; echo StrictHostKeyChecking no > .ssh/config");
    let former = sandbox.fingerprint("former");
    let now = sandbox.fingerprint("host_key");
    sandbox.book(LOOK).apply("--accept-new-host-keys").exits(3).says(&["has changed", &former, &now]);
    sandbox.apply(&format!("--accept-host-key h2={now}")).exits(3);
    sandbox.apply(&format!("--accept-host-key h1={now}")).exits(0);
    sandbox.runbook("audit show").says(&[&format!("override: --accept-host-key h1={now}")]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_unknown_key_is_enrolled_after_a_question_a_flag_or_a_setting() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {hosts: web, run: 'true', read_only: true}");
    let apply = "apply book.yaml -i inventory.ini";
    let fingerprint = sandbox.fingerprint("host_key");
    let enrolled_by = |licence: &str| {
        assert!(ssh_gets_in(&sandbox) && sandbox.read(".ssh/known_hosts").lines().count() == 1);
        sandbox.runbook("audit show").says(&[&format!("{fingerprint}, allowed by {licence}")]);
        sandbox.write(".ssh/known_hosts", "");
    };
    sandbox.write(".ssh/known_hosts", "");
    sandbox.apply("").exits(3).says(&["not in known_hosts"]);
    sandbox.converse(apply, &[("Type yes: ", "")]).exits(3).says(&[&fingerprint]);
    sandbox.converse(apply, &[("Type yes: ", "yes")]).exits(0);
    enrolled_by("a typed yes");
    sandbox.write(".ssh/config", "HashKnownHosts yes");
    sandbox.apply("--accept-new-host-keys").exits(0);
    assert!(sandbox.read(".ssh/known_hosts").starts_with("|1|"));
    enrolled_by("--accept-new-host-keys");
    sandbox.apply("--ssh-common-args=-oStrictHostKeyChecking=accept-new").exits(0);
    enrolled_by("StrictHostKeyChecking=accept-new");
    sandbox.write(".ssh/config", "StrictHostKeyChecking yes");
    sandbox.converse(apply, &[]).exits(3);
}
