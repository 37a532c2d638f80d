//! add-worker and remove-node.

use crate::harness::{Lab, address, kubectl, lab, power, sh, start_workload};
use crate::judge::{Writer, assert_nodes_work, assert_serves};
use crate::kubespray::{assert_lists, assert_pinned, group};
use crate::reboot::{BOOT_ID, assert_a_budget_stops_it, with_firmware};
use crate::support::run;

fn nodes(via: &str) -> String {
    kubectl(via, "get nodes -o jsonpath={.items[*].metadata.name}")
}

pub fn add_a_worker(cluster: &Lab) {
    run(&mut cluster.apply("add-worker", &["new=w3"])).exits(0);
    kubectl("cp1", "wait --for=condition=Ready node w3 --timeout=0s");
    assert_eq!(kubectl("cp1", "-n kube-system get secrets -o name"), "", "a token is left");
    assert_eq!(group(cluster, "kube_node"), "w1,w2,w3");
    run(&mut cluster.apply("add-worker", &["new=w3"])).exits(0).says(&["Nothing to do"]);
    run(&mut cluster.apply("add-worker", &["new=cp1"])).exits(3);
}

pub fn reboot_it(cluster: &Lab) {
    let boot = sh("w3", BOOT_ID);
    with_firmware(&["w3"], || run(&mut cluster.apply("rolling-reboot", &["only=w3"]))).exits(0);
    assert_ne!(sh("w3", BOOT_ID), boot);
    kubectl("cp1", "wait --for=condition=Ready node w3 --timeout=0s");
    assert_a_budget_stops_it(cluster, "w3");
}

pub fn remove_it(cluster: &Lab) {
    run(&mut cluster.apply("remove-node", &["node=cp1"])).exits(3).says(&["cp1 is the last control-plane node"]);
    run(&mut cluster.apply("remove-node", &["node=w3"])).exits(0).says(&["evicted 2 pods"]);
    assert_eq!((nodes("cp1"), group(cluster, "kube_node")), ("cp1 w1 w2".to_owned(), "w1,w2".to_owned()));
    assert_eq!(sh("w3", "find /etc/kubernetes -type f"), "");
    crate::removed_host::assert_no_credentials("w3");
    kubectl("cp1", "delete deployment site");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_dead_and_live_nodes_are_removed() {
    let cluster = Lab::up("default");
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    start_workload("cp2", "StatefulSet", "store", "cp4");
    sh("cp4", "systemctl stop ssh");
    run(&mut cluster.apply("remove-node", &["node=cp4"])).exits(3);
    power("stop", &["cp4"]);
    run(&mut cluster.apply("remove-node", &["node=cp4"])).exits(3).says(&["fenced"]);
    run(&mut cluster.apply("remove-node", &["node=cp4", "fenced=cp4"])).exits(0);
    assert_eq!(nodes("cp2"), "cp1 cp2 cp3 w1");

    let writer = Writer::start("cp3");
    power("stop", &["cp1"]);
    run(&mut cluster.apply("remove-node", &["node=cp1"])).exits(0).says(&["etcd voters: 3 -> 2"]);
    assert_serves(&["cp2", "cp3"], &["w1"]);
    run(&mut cluster.apply("remove-node", &["node=cp2"])).exits(0).says(&["etcd voters: 2 -> 1"]);
    writer.assert_nothing_lost("cp3");
    assert_serves(&["cp3"], &["w1"]);
    assert_eq!((nodes("cp3"), group(&cluster, "etcd")), ("cp3 w1".to_owned(), "cp3".to_owned()));
    assert!(sh("w1", "cat /etc/kubernetes/kubelet.conf").contains(&address("cp3")));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_nodes_are_removed_and_an_upgrade_is_refused() {
    let cluster = Lab::up("kubespray");
    run(&mut cluster.apply("upgrade-cluster", &["version=1.35.0"])).exits(3).says(&["Kubespray's upgrade-cluster.yml"]);
    run(&mut cluster.apply("remove-node", &["node=cp1"])).exits(0).says(&["etcd voters: 3 -> 2"]);
    assert_pinned(&cluster, &[("cp2", "etcd2"), ("cp3", "etcd3")]);
    assert_lists(&["cp2", "cp3"], &["cp2", "cp3"]);
    assert_serves(&["cp2", "cp3"], &["w1"]);

    lab(&["stop", "w1"]).exits(0);
    run(&mut cluster.apply("remove-node", &["node=w1"])).exits(0);
    assert_eq!(nodes("cp2"), "cp2 cp3");
    assert_nodes_work(&["cp2", "cp3"], &[]);
}
