//! What needs real accounts: passwords, sudo and sudo-rs; and a cluster behind a bastion.

use crate::harness::{Lab, address, lab, power, sh};
use crate::judge::Before;
use crate::support::{Ran, files, run};

const PASSWORD: &str = "it's \"a\" $ecret";

fn ask_for_passwords(host: &str, sudoers: &str) {
    let script = "printf 'ops:%s\\n' \"$1\" | chpasswd; echo \"$2\" > /etc/sudoers.d/ops";
    lab(&["on", host, "sh", "-ec", script, "sh", PASSWORD, sudoers]).exits(0);
}

/// On a spare host, which is left as it falls.
pub fn assert_passwords_work(cluster: &Lab, host: &str) {
    let [book, right, wrong] = ["root.yaml", "right", "wrong"].map(|name| cluster.home(name));
    let step =
        format!("{{hosts: {host}, irreversible: true, run: 'test $(id -u) = 0 && test -z \"$(cat)\"', needs: []}}");
    for (path, text) in
        [(&book, &*format!("version: 1\nname: root\nsteps: [{step}, {step}]")), (&right, PASSWORD), (&wrong, "no")]
    {
        std::fs::write(path, text).unwrap();
    }
    let apply = |flags: &[&str]| -> Ran { run(cluster.apply(&book, &[]).args(flags)) };
    let failures = || sh(host, "journalctl -q -o cat | grep -c 'pam_unix.*authentication failure' || :");
    for program in ["/usr/bin/sudo", "/usr/bin/sudo-rs"] {
        sh(host, &format!("ln -sf {program} /usr/local/bin/sudo"));
        ask_for_passwords(host, "ops ALL=(ALL) NOPASSWD:ALL");
        apply(&[]).exits(0);
        apply(&["--become-password-file", &right]).exits(0);
        ask_for_passwords(host, "ops ALL=(ALL) ALL");
        apply(&[]).exits(3).says(&["-K"]);
        apply(&["--become-password-file", &right]).exits(0);
        let before: usize = failures().parse().unwrap();
        apply(&["--become-password-file", &wrong]).exits(3).says(&["sudo rejected the password"]);
        assert_eq!(failures(), (before + 1).to_string(), "{program}");
    }
    sh(host, "rm /usr/local/bin/sudo");
    ask_for_passwords(host, "Defaults requiretty\nops ALL=(ALL) NOPASSWD:ALL");
    apply(&[]).exits(3).says(&["requiretty"]);

    ask_for_passwords(host, "ops ALL=(ALL) NOPASSWD:ALL");
    for methods in ["password", "keyboard-interactive", "password,publickey"] {
        let settings = format!("KbdInteractiveAuthentication yes\nAuthenticationMethods {methods}");
        sh(
            host,
            &format!(
                "echo '{settings}' > /etc/ssh/sshd_config.d/test.conf; systemctl reset-failed ssh; systemctl restart ssh"
            ),
        );
        apply(&["--connection-password-file", &right]).exits(0);
        apply(&["--connection-password-file", &wrong]).exits(3).says(&["tried the password"]);
    }
    assert!(files(&cluster.state_dir()).iter().all(|(_, text)| !text.contains("$ecret")));
}

/// `tests/install` runs this with an installed binary.
#[test]
#[ignore = "slow: make soak"]
fn slow_a_dead_first_node_is_replaced_through_a_bastion_with_a_sudo_password() {
    let cluster = Lab::up("default");
    lab(&["rebuild", "lb1"]).exits(0);
    ["cp2", "cp3", "cp4", "w1"].iter().for_each(|host| ask_for_passwords(host, "ops ALL=(ALL) ALL"));
    let wall = format!(
        "add table ip wall; add chain ip wall out {{ type filter hook output priority 0; }}; add rule ip wall out ip daddr != {} reject",
        address("lb1")
    );
    lab(&["run", "nft", &wall]).exits(0);
    std::fs::write(cluster.home("password"), PASSWORD).unwrap();
    let replace = || {
        run(cluster
            .replace("apply", "cp1", "cp4")
            .args(["--become-password-file", &cluster.home("password")])
            .current_dir("/"))
    };
    replace().exits(3).says(&["unreachable"]);

    let config = format!("Host gate\n  HostName {}\n  User ops\nHost 10.*\n  ProxyJump gate\n", address("lb1"));
    std::fs::write(cluster.home(".ssh/config"), config).unwrap();
    let before = Before::note("cp2", "cp1");
    power("stop", &["cp1"]);
    replace().exits(0).says(&["cp1 was unreachable"]);
    before.assert_replaced(["cp2", "cp3", "cp4"]);
}
