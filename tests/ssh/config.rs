//! ssh_config, with `ssh -G` as the judge.

use crate::harness::{LOOK, Sandbox};

#[test]
#[ignore = "needs sshd: make test"]
fn a_host_resolves_as_it_does_for_ssh() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir .ssh/conf.d");
    sandbox.write(".ssh/conf.d/1", "Host included\n  HostName in.test\n");
    sandbox.write(".ssh/conf.d/2", "Host included a\n  HostName late.test\n  Port 7\n");
    sandbox.write(".ssh/inner", "User inner\nHost never\n");
    sandbox.write(
        ".ssh/config",
        "Include @/.ssh/conf.d/* @/nothing\r\nHost a* !ab # a comment\n\thostname = %h.test\n  USER=\"two words\"\n\
         Host b\n  Include @/.ssh/inner\n  Port 2\nMatch host *.test user two*\n  Port 3\nMatch originalhost c exec \"test %h = c\"\n  Port 4\n\
         Match !host d final\n  Port 5\nHost *\n  User last\n",
    );
    for host in ["included", "a", "aa", "ab", "b", "c", "d", "e"] {
        let judged = sandbox.sh(&format!("ssh -F .ssh/config -G {host}"));
        let [user, name, port] =
            ["user ", "hostname ", "port "].map(|key| judged.lines().find_map(|it| it.strip_prefix(key)).unwrap());
        let ours =
            sandbox.runbook(&format!("inventory -i {host}, --host {host} --explain --output json")).exits(0).json();
        assert_eq!(ours["connection"], format!("{user}@{name}:{port}"));
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_alias_logs_in_and_the_inventory_wins_over_it() {
    let sandbox = Sandbox::new();
    sandbox.sh(
        "mv .ssh/id_ed25519 .ssh/key-127.0.0.1; sed 's/^[^ ]*/filed/' .ssh/known_hosts > other; rm .ssh/known_hosts",
    );
    let alias =
        "Host h1\nHostName 127.0.0.1\nIdentityFile ~/.ssh/key-%h\nHostKeyAlias filed\nUserKnownHostsFile ${HOME}/other";
    sandbox.write(".ssh/config", "Include alias");
    sandbox.write(".ssh/alias", &format!("{alias}\nPort {}", sandbox.port));
    sandbox.book(LOOK).runbook("plan book.yaml -i h1,").exits(0);
    sandbox.runbook("plan book.yaml -i h1:1,").exits(3).says(&["unreachable at 127.0.0.1:1"]);
    sandbox.sh("mv .ssh/alias ssh.cfg; printf '[ssh_connection]\\nssh_args = -F ./ssh.cfg -o ControlMaster=auto' > ansible.cfg");
    sandbox.runbook("plan book.yaml -i h1,").exits(0);
}

#[test]
#[ignore = "needs sshd: make test"]
fn an_option_that_is_not_supported_is_named() {
    let sandbox = Sandbox::new();
    for (option, code, words) in [
        ("KnownHostsCommand /bin/true", 3, "config:2: KnownHostsCommand is not supported"),
        ("ForwardAgent yes", 0, "config:2: ForwardAgent is not supported, and has no effect"),
        ("ProxyJmup elsewhere", 0, "config:2: ProxyJmup is not supported"),
        ("ConnectTimeout soon", 3, "config:2: ConnectTimeout is `soon`"),
        ("Include config", 3, "does not include this one"),
        ("ProxyJump 127.0.0.1", 3, "form a loop"),
    ] {
        sandbox.write(".ssh/config", &format!("Host 127.*\n{option}\nHost other\nCanonicalizeHostname yes"));
        sandbox.book(LOOK).apply("").exits(code).says(&[words]);
    }
}
