//! Host keys, with the `ssh` client as the judge.

use crate::harness::{LOOK, Site};
use crate::support::run;

fn ssh_gets_in(site: &Site) -> bool {
    let line = format!(
        "-F none -o BatchMode=yes -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o UserKnownHostsFile=.ssh/known_hosts \
         -o GlobalKnownHostsFile=global -i .ssh/id_ed25519 -p {} 127.0.0.1 true",
        site.port
    );
    run(site.program("ssh").args(line.split(' '))).code == Some(0)
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_verdict_is_that_of_ssh() {
    let site = Site::with_sshd("HostKey @/second\nHostCertificate @/host_key-cert.pub");
    site.book(LOOK).write(".ssh/config", "GlobalKnownHostsFile ~/global");
    for (name, kind) in [("second", "ecdsa"), ("other", "ed25519"), ("other_kind", "rsa"), ("ca", "ecdsa")] {
        site.keygen(name, kind);
    }
    let fill = |text: &str| {
        let key =
            |text: String, name: &str| text.replace(&format!("<{name}>"), site.read(&format!("{name}.pub")).trim());
        ["host_key", "second", "other", "other_kind", "ca"]
            .into_iter()
            .fold(text.replace("IT", &format!("[127.0.0.1]:{}", site.port)), key)
    };
    let (good, vouched) = ("-h -n 127.0.0.1", "@cert-authority IT <ca>");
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
        site.sh(&format!("rm -f *-cert.pub; [ -z '{signing}' ] || ssh-keygen -qs ca -I it {signing} host_key.pub"));
        for (file, empty) in [(".ssh/known_hosts", "global"), ("global", ".ssh/known_hosts")] {
            std::fs::write(site.path(file), fill(known) + "\n").unwrap();
            site.write(empty, "");
            let ours = site.runbook("plan book.yaml -i inventory.ini");
            assert_eq!(
                (ours.code == Some(0), ssh_gets_in(&site)),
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
    let site = Site::new();
    site.write(".ssh/known_hosts", &format!("[127.0.0.1]:{} {}", site.port, site.keygen("former", "ed25519")));
    site.sh("ssh-keygen -qHf .ssh/known_hosts; echo StrictHostKeyChecking no > .ssh/config");
    let (former, now) = (site.fingerprint("former"), site.fingerprint("host_key"));
    site.book(LOOK).apply("--accept-new-host-keys").exits(3).says(&["has changed", &former, &now]);
    site.apply(&format!("--accept-host-key h2={now}")).exits(3);
    site.apply(&format!("--accept-host-key h1={now}")).exits(0);
    site.runbook("audit show").says(&[&format!("override: --accept-host-key h1={now}")]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_unknown_key_is_enrolled_after_a_question_a_flag_or_a_setting() {
    let site = Site::new();
    site.book("steps:\n- {hosts: web, run: 'true', read_only: true}");
    let (apply, fingerprint) = ("apply book.yaml -i inventory.ini", site.fingerprint("host_key"));
    let enrolled_by = |licence: &str| {
        assert!(ssh_gets_in(&site) && site.read(".ssh/known_hosts").lines().count() == 1);
        site.runbook("audit show").says(&[&format!("{fingerprint}, by {licence}")]);
        site.write(".ssh/known_hosts", "");
    };
    site.write(".ssh/known_hosts", "");
    site.apply("").exits(3).says(&["not in known_hosts"]);
    site.converse(apply, &[("Type yes: ", "")]).exits(3).says(&[&fingerprint]);
    site.converse(apply, &[("Type yes: ", "yes")]).exits(0);
    enrolled_by("a typed yes");
    site.write(".ssh/config", "HashKnownHosts yes");
    site.apply("--accept-new-host-keys").exits(0);
    assert!(site.read(".ssh/known_hosts").starts_with("|1|"));
    enrolled_by("--accept-new-host-keys");
    site.apply("--ssh-common-args=-oStrictHostKeyChecking=accept-new").exits(0);
    enrolled_by("StrictHostKeyChecking=accept-new");
    site.write(".ssh/config", "StrictHostKeyChecking yes");
    site.converse(apply, &[]).exits(3);
}
