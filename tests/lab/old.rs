//! The runbooks on Kubernetes 1.20, with Docker and etcd 3.4.

use crate::harness::{Lab, address, create, etcdctl, halt, kubectl, lab, power, sh, start_workload};
use crate::judge::{Before, Writer, assert_serves, state_of};
use crate::restore::RESTORE;
use crate::support::{eventually, run};

fn listed_api_servers(via: &str) -> Vec<String> {
    let status = kubectl(via, "-n kube-system get cm kubeadm-config -o jsonpath={.data.ClusterStatus}");
    status.lines().filter_map(|line| Some(line.trim().strip_prefix("advertiseAddress: ")?.to_owned())).collect()
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_docker_a_dead_node_is_replaced_and_then_a_live_one() {
    let cluster = Lab::up("docker");
    let node = kubectl("cp2", "get node cp2 -o jsonpath={.status.nodeInfo}");
    assert!(node.contains("docker://") && node.contains("v1.20."), "{node}");
    sh("cp2", "sed -i '/- --secure-port/a\\    - --event-ttl=2h' /etc/kubernetes/manifests/kube-apiserver.yaml");
    eventually("the hand edit is live", 120, || {
        lab(&["on", "cp2", "pgrep", "-f", "event-ttl=2h"]).code == Some(0)
            && lab(&["kube", "cp2", "get", "--raw", "/readyz"]).code == Some(0)
    });
    let (before, writer) = (Before::note("cp2", "cp1"), Writer::start("cp3"));
    power("stop", &["cp1"]);

    sh("cp4", "systemctl stop docker.service");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(3).says(&["cp4 has no container runtime running"]);
    sh("cp4", "systemctl start docker");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["ClusterStatus"]);
    writer.assert_nothing_lost("cp4");
    before.assert_replaced(["cp2", "cp3", "cp4"]);
    assert_eq!(listed_api_servers("cp4"), ["cp2", "cp3", "cp4"].map(address));
    sh("cp4", "pgrep -f 'kube-apiserver.*event-ttl=[2]h'");

    lab(&["rebuild", "cp1"]).exits(0);
    start_workload("cp2", "Deployment", "web", "cp3");
    create(
        "cp2",
        "---\n{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: keep-web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}",
    );
    let hosts = ["cp1", "cp2", "cp3", "cp4", "w1"];
    let (before, untouched) = (Before::note("cp2", "cp3"), state_of("cp2", &hosts, &cluster.inventory()));
    run(cluster.replace("apply", "cp3", "cp1").args(["-e", "drain_timeout=2s"]))
        .exits(1)
        .says(&["default/keep-web", "is rolled back"]);
    assert_eq!(state_of("cp2", &hosts, &cluster.inventory()), untouched);
    kubectl("cp2", "delete pdb keep-web");
    run(&mut cluster.replace("apply", "cp3", "cp1")).exits(0).says(&["evicted 1 pod"]);
    before.assert_replaced(["cp2", "cp4", "cp1"]);
    assert_eq!(listed_api_servers("cp1"), ["cp1", "cp2", "cp4"].map(address));
    assert_eq!(sh("cp3", "docker ps -q; find /etc/kubernetes /var/lib/etcd -type f"), "");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_docker_etcd_is_backed_up_and_restored() {
    let cluster = Lab::up("docker");
    assert_eq!(etcdctl("cp2", "endpoint status")[0]["Status"]["version"], "3.4.13");
    cluster.assert_state("quorum_held", 0);
    run(&mut cluster.apply("etcd-defrag", &[])).exits(0);
    kubectl("cp2", "create configmap in-the-backup");
    let backups = cluster.dir.join("home/backups");
    run(&mut cluster.apply("etcd-backup", &[&format!("dir={}", backups.display())])).exits(0);

    let writer = Writer::start("cp2");
    writer.await_writes(10);
    power("stop", &["cp1"]);
    halt("cp3");
    sh("cp3", "rm -r /var/lib/etcd/member");
    writer.stop();
    cluster.assert_state("quorum_lost", 1);
    run(&mut cluster.apply(RESTORE, &["fenced=cp1"])).exits(0).says(&["restore from cp2"]);
    writer.assert_nothing_lost("cp3");
    assert_serves(&["cp2", "cp3"], &["w1"]);

    run(&mut cluster.apply("add-control-plane", &["new=cp4"])).exits(0);
    assert_serves(&["cp2", "cp3", "cp4"], &["w1"]);

    let backup = std::fs::read_dir(backups).unwrap().next().unwrap().unwrap().path();
    let snapshot = format!("snapshot={}", backup.display());
    run(&mut cluster.apply(RESTORE, &[&snapshot, "discard_live_data=true", "fenced=cp1"])).exits(0);
    assert_eq!(
        kubectl("cp3", "get configmaps -o name"),
        "configmap/in-the-backup\nconfigmap/kube-root-ca.crt",
        "the later writes are gone"
    );
    assert_serves(&["cp2", "cp3", "cp4"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_release_outside_the_table_is_refused_by_every_runbook() {
    let cluster = Lab::up("default");
    // With kubelet stopped, the pod runs on while its manifest names another release.
    sh(
        "cp3",
        "systemctl stop kubelet; sed -i '/image:/s/:v1.*/:v1.19.16/' /etc/kubernetes/manifests/kube-apiserver.yaml",
    );
    let hosts = ["cp1", "cp2", "cp3", "cp4", "w1"];
    let untouched = state_of("cp2", &hosts, &cluster.inventory());
    for (runbook, params) in [
        ("replace-master", &["old=cp1", "new=cp4"][..]),
        ("add-control-plane", &["new=cp4"]),
        ("quarantine-member", &["host=cp1"]),
        (RESTORE, &[]),
        ("etcd-backup", &[]),
        ("etcd-defrag", &[]),
    ] {
        run(&mut cluster.apply(runbook, params)).exits(3).says(&["cp3 runs Kubernetes 1.19"]);
    }
    assert_eq!(state_of("cp2", &hosts, &cluster.inventory()), untouched);
}
