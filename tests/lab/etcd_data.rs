//! etcd's data is found, kept and never moved under a live etcd.

use crate::backup::backups;
use crate::harness::{Lab, etcdctl, halt, kubectl, lab, on, power, sh};
use crate::judge::{assert_serves, data_on};
use crate::restore::RESTORE;
use crate::support::{eventually, run};

fn await_write(host: &str) {
    eventually("etcd takes a write", 120, || lab(&["etcd", host, "put", "kept", "yes"]).code == Some(0));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_data_in_a_moved_volume_is_restored() {
    let cluster = Lab::up("default");
    halt("cp2");
    // This is how Kubernetes' own guide ends a restore: only the volume changes.
    sh(
        "cp2",
        "cp -a /var/lib/etcd /var/lib/etcd-restored
        sed -i 's|path: /var/lib/etcd$|&-restored|' /etc/kubernetes/manifests/etcd.yaml; systemctl start kubelet",
    );
    await_write("cp2");
    power("stop", &["cp1", "cp3"]);
    run(&mut cluster.apply(RESTORE, &["fenced=cp1,cp3"])).exits(0);
    assert_eq!(etcdctl("cp2", "get kept")["count"], 1);
    sh("cp2", "test -s /var/lib/etcd-restored/member.before-*/snap/db");
    assert_serves(&["cp2"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_etcd_that_kubelet_does_not_run_keeps_its_data() {
    let cluster = Lab::up("small");
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    let binary = "/proc/$(pgrep -x etcd)";
    sh("cp1", &format!("cp {binary}/exe /opt/etcd; tr '\\0' '\\n' < {binary}/cmdline | sed 1d > /opt/flags"));
    sh("cp1", "mv /etc/kubernetes/manifests/etcd.yaml /opt/; systemctl stop kubelet; pkill -9 -x etcd; sleep 1");
    sh("cp1", "systemd-run -q -u by-hand /opt/etcd $(cat /opt/flags); mv /opt/etcd.yaml /etc/kubernetes/manifests/");
    sh("cp1", "systemctl start kubelet");
    await_write("cp1");
    let database = || sh("cp1", "systemctl show -p MainPID by-hand; ls -i /var/lib/etcd/member/snap/db");
    let before = database();

    let snapshot = format!("snapshot={}", backups(&cluster)[0].display());
    let refused = run(&mut cluster.apply(RESTORE, &[&snapshot, "discard_live_data=true"]));
    assert_eq!(database(), before, "{}", refused.all());
    assert_ne!(refused.says(&["an etcd still uses"]).code, Some(0));
    assert_eq!(etcdctl("cp1", "get kept")["count"], 1);
}

/// Up to 1.30, kubelet mounts no /etc/hosts in a pod that starts before its node has an address.
#[test]
#[ignore = "slow: make soak"]
fn slow_an_etcd_that_started_without_an_address_is_stopped_for_a_restore() {
    let cluster = Lab::up("ceph");
    await_write("cp2");
    sh(
        "cp2",
        r#"sed -i -E 's/ ?--node-ip=[0-9.]*//; s/"$/ --cloud-provider=external"/' /var/lib/kubelet/kubeadm-flags.env"#,
    );
    power("stop", &["cp1", "cp2", "cp3"]);
    power("start", &["cp2"]);
    eventually("etcd listens", 120, || on("cp2", "ss -Hltn sport = 2380 | grep -q .").code == Some(0));
    let before = sh("cp2", "pgrep -x etcd");
    assert!(!sh("cp2", &format!("cat /proc/{before}/mountinfo")).contains("/etc-hosts "));

    let restored = run(&mut cluster.apply(RESTORE, &["fenced=cp1,cp3"]));
    assert_ne!(sh("cp2", "pgrep -x etcd"), before, "{}", restored.all());
    restored.exits(0);
    assert_eq!(etcdctl("cp2", "get kept")["count"], 1);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_etcd_that_could_lose_writes_is_never_killed() {
    let cluster = Lab::up("default");
    // The tag tells the version, and a stopped process stands for one that is slow to end.
    let image = sh("cp3", "awk '/image:/ { print $2 }' /etc/kubernetes/manifests/etcd.yaml");
    let old = format!("{}:3.5.1-0", image.rsplit_once(':').unwrap().0);
    halt("cp3");
    sh(
        "cp3",
        &format!(
            "ctr -n k8s.io images tag {image} {old}; sed -i 's|{image}|{old}|' /etc/kubernetes/manifests/etcd.yaml
            systemctl start kubelet"
        ),
    );
    await_write("cp3");
    eventually("all is well", 120, || cluster.status().code == Some(0));
    let watch = "kill -STOP $0; sleep 12; kill -0 $0 && touch /root/survived; kill -CONT $0";
    let steps = format!(
        "  - {{hosts: cp3, run: 'systemd-run -q sh -c \"$WATCH\" $(pgrep -x etcd)', env: {{WATCH: '{watch}'}}, undo: {{run: 'true'}}}}
  - {{hosts: cp3, control_plane.stop: {{}}}}"
    );
    cluster.apply_steps(&steps).exits(0);
    sh("cp3", "test -e /root/survived");
    assert_eq!(on("cp3", "pgrep -x etcd").code, Some(1));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_safety_snapshot_needs_room_and_old_ones_are_deleted() {
    let cluster = Lab::up("small");
    for _ in 0..4 {
        run(&mut cluster.apply("etcd-defrag", &[])).exits(0);
    }
    assert_eq!(sh("cp1", "ls /var/lib/runbook/backups | wc -l"), "3");

    sh("cp1", "mount -t tmpfs -o size=100M,mode=700 none /var/lib/runbook/backups");
    let before = data_on("cp1");
    run(&mut cluster.apply("etcd-defrag", &[]))
        .exits(3)
        .says(&["cp1 does not have enough disk space for an etcd snapshot"]);
    assert_eq!(data_on("cp1"), before);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_no_pod_is_stopped_that_its_kubelet_could_not_start() {
    let cluster = Lab::up("default");
    sh("cp3", "rm /var/lib/kubelet/pki/kubelet-client-*; systemctl restart kubelet");
    run(&mut cluster.apply("renew-certificates", &[])).exits(0);
    sh("cp3", "test -s /var/lib/kubelet/pki/kubelet-client-current.pem");
    assert_serves(&["cp1", "cp2", "cp3"], &["w1"]);

    sh("cp3", "echo KUBELET_EXTRA_ARGS=--no-such-flag > /etc/default/kubelet; systemctl restart kubelet");
    let pods = || sh("cp3", "pgrep '^(etcd|kube-apiserver)'");
    let before = pods();
    assert_ne!(run(&mut cluster.apply("renew-certificates", &[])).says(&["kubelet"]).code, Some(0));
    assert_eq!(pods(), before);
    kubectl("cp3", "get --raw /readyz");
}
