//! Jump hosts and proxies.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::harness::{FRAGILE, SLOW, Sandbox};

const ALL: &str = "steps:\n- {hosts: web, run: 'true', read_only: true}";

/// A second sshd, which knows the sandbox's key and is known to it under its own name alone.
fn bastion_of(sandbox: &Sandbox, name: &str, settings: &str) -> Sandbox {
    let bastion = Sandbox::with_sshd(settings);
    bastion.write("authorized_keys", &sandbox.read("authorized_keys"));
    sandbox.write(".ssh/known_hosts", &(sandbox.read(".ssh/known_hosts") + &bastion.read(".ssh/known_hosts")));
    sandbox.write(
        ".ssh/config",
        &format!("Host {name}\nHostName 127.0.0.1\nPort {}\n{}", bastion.port, sandbox.read(".ssh/config")),
    );
    bastion
}

fn set(sandbox: &Sandbox, arguments: &str) {
    sandbox.sh("mkdir -p group_vars");
    sandbox.write("group_vars/web.yml", &format!("ansible_ssh_common_args: >-\n  {arguments}"));
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_chain_of_jumps_is_shared_by_the_hosts_and_each_hop_is_checked() {
    let sandbox = Sandbox::new();
    let inner = bastion_of(&sandbox, "inner", &format!("PermitOpen 127.0.0.1:{}\nMaxSessions 0", sandbox.port));
    let outer = bastion_of(&sandbox, "outer", &format!("PermitOpen 127.0.0.1:{}", inner.port));
    set(&sandbox, "-J outer,inner");
    sandbox.book(ALL).apply("").exits(0);
    assert_eq!([&outer, &inner, &sandbox].map(Sandbox::connections), [1, 1, 3]);

    set(&sandbox, "-o ProxyJump=outer");
    sandbox.apply("").exits(3).says(&["outer: sshd does not allow a tunnel", "AllowTcpForwarding"]);
    sandbox.write(".ssh/config", &sandbox.read(".ssh/config").replace("Host inner\n", "Host inner\nProxyJump outer\n"));
    set(&sandbox, "-J inner");
    sandbox.apply("").exits(0);

    inner.sh("rm host_key; ssh-keygen -qt ed25519 -N '' -f host_key");
    sandbox.apply("").exits(3).says(&["the jump host: inner: its host key has changed"]);
    sandbox.apply(&format!("--accept-host-key inner={}", inner.fingerprint("host_key"))).exits(0);

    sandbox.write(".ssh/known_hosts", "");
    sandbox.converse("apply book.yaml -i inventory.ini", &[("Type yes: ", "yes"); 3]).exits(0);
    for hop in [&outer, &inner, &sandbox] {
        sandbox.sh(&format!(
            "ssh-keygen -lF [127.0.0.1]:{} -f .ssh/known_hosts | grep -F {}",
            hop.port,
            hop.fingerprint("host_key")
        ));
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_dead_jump_host_says_nothing_of_the_hosts_behind_it_and_a_run_outlasts_its_loss() {
    let sandbox = Sandbox::new();
    let bastion = bastion_of(&sandbox, "gate", "");
    set(&sandbox, "-J gate");
    let running = sandbox.book(&format!("steps:{SLOW}")).start("");
    sandbox.await_log("slow");
    bastion.set_link(true);
    sandbox.write("gate", "");
    running.finish().exits(0);
    assert_eq!(sandbox.log(), "slow done");

    bastion.set_link(false);
    sandbox.book("steps:\n- {hosts: web, allow_unreachable: true, run: 'true', read_only: true}");
    sandbox.apply("").exits(3).says(&["the jump host: gate is unreachable"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn the_operators_timeout_holds_for_a_jump_host_and_for_a_resume() {
    // With its queue full, a port drops packets as a dead host does.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let _queue: Vec<_> =
        std::iter::from_fn(|| TcpStream::connect_timeout(&address, Duration::from_millis(500)).ok()).collect();
    let sandbox = Sandbox::new();
    set(&sandbox, &format!("-J {address}"));
    sandbox.book(ALL).apply("-T 3s").exits(3).says(&["the jump host", "no answer in 3.0 s"]);

    set(&sandbox, "-o BatchMode=yes");
    sandbox.book(&format!("steps:{FRAGILE}")).apply("-T 3s --no-rollback").exits(4);
    sandbox.runbook(&format!("resume --yes --ssh-common-args=-J{address}")).exits(3).says(&["no answer in 3.0 s"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn kubesprays_bastion_host_is_the_way_to_all_others() {
    let sandbox = Sandbox::new();
    let bastion = bastion_of(&sandbox, "unused", "");
    sandbox
        .write("inventory.ini", &format!("bastion ansible_port={}\n{}", bastion.port, sandbox.read("inventory.ini")));
    sandbox.book(ALL).apply("").exits(0);
    assert_eq!([&bastion, &sandbox].map(Sandbox::connections), [1, 3]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_proxy_command_carries_the_link_through_an_interrupt_and_its_failure_is_quoted() {
    let sandbox = Sandbox::new();
    let bastion = bastion_of(&sandbox, "gate", "");
    let ssh =
        "ssh -F .ssh/config -o BatchMode=yes -o UserKnownHostsFile=.ssh/known_hosts -i .ssh/id_ed25519 -W %h:%p gate";
    set(&sandbox, &format!("-o ProxyCommand=\"{ssh}\""));
    let mut command =
        sandbox.book(&format!("steps:{SLOW}\n- {{pause: wait}}")).command("apply book.yaml -i inventory.ini --yes");
    let running = crate::support::Watched::start(std::os::unix::process::CommandExt::process_group(&mut command, 0));
    sandbox.await_log("slow");
    running.signal_group("INT");
    sandbox.write("gate", "");
    running.finish().exits(4).says(&["Step 1 of 2: slow", "changed h1"]);
    assert_eq!(bastion.connections(), 1);

    bastion.write("authorized_keys", "");
    sandbox.apply("").exits(3).says(&["its ProxyCommand exited", "Permission denied"]);
}
