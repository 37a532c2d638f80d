//! The scripts that stage, unstage and install packages, against mocks of dnf and apt.

use crate::shell::rig::Rig;
use crate::shell::{Script, one_liner, script};

const VERSION: &str = "v1.34.3";
const STAGED: &str = "/var/lib/runbook/upgrade/v1.34.3/kubeadm";
const MANAGERS: [&str; 2] = ["dnf", "dnf5"];
const REPOSITORY: &str = "/etc/yum.repos.d/kubernetes.repo";
const LOCKS: &str = "/etc/dnf/locks";
const OLD_LOCKS: &str = "bash-0:5.1-1.1.*\n!kubectl-0:1.33.0-1.1.*\nkubeadm-0:1.33.4-1.1.*\nkubelet-0:1.33.4-1.1.*\n";
const NEW_LOCKS: &str = "bash-0:5.1-1.1.*\n!kubectl-0:1.33.0-1.1.*\nkubeadm-0:1.34.3-1.1.*\nkubelet-0:1.34.3-1.1.*\n";

fn fetch() -> Script {
    script!("scripts/fetch-packages.sh", VERSION = VERSION)
}

fn unstage() -> Script {
    script!("scripts/unstage.sh", VERSION = VERSION)
}

fn install() -> Script {
    script!("scripts/install.sh", VERSION = VERSION, FROM_DIRECTORY = false)
}

fn url(minor: u8) -> String {
    format!("https://pkgs.example/core:/stable:/v1.{minor}")
}

/// As kubeadm's guide writes it.
fn section(minor: u8) -> String {
    let url = url(minor);
    format!("[k{minor}]\nbaseurl={url}/rpm/\ngpgkey={url}/rpm/repodata/key\nexclude=kubelet kubeadm kubectl\n")
}

fn line(minor: u8) -> String {
    format!("deb [signed-by=/etc/apt/keyrings/{minor}.gpg] {}/deb/ /\n", url(minor))
}

fn stanza(minor: u8) -> String {
    format!("Types: deb\nURIs: {}/deb/\nSuites: /\n", url(minor))
}

fn rpm_host(manager: &str) -> Rig {
    let rig = Rig::blank();
    rig.install("rpm", include_str!("../../../tests/fixtures/rpm/rpm"));
    rig.install(manager, include_str!("../../../tests/fixtures/rpm/dnf"));
    rig.sh("[ -e /opt/bin/dnf ] || ln -s dnf5 /opt/bin/dnf");
    rig.install("rpm2cpio", "#!/bin/sh\ncat \"$1\"\n");
    rig.install("cpio", "#!/bin/sh\nmkdir -p usr/bin && cat > usr/bin/kubeadm\n");
    for name in ["kubeadm", "kubelet", "kubectl"] {
        rig.install(name, &format!("#!/bin/sh\necho \"v$(cat /var/lib/rpm/{name})\"\n"));
        rig.write(&format!("/var/lib/rpm/{name}"), "1.33.4\n");
    }
    rig.write(REPOSITORY, &section(33));
    rig.write(LOCKS, OLD_LOCKS);
    rig
}

fn versions(rig: &Rig) -> String {
    rig.sh("kubeadm; kubelet; kubectl").replace('\n', " ")
}

#[test]
fn staging_gets_past_excludes_and_locks_and_its_undo_restores_everything() {
    for manager in MANAGERS {
        let check = |rig: &Rig| {
            assert_eq!(rig.sh(&format!("sh {STAGED}")), "v1.34.3\n");
            assert_eq!(rig.read(REPOSITORY).unwrap(), section(34).replace("[k34]", "[k33]"));
            assert_eq!(rig.read(LOCKS).unwrap(), OLD_LOCKS);
            assert_eq!(versions(rig), "v1.33.4 v1.33.4 v1.33.4 ");
        };
        rpm_host(manager).assert_reversible(|_| fetch(), check, |_| unstage());
    }
}

