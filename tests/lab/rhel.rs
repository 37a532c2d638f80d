//! Hosts without tar, and upgrades from dnf and from several apt sources.

use std::path::PathBuf;
use std::process::Command;

use crate::backup::{ENCRYPT, backups};
use crate::harness::{Lab, halt, kubectl, lab, sh, try_kubectl};
use crate::judge::{Before, assert_serves};
use crate::restore::RESTORE;
use crate::support::{eventually, run};
use crate::upgrade::{CONTROL_PLANES, VERSION};

const NODES: [&str; 4] = ["cp1", "cp2", "cp3", "w1"];
const REMOVE_TAR: &str = "rm /usr/bin/tar /usr/bin/cmp; ! command -v tar";
const ENCRYPTION: &str = "/etc/ssl/certs/encryption.yaml";
const IMPORT_IMAGES: &str = "ctr -n k8s.io images import /srv/images/*.tar";

/// The old release's packages only go into rpm's database, so they need no real programs.
const BUILD_RPMS: &str = r#"repository() {
  directory=/srv/core:/stable:/v${1%.*}/rpm
  mkdir -p "$directory"
  for name in kubeadm kubelet kubectl; do
    printf '%s\n' "Name: $name" "Version: $1" 'Release: 1.1' 'Summary: lab' 'License: none' 'AutoReqProv: no' \
      %description lab %install "install -D $2/$name %{buildroot}/usr/local/bin/$name" \
      %files "/usr/local/bin/$name" > /root/lab.spec
    rpmbuild -bb --quiet -D '_topdir /root/build' -D '_binary_payload w0.gzdio' -D '__spec_install_post %{nil}' \
      -D 'debug_package %{nil}' -D '_build_id_links none' /root/lab.spec
  done
  mv /root/build/RPMS/*/*.rpm "$directory/"
  createrepo_c -q "$directory"
}
mkdir /root/old
touch /root/old/kubeadm /root/old/kubelet /root/old/kubectl
repository 1.33.4 /root/old
repository 1.34.3 /srv/next
rm -r /srv/next /root/build"#;

/// The repository file is that of kubeadm's guide. Debian enables a plugin that would copy every package.
const PUT_UNDER_DNF: &str = r#"mkdir -p /etc/yum.repos.d /etc/dnf/vars
echo 9 > /etc/dnf/vars/releasever
printf '[main]\nenabled = false\n' > /etc/dnf/plugins/local.conf
printf '%s\n' '[kubernetes]' name=Kubernetes baseurl=file:///srv/core:/stable:/v1.33/rpm/ gpgcheck=0 \
  'exclude=kubelet kubeadm kubectl' > /etc/yum.repos.d/kubernetes.repo
rpmdb --initdb
dnf -qy --disableexcludes=all --setopt=tsflags=justdb install kubeadm kubelet kubectl
dnf -q --disableexcludes=all versionlock add kubeadm kubelet"#;

fn srv(cluster: &Lab, host: &str) -> PathBuf {
    cluster.dir.join(format!("hosts/{host}/rootfs/srv"))
}

fn copy(from: PathBuf, to: PathBuf) {
    run(Command::new("cp").arg("-rL").args([from, to])).exits(0);
}

/// The next version's programs go to /srv/next on w1, and its images to /srv/images.
fn bring_next_version(cluster: &Lab) {
    copy(cluster.dir.join("next"), srv(cluster, "w1"));
    sh("w1", "mv /srv/next/images /srv/");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_hosts_without_tar_are_replaced_backed_up_and_restored() {
    let cluster = Lab::up("default");
    for host in NODES.into_iter().chain(["cp4"]) {
        sh(host, REMOVE_TAR);
    }
    for host in CONTROL_PLANES {
        halt(host);
        sh(host, &format!("{ENCRYPT}\nchown ops:adm {ENCRYPTION}; chmod 640 {ENCRYPTION}; systemctl start kubelet"));
    }
    eventually("all is well", 180, || cluster.status().code == Some(0));

    let before = Before::note("cp2", "cp1");
    let replaced = run(cluster.replace("apply", "cp1", "cp4").arg("-vvv")).exits(0);
    assert!(!replaced.says(&[&format!("copy {ENCRYPTION}")]).all().contains("MDEyMzQ1Njc4OWFiY2RlZg"));
    // This reads an encrypted Secret through the new API server.
    let control_planes = ["cp2", "cp3", "cp4"];
    before.assert_replaced(control_planes);
    assert_eq!(sh("cp4", &format!("stat -c '%U:%G %a' {ENCRYPTION}")), "ops:adm 640");
    crate::removed_host::assert_no_credentials("cp1");
    let kept = "for file in /var/lib/runbook/backups/*/pki.tar; do
        [ ! -e $file ] || { stat -c %a $file; busybox tar -tf $file; }; done";
    let kept = control_planes.map(|host| sh(host, kept)).concat();
    assert!(kept.starts_with("600\n") && kept.contains("etc/kubernetes/pki/etcd/ca.key"), "{kept}");

    for host in control_planes {
        sh(host, "ln -s ca.crt '/etc/kubernetes/pki/a link'");
    }
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    let backup = backups(&cluster).pop().unwrap();
    let in_backup = |code: &str| run(Command::new("sh").args(["-ec", code]).current_dir(&backup)).exits(0);
    in_backup("sha256sum -c SHA256SUMS; tar -tvf files.tar").says(&["files.tar: OK", "-rw-r----- ops/adm"]);
    for (archived, original) in [("etcd/ca.key", "etcd/ca.key"), ("a link", "ca.crt")] {
        let content = in_backup(&format!("tar -xOf files.tar 'etc/kubernetes/pki/{archived}'")).stdout;
        assert!(content.trim() == sh("cp2", &format!("cat /etc/kubernetes/pki/{original}")), "{archived} differs");
    }

    kubectl("cp2", "create configmap too-late");
    let snapshot = format!("snapshot={}", backup.display());
    run(&mut cluster.apply(RESTORE, &[&snapshot, "discard_live_data=true"])).exits(0);
    assert_serves(&control_planes, &["w1"]);
    try_kubectl("cp4", "get configmap too-late").exits(1).says(&["NotFound"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_upgrade_with_dnf_gets_past_the_excludes_and_moves_the_locks() {
    let cluster = Lab::up("upgrade-dnf");
    bring_next_version(&cluster);
    sh("w1", BUILD_RPMS);
    for host in CONTROL_PLANES {
        copy(srv(&cluster, "w1").join("."), srv(&cluster, host));
    }
    for host in NODES {
        sh(host, &format!("{PUT_UNDER_DNF}\n{REMOVE_TAR}"));
    }
    // As after an upgrade that was given up half-way.
    sh("w1", "dnf -qy --disableexcludes=all --disableplugin=versionlock install /srv/*/*/v1.34/rpm/kubeadm-*.rpm");

    let state = "cat /etc/yum.repos.d/kubernetes.repo /etc/dnf/plugins/versionlock.list; rpm -qa | sort
        ls /var/lib/runbook/upgrade 2> /dev/null || :";
    let before = NODES.map(|host| sh(host, state));
    run(&mut cluster.apply("upgrade-cluster", &[VERSION])).exits(1).says(&["cannot be pulled", "kube-proxy:v1.34.3"]);
    assert_eq!(NODES.map(|host| sh(host, state)), before);

    for host in NODES {
        sh(host, IMPORT_IMAGES);
    }
    run(&mut cluster.apply("upgrade-cluster", &[VERSION])).exits(0);
    for host in NODES {
        assert_eq!(sh(host, "rpm -q --qf '%{VERSION} ' kubeadm kubelet kubectl"), "1.34.3 1.34.3 1.34.3");
        assert_eq!(sh(host, "dnf -q versionlock list | sort"), "kubeadm-0:1.34.3-1.1.*\nkubelet-0:1.34.3-1.1.*");
        let repository = sh(host, "cat /etc/yum.repos.d/kubernetes.repo");
        assert!(repository.contains("/v1.34/") && repository.contains("exclude=kubelet"), "{repository}");
    }
    let kubelets = kubectl("cp2", "get nodes -o jsonpath={.items[*].status.nodeInfo.kubeletVersion}");
    assert_eq!(kubelets, ["v1.34.3"; 4].join(" "));
    assert_serves(&CONTROL_PLANES, &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_apt_keeps_working_with_two_sources_and_two_keyrings() {
    let cluster = Lab::up("upgrade");
    bring_next_version(&cluster);
    lab(&["on", "w1", "sh", "-ec", include_str!("packages.sh"), "sh", "1.33.4", "1.34.3"]).exits(0);
    sh("w1", IMPORT_IMAGES);
    sh("w1", "mkdir -p /srv/core:/stable:/v1.32/deb /etc/apt/keyrings; : > /srv/core:/stable:/v1.32/deb/Packages");
    let sources = || sh("w1", "cat /etc/apt/sources.list.d/*");
    let use_sources = |minors: &str| {
        let write = r#"touch /etc/apt/keyrings/$minor.gpg
            options="trusted=yes signed-by=/etc/apt/keyrings/$minor.gpg"
            echo "deb [$options] file:/srv/core:/stable:/v1.$minor/deb /" > $minor.list"#;
        sh("w1", &format!("cd /etc/apt/sources.list.d; rm ./*; for minor in {minors}; do {write}; done"));
        sources()
    };
    let stage = "  - {hosts: w1, upgrade.stage: {version: 1.34.3}}\n";

    let before = use_sources("32 33");
    let look_and_fail = "apt-get update && cat /etc/apt/sources.list.d/* > /root/staged; false";
    let look_and_fail = format!("  - {{hosts: w1, become: true, run: '{look_and_fail}', undo: {{run: 'true'}}}}\n");
    cluster.apply_steps(&format!("{stage}{look_and_fail}")).exits(1);
    assert_eq!(sh("w1", "cat /root/staged"), before.replace("v1.33", "v1.34"));
    assert_eq!(sources(), before);

    let before = use_sources("33 34");
    cluster.apply_steps(&format!("{stage}  - {{hosts: w1, upgrade.install: {{version: 1.34.3}}}}\n")).exits(0);
    assert_eq!(sources(), before);
    assert_eq!(sh("w1", "dpkg-query -W -f '${Version} ${Status}' kubelet"), "1.34.3-1.1 hold ok installed");
}
