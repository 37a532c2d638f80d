//! Keys, the agent and host keys.

use std::process::{Command, Stdio};

use crate::harness::Site;
use crate::support::{eventually, run};

const LOOK: &str = "steps:\n- {hosts: h1, run: 'true', read_only: true}";

#[test]
#[ignore = "needs sshd: make test"]
fn each_kind_of_key_logs_in_from_a_file_and_from_the_agent() {
    let site = Site::with_sshd("KexAlgorithms ecdh-sha2-nistp256");
    site.write(".bashrc", "echo noise from a login script");
    for kind in ["rsa", "ecdsa", "ed25519"] {
        site.write("authorized_keys", &site.keygen(kind, kind));
        site.book(LOOK).apply("").exits(3).says(&["cannot log in", "id_ed25519"]);
        site.apply(&format!("--private-key {kind}")).exits(0);

        let socket = site.path(&format!("{kind}.socket"));
        let mut agent = Command::new("ssh-agent").arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap();
        eventually("the agent has the key", 20, || {
            run(site.program("ssh-add").arg(kind).env("SSH_AUTH_SOCK", &socket)).code == Some(0)
        });
        let through_agent = run(site.command("apply book.yaml -i inventory.ini").env("SSH_AUTH_SOCK", &socket));
        agent.kill().and(agent.wait()).unwrap();
        through_agent.exits(0);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn host_keys_are_checked() {
    let site = Site::new();
    let fingerprint =
        |name: &str| run(site.program("ssh-keygen").args(["-lf", name])).stdout.split(' ').nth(1).unwrap().to_owned();
    let (entry, key) = (site.read(".ssh/known_hosts"), site.read("host_key.pub"));
    run(site.program("ssh-keygen").args(["-Hf", ".ssh/known_hosts"])).exits(0);
    site.book(LOOK).apply("").exits(0);

    site.write(".ssh/known_hosts", &format!("{entry}@revoked * {key}"));
    site.apply("").exits(3).says(&["revoked"]);

    site.write(".ssh/known_hosts", &format!("[127.0.0.1]:{} {}", site.port, site.keygen("former", "ed25519")));
    site.apply("--accept-new-host-keys").exits(3).says(&[
        "has changed",
        &fingerprint("former"),
        &fingerprint("host_key"),
    ]);
    site.apply(&format!("--accept-host-key h1={}", fingerprint("host_key"))).exits(0);
    site.runbook("audit show").says(&["override: --accept-host-key h1="]);

    site.write(".ssh/known_hosts", "");
    site.apply("").exits(3).says(&["not in known_hosts"]);
    site.apply("--accept-new-host-keys").exits(0);
    site.apply("").exits(0);
}