#[test]
fn a_kubeadm_that_is_installed_already_is_staged() {
    for manager in MANAGERS {
        let rig = rpm_host(manager);
        rig.write("/var/lib/rpm/kubeadm", "1.34.3\n");
        rig.run(fetch());
        assert_eq!(rig.sh(STAGED), "v1.34.3\n");
    }
}

#[test]
fn the_locks_move_to_the_new_version_even_if_the_first_try_ends_without_them() {
    for manager in MANAGERS {
        let rig = rpm_host(manager);
        rig.run(fetch());
        rig.write("/run/no-more-locks", "");
        assert!(rig.try_run(install()).unwrap_err().contains("the lock cannot be written"));
        assert!(!rig.read(LOCKS).unwrap().contains("kubelet"));

        rig.sh("rm /run/no-more-locks");
        for _ in 0..2 {
            rig.run(install());
            assert_eq!(rig.read(LOCKS).unwrap(), NEW_LOCKS, "with {manager}");
            assert_eq!(versions(&rig), "v1.34.3 v1.34.3 v1.34.3 ");
        }
    }
}

#[test]
fn a_host_gets_no_lock_and_no_package_that_it_did_not_have() {
    for manager in MANAGERS {
        let rig = rpm_host(manager);
        rig.sh(&format!("rm {LOCKS} /var/lib/rpm/kubectl"));
        rig.run(fetch().then(install()));
        assert_eq!(rig.sh("ls /etc/dnf; ls /var/lib/rpm; kubelet"), "kubeadm\nkubelet\nv1.34.3\n");
    }
}

#[test]
fn only_the_latest_enabled_source_is_outdated_and_none_if_one_has_the_new_version() {
    let (list, other) = ("/etc/apt/sources.list.d/a.list", "/etc/apt/sources.list.d/b.list");
    let sources = "/etc/apt/sources.list.d/a.sources";
    let cases = [
        (vec![(list, line(33))], format!("v1.33 {list}\n")),
        (vec![(list, line(32)), (other, line(33))], format!("v1.33 {other}\n")),
        (vec![(list, line(33)), (other, line(34))], String::new()),
        (vec![(list, line(33)), (other, line(35))], format!("v1.33 {list}\n")),
        (vec![(list, line(35))], format!("v1.35 {list}\n")),
        (vec![(list, format!("{}# {}", line(33), line(34)))], format!("v1.33,v1.34 {list}\n")),
        (vec![(sources, format!("{}\n{}", stanza(33), stanza(34)))], String::new()),
        (vec![(sources, format!("{}\nEnabled: no\n{}", stanza(33), stanza(34)))], format!("v1.33,v1.34 {sources}\n")),
        (
            vec![(REPOSITORY, format!("{}enabled=0\n{}", section(34), section(33)))],
            format!("v1.33,v1.34 {REPOSITORY}\n"),
        ),
        (vec![(list, "deb https://mirror.example/kubernetes /\n".to_owned())], String::new()),
    ];
    for (files, outdated) in cases {
        let rig = Rig::blank();
        for (path, text) in &files {
            rig.write(path, text);
        }
        assert_eq!(rig.run(one_liner!("outdated_repositories", VERSION = VERSION)), outdated, "{files:?}");
    }
}

#[test]
fn apt_never_gets_two_keyrings_for_one_address() {
    const LIST: &str = "/etc/apt/sources.list.d/kubernetes.list";
    let rig = Rig::blank();
    rig.install("dpkg-query", "#!/bin/sh\necho installed\n");
    rig.install("apt-cache", "#!/bin/sh\necho \"$2 | 1.34.3-1.1 | a repository\"\n");
    rig.install("apt-get", "#!/bin/sh\n");
    rig.install("dpkg-deb", "#!/bin/sh\nmkdir bin && : > bin/kubeadm\n");
    rig.write(LIST, &[line(32), line(33)].concat());
    let moved = [line(32), line(34).replace("34.gpg", "33.gpg")].concat();
    rig.assert_reversible(|_| fetch(), |rig| assert_eq!(rig.read(LIST).unwrap(), moved), |_| unstage());
}
