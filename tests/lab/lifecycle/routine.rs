//! Stages that several lifecycles share.

use crate::backup::backups;
use crate::harness::{Lab, address, etcdctl, halt, kubectl, lab, power, sh, try_kubectl};
use crate::judge::{Before, Writer, assert_serves, assert_voters};
use crate::restore::RESTORE;
use crate::support::run;

pub fn back_up(cluster: &Lab, control_plane: &str) {
    kubectl(control_plane, "create configmap in-the-backup");
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    crate::backup::assert_holds(cluster, "/registry/configmaps/default/in-the-backup");
}

pub fn defragment(cluster: &Lab, members: &[&str]) {
    let sizes = || {
        let size = |host: &&str| etcdctl(host, "endpoint status")[0]["Status"]["dbSize"].as_u64().unwrap();
        members.iter().map(size).collect::<Vec<_>>()
    };
    let ballast = "x".repeat(120_000);
    for _ in 0..20 {
        lab(&["etcd", members[0], "put", "ballast", &ballast]).exits(0);
    }
    let revision = etcdctl(members[0], "del ballast")["header"]["revision"].to_string();
    lab(&["etcd", members[0], "compact", "--physical", &revision]).exits(0);
    let before = sizes();
    run(&mut cluster.apply("etcd-defrag", &[])).exits(0);
    let after = sizes();
    assert!(before.iter().zip(&after).all(|(before, after)| after + 1_000_000 < *before), "{before:?} to {after:?}");
    assert_voters(members);
}

pub fn repoint(cluster: &Lab, to: &str) {
    let endpoint = format!("{}:6443", address(to));
    run(&mut cluster.apply("repoint-endpoint", &[&format!("endpoint={endpoint}")])).exits(0);
    assert!(kubectl(to, "-n kube-system get cm kubeadm-config -o yaml").contains(&format!("Endpoint: {endpoint}")));
    assert!(sh("w1", "cat /etc/kubernetes/kubelet.conf").contains(&endpoint));
    sh("w1", &format!("ss -Htnp state established dst {endpoint} | grep -q kubelet"));
}

pub fn replace_the_dead_first_node(cluster: &Lab) {
    let (before, writer) = (Before::note("cp2", "cp1"), Writer::start("cp3"));
    power("stop", &["cp1"]);
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0);
    writer.assert_nothing_lost("cp4");
    before.assert_replaced(["cp2", "cp3", "cp4"]);
}

pub fn restore_from_a_survivor(cluster: &Lab) {
    let writer = Writer::start("cp2");
    writer.await_writes(10);
    for host in ["cp3", "cp4"] {
        halt(host);
        sh(host, "rm -r /var/lib/etcd/member");
    }
    writer.stop();
    cluster.assert_state("quorum_lost", 1);
    run(&mut cluster.apply(RESTORE, &[])).exits(0).says(&["restore from cp2"]);
    writer.assert_nothing_lost("cp4");
    assert_serves(&["cp2", "cp3", "cp4"], &["w1"]);
}

/// The backup is from before the replacement, when cp1 was the endpoint.
pub fn restore_from_the_backup(cluster: &Lab) {
    kubectl("cp2", "create configmap too-late");
    let snapshot = format!("snapshot={}", backups(cluster)[0].display());
    run(&mut cluster.apply(RESTORE, &[&snapshot, "discard_live_data=true"]))
        .exits(0)
        .says(&["kubectl delete node cp1"]);
    let settings = kubectl("cp3", "get cm -A -o yaml");
    assert!(!settings.contains(&format!("{}:6443", address("cp1"))), "{settings}");
    kubectl("cp3", "get configmap in-the-backup");
    try_kubectl("cp3", "get configmap too-late").exits(1).says(&["NotFound"]);
    assert_serves(&["cp2", "cp3", "cp4"], &["w1"]);
}
