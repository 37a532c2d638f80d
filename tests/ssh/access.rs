//! Keys, certificates, the agent, and hardened servers.

use std::process::{Child, Command, Stdio};

use crate::harness::{LOOK, Site};
use crate::support::{Ran, eventually, run};

struct Agent<'a>(&'a Site, Child);

impl<'a> Agent<'a> {
    fn with(site: &'a Site, keys: &str) -> Self {
        let _ = std::fs::remove_file(site.path("agent"));
        let agent = Command::new("ssh-agent").arg("-Da").arg(site.path("agent")).stdout(Stdio::null()).spawn().unwrap();
        let add = format!("SSH_AUTH_SOCK=agent ssh-add {keys}");
        eventually("the agent has the keys", 20, || run(site.program("sh").args(["-c", &add])).code == Some(0));
        Self(site, agent)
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
    let site = Site::with_sshd("KexAlgorithms ecdh-sha2-nistp256\nTrustedUserCAKeys @/ca.pub");
    site.keygen("ca", "ed25519");
    for kind in ["rsa", "ecdsa", "ed25519"] {
        site.write("authorized_keys", &site.keygen(kind, kind));
        site.book(LOOK).apply("").exits(3).says(&["cannot log in", "id_ed25519", "it takes publickey"]);
        site.apply(&format!("--private-key {kind}")).exits(0);
        Agent::with(&site, kind).apply().exits(0);

        site.sh(&format!(": > authorized_keys; ssh-keygen -qs ca -I it -n $(id -un) {kind}.pub"));
        site.apply(&format!("--private-key {kind}")).exits(0);
        Agent::with(&site, kind).apply().exits(0);
        site.sh(&format!("mv {kind}-cert.pub elsewhere"));
        let agent = Agent::with(&site, kind);
        agent.apply().exits(3);
        site.write(".ssh/config", "CertificateFile ~/elsewhere");
        agent.apply().exits(0);
        site.write(".ssh/config", "");
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_right_key_is_found_among_more_than_sshd_lets_one_try() {
    let site = Site::with_sshd("MaxAuthTries 2");
    (1..=9).for_each(|number| site.write("authorized_keys", &site.keygen(&format!("key{number}"), "ed25519")));
    let agent = Agent::with(site.book(LOOK), "key?");
    agent.apply().exits(0);
    assert_eq!(site.connections(), 5);

    site.set_link(true);
    site.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile ~/key9.pub");
    agent.apply().exits(0);
    assert_eq!(site.connections(), 1);
    site.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile ~/key1");
    agent.apply().exits(3).says(&["tried", "key1"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_encrypted_key_is_unlocked_once_by_a_question_or_is_named() {
    let site = Site::new();
    site.book("steps:\n- {hosts: web, run: 'true', read_only: true}");
    for format in ["-t ed25519 -a 2", "-t rsa -b 2048 -m PEM", "-t ecdsa -m PKCS8"] {
        site.sh(&format!(
            "rm .ssh/id_*; ssh-keygen -q {format} -N open-sesame -f .ssh/id_rsa; cp .ssh/id_rsa.pub authorized_keys"
        ));
        site.apply("").exits(3).says(&["id_rsa is encrypted", "ssh-add"]);
        let answers = [("id_rsa: ", "wrong"), ("id_rsa: ", "open-sesame")];
        site.converse("apply book.yaml -i inventory.ini", &answers).exits(0);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn noisy_and_hardened_servers_work() {
    let site = Site::with_sshd(
        "MaxSessions 1\nMaxAuthTries 1\nAllowTcpForwarding no\nBanner @/banner\nCiphers aes128-gcm@openssh.com\n\
         KexAlgorithms diffie-hellman-group14-sha256\nPermitTTY no",
    );
    site.write(".ssh/config", "KexAlgorithms +diffie-hellman-group14-sha256");
    site.write("banner", "Authorised use only\n");
    site.write(".bashrc", "printf 'no line end'; echo Password: >&2; set -x");
    let beside = |own: &str, other: &str| {
        format!(
            "\n- {{needs: [], hosts: h1, irreversible: true, timeout: 50s, run: 'touch @/{own}; until [ -e @/{other} ]; do sleep 0.1; done'}}"
        )
    };
    site.book(&format!("steps:{}{}", beside("a", "b"), beside("b", "a"))).apply("").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_server_that_cannot_work_is_refused_by_its_setting() {
    for (setting, name) in [
        ("MaxSessions 0", "MaxSessions"),
        ("ForceCommand echo go away", "ForceCommand"),
        ("Ciphers 3des-cbc", "its: 3des-cbc"),
        ("AuthenticationMethods publickey,password", "-k or `ansible_password`"),
    ] {
        Site::with_sshd(setting).book(LOOK).apply("").exits(3).says(&[name]);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn forks_bound_the_hosts_that_work_at_once() {
    let site = Site::new();
    site.book("steps:\n- {hosts: web, irreversible: true, run: 'echo in >> @/log; sleep 0.2; echo out >> @/log'}");
    site.apply("-f 1 --check").exits(0);
    site.apply("-f 1").exits(0);
    assert_eq!(site.log(), "in out in out in out");
}

#[test]
#[ignore = "needs sshd: make test"]
fn huge_and_binary_output_is_cut_with_a_mark() {
    let site = Site::new();
    site.book("steps:\n- {hosts: h1, read_only: true, run: 'yes | head -c 30000000'}\n- {hosts: h1, irreversible: true, run: 'echo text; cat /bin/sh'}");
    site.apply("").exits(0);
    let journal = site.read(&format!("state/runs/{}/journal.jsonl", site.latest_run()));
    assert!(journal.contains("[output cut at 1048576 bytes]") && journal.contains(r"text\n[binary output cut]"));
    assert!(journal.len() < 5 << 20 && !journal.contains(r"\u0000"));
}
