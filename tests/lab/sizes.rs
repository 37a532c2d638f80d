//! replace-master on clusters of one, two and five members.

use crate::harness::{Lab, address, kubectl, lab, power, sh};
use crate::judge::{Writer, assert_serves};
use crate::support::{Watched, run};

/// The steps that write, and that run only where successors come first.
pub const GROWING_STEPS: [&str; 3] = ["add_first/open", "add_first/grow/join", "add_first/grow_inventory"];

/// Shrinks the cluster by kubeadm's own means.
fn remove(cluster: &Lab, host: &str) {
    sh(host, "kubeadm reset --force");
    kubectl("cp1", &format!("delete node {host}"));
    kubectl("cp1", &format!("delete pods -A --force --field-selector spec.nodeName={host}"));
    lab(&["rebuild", host]).exits(0);
    let (line, inventory) =
        (format!("{host} ansible_host={}\n", address(host)), std::fs::read_to_string(cluster.inventory()).unwrap());
    std::fs::write(cluster.inventory(), inventory.replace(&line, "").replace("[spare]\n", &format!("[spare]\n{line}")))
        .unwrap();
}

fn control_planes(cluster: &Lab) -> String {
    cluster.runbook(&["inventory", "-i", &cluster.inventory(), "--hosts", "etcd"]).stdout.trim().replace('\n', ",")
}

#[test]
#[ignore = "slow: make soak"]
fn slow_one_of_two_members_is_replaced() {
    let cluster = Lab::up("default");
    remove(&cluster, "cp3");
    let writer = Writer::start("cp2");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["etcd voters: 2 -> 3", "etcd voters: 3 -> 2"]);
    writer.assert_nothing_lost("cp4");
    assert_serves(&["cp2", "cp4"], &["w1"]);
    assert_eq!(control_planes(&cluster), "cp2,cp4");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["Nothing to do"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_only_member_is_replaced_though_there_is_no_endpoint_and_the_run_is_killed() {
    let cluster = Lab::up("default");
    remove(&cluster, "cp3");
    remove(&cluster, "cp2");
    let config = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system";
    sh(
        "cp1",
        &format!("{config} get cm kubeadm-config -o yaml | grep -v controlPlaneEndpoint | {config} replace -f -"),
    );
    kubectl("cp1", "create configmap precious");
    kubectl("cp1", "taint node cp1 node-role.kubernetes.io/control-plane-");
    run(cluster.replace("apply", "cp1", "cp4").args(["-e", &format!("endpoint={}", address("w1"))])).exits(3);
    let mut command = cluster.replace("apply", "cp1", "cp4");
    for step in GROWING_STEPS.into_iter().chain(["retire/remove_member", "introduce/prove_write"]) {
        let mut running = Watched::start(&mut command);
        running.reach("task_started", step);
        running.kill();
        command = cluster.command(&["resume", "--yes"]);
    }
    run(&mut command).exits(0).says(&["Done: replace-master"]);
    assert_serves(&["cp4"], &["w1"]);
    assert_eq!(kubectl("cp4", "get nodes -o name"), "node/cp4\nnode/w1");
    kubectl("cp4", "get configmap precious");
    assert_eq!(kubectl("cp4", "get node cp4 -o jsonpath={.spec.taints}"), "");
    assert_eq!(control_planes(&cluster), "cp4");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_two_dead_members_of_five_are_replaced_together() {
    let cluster = Lab::up("five");
    power("stop", &["cp1", "cp3"]);
    let inventory = std::fs::read_to_string(cluster.inventory()).unwrap();
    std::fs::write(
        cluster.inventory(),
        inventory.replace("[spare]\n", &format!("[spare]\ncp6 ansible_host={}\n", address("cp6"))),
    )
    .unwrap();
    lab(&["rebuild", "cp6"]).exits(0);
    run(&mut cluster.replace("apply", "cp1", "cp6")).exits(3).says(&["etcd on cp3", "is down"]);
    run(&mut cluster.replace("apply", "cp1,cp3", "cp6"))
        .exits(3)
        .says(&["old and new list different numbers of hosts"]);

    lab(&["rebuild", "cp3"]).exits(0);
    run(&mut cluster.replace("apply", "cp1,cp3", "cp3,cp6")).exits(3).says(&["cp3 is listed in `old`"]);
    let voters = ["5 -> 4", "4 -> 3", "3 -> 4", "4 -> 5"].map(|change| format!("etcd voters: {change}"));
    let done = run(&mut cluster.replace("apply", "cp1,cp3", "cp6,cp3")).exits(0).all();
    assert!(voters.map(|line| done.find(&line).expect(&line)).is_sorted(), "{done}");
    assert_serves(&["cp2", "cp4", "cp5", "cp6", "cp3"], &[]);
    assert_eq!(control_planes(&cluster), "cp2,cp4,cp5,cp6,cp3");
    run(&mut cluster.replace("apply", "cp1,cp3", "cp6,cp3")).exits(0).says(&["Nothing to do"]);
}
