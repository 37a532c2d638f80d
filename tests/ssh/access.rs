//! Keys, certificates, the agent, and hardened servers.

use std::process::{Child, Command, Stdio};

use crate::harness::{LOOK, Sandbox};
use crate::support::{Ran, eventually, run};

struct Agent<'a>(&'a Sandbox, Child);

impl<'a> Agent<'a> {
    fn with(sandbox: &'a Sandbox, keys: &str) -> Self {
        let _ = std::fs::remove_file(sandbox.path("agent"));
        let agent =
            Command::new("ssh-agent").arg("-Da").arg(sandbox.path("agent")).stdout(Stdio::null()).spawn().unwrap();
        let add = format!("SSH_AUTH_SOCK=agent ssh-add {keys}");
        eventually("the agent has the keys", 20, || run(sandbox.program("sh").args(["-c", &add])).code == Some(0));
        Self(sandbox, agent)
    }

    fn apply(&self) -> Ran {
        run(self.0.command("apply book.yaml -i inventory.ini").env("SSH_AUTH_SOCK", self.0.path("agent")))
    }
}

impl Drop for Agent<'_> {
    fn drop(&mut self) {
        self.1.kill().and(self.1.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn each_kind_of_key_logs_in_from_a_file_from_the_agent_and_with_a_certificate() {
    let sandbox = Sandbox::with_sshd("KexAlgorithms ecdh-sha2-nistp256\nTrustedUserCAKeys @/ca.pub");
    sandbox.keygen("ca", "ed25519");
    for kind in ["rsa", "ecdsa", "ed25519"] {
        sandbox.write("authorized_keys", &sandbox.keygen(kind, kind));
        sandbox.book(LOOK).apply("").exits(3).says(&["cannot log in", "id_ed25519", "the server accepts publickey"]);
        sandbox.apply(&format!("--private-key {kind}")).exits(0);
        Agent::with(&sandbox, kind).apply().exits(0);

        sandbox.sh(&format!(": > authorized_keys; ssh-keygen -qs ca -I it -n $(id -un) {kind}.pub"));
        sandbox.apply(&format!("--private-key {kind}")).exits(0);
        Agent::with(&sandbox, kind).apply().exits(0);
        sandbox.sh(&format!("mv {kind}-cert.pub elsewhere"));
        let agent = Agent::with(&sandbox, kind);
        agent.apply().exits(3);
        sandbox.write(".ssh/config", "CertificateFile ~/elsewhere");
        agent.apply().exits(0);
        sandbox.write(".ssh/config", "");
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_right_key_is_found_among_more_than_sshd_lets_one_try() {
    let sandbox = Sandbox::with_sshd("MaxAuthTries 2");
    (1..=9).for_each(|number| sandbox.write("authorized_keys", &sandbox.keygen(&format!("key{number}"), "ed25519")));
    let agent = Agent::with(sandbox.book(LOOK), "key?");
    agent.apply().exits(0);
    assert_eq!(sandbox.connections(), 5);

    sandbox.set_link(true);
    sandbox.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile ~/key9.pub");
    agent.apply().exits(0);
    assert_eq!(sandbox.connections(), 1);
    sandbox.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile ~/key1");
    agent.apply().exits(3).says(&["tried", "key1"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_encrypted_key_is_unlocked_once_by_a_question_or_is_named() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {hosts: web, run: 'true', read_only: true}");
    for format in ["-t ed25519 -a 2", "-t rsa -b 2048 -m PEM", "-t ecdsa -m PKCS8"] {
        sandbox.sh(&format!(
            "rm .ssh/id_*; ssh-keygen -q {format} -N open-sesame -f .ssh/id_rsa; cp .ssh/id_rsa.pub authorized_keys"
        ));
        sandbox.apply("").exits(3).says(&["id_rsa is encrypted", "ssh-add"]);
        let answers = [("id_rsa: ", "wrong"), ("id_rsa: ", "open-sesame")];
        sandbox.converse("apply book.yaml -i inventory.ini", &answers).exits(0);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn noisy_and_hardened_servers_work() {
    let sandbox = Sandbox::with_sshd(
        "MaxSessions 1\nMaxAuthTries 1\nAllowTcpForwarding no\nBanner @/banner\nCiphers aes128-gcm@openssh.com\n\
         KexAlgorithms diffie-hellman-group14-sha256\nPermitTTY no",
    );
    sandbox.write(".ssh/config", "KexAlgorithms +diffie-hellman-group14-sha256");
    sandbox.write("banner", "Authorised use only\n");
    sandbox.write(".bashrc", "printf 'no line end'; echo Password: >&2; set -x");
    let beside = |own: &str, other: &str| {
        format!(
            "\n- {{needs: [], hosts: h1, irreversible: true, timeout: 50s, run: 'touch @/{own}; until [ -e @/{other} ]; do sleep 0.1; done'}}"
        )
    };
    sandbox.book(&format!("steps:{}{}", beside("a", "b"), beside("b", "a"))).apply("").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_server_that_cannot_work_is_refused_by_its_setting() {
    for (setting, name) in [
        ("MaxSessions 0", "MaxSessions"),
        ("ForceCommand echo go away", "ForceCommand"),
        ("Ciphers 3des-cbc", "server: 3des-cbc"),
        ("AuthenticationMethods publickey,password", "-k or `ansible_password`"),
    ] {
        Sandbox::with_sshd(setting).book(LOOK).apply("").exits(3).says(&[name]);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn forks_bound_the_hosts_that_work_at_once() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {hosts: web, irreversible: true, run: 'echo in >> @/log; sleep 0.2; echo out >> @/log'}");
    sandbox.apply("-f 1 --check").exits(0);
    sandbox.apply("-f 1").exits(0);
    assert_eq!(sandbox.log(), "in out in out in out");
}

#[test]
#[ignore = "needs sshd: make test"]
fn huge_and_binary_output_is_cut_with_a_mark() {
    let sandbox = Sandbox::new();
    sandbox.book("steps:\n- {hosts: h1, read_only: true, run: 'yes | head -c 30000000'}\n- {hosts: h1, irreversible: true, run: 'echo text; cat /bin/sh'}");
    sandbox.apply("").exits(0);
    let journal = sandbox.read(&format!("state/runs/{}/journal.jsonl", sandbox.latest_run()));
    assert!(journal.contains("[output cut at 1048576 bytes]") && journal.contains(r"text\n[binary output cut]"));
    assert!(journal.len() < 5 << 20 && !journal.contains(r"\u0000"));
}
