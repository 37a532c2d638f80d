//! An endpoint whose address keepalived moves between the control-plane nodes.

use crate::harness::{Lab, address, kubectl, on, power, sh};
use crate::judge::{Before, assert_serves};
use crate::kubespray::kill_inside;
use crate::support::{eventually, run};

/// The steps of replace-master that write only with keepalived.
pub const STEPS: [&str; 2] = ["add_first/keepalived", "introduce/keepalived"];

fn holds_the_address(host: &str) -> bool {
    sh(host, "ip -o address").contains(&format!(" {}/", address("lb1")))
}

fn replace_the_holder(cluster: &Lab, before: &Before, kills: &[&str]) {
    let plan = run(&mut cluster.replace("plan", "cp1", "cp4")).exits(0).says(&["keepalived on cp2, cp3"]).all();
    assert!(!plan.contains("Update the load balancer"), "{plan}");
    kill_inside(cluster, cluster.replace("apply", "cp1", "cp4"), kills);
    before.assert_replaced(["cp2", "cp3", "cp4"]);
    let endpoint = format!("{}:6443", address("lb1"));
    assert!(kubectl("cp4", "-n kube-system get cm kubeadm-config -o yaml").contains(&format!("Endpoint: {endpoint}")));
    assert!(sh("w1", "cat /etc/kubernetes/kubelet.conf").contains(&endpoint));
    assert_eq!(["cp2", "cp3", "cp4"].map(holds_the_address), [true, false, false]);

    for host in ["cp2", "cp3"] {
        sh(host, "systemctl stop keepalived");
    }
    eventually("the new node takes the address", 30, || holds_the_address("cp4"));
    sh("w1", "kubectl --kubeconfig /etc/kubernetes/kubelet.conf get node w1");
    sh("cp4", "systemctl is-enabled keepalived");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_live_holder_of_a_floating_address_is_replaced() {
    let cluster = Lab::up("keepalived");
    eventually("cp1 has the address", 60, || holds_the_address("cp1"));
    sh("cp4", "mv /usr/sbin/keepalived /opt/");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(3).says(&["keepalived is not installed"]);
    sh("cp4", "mv /opt/keepalived /usr/sbin/");

    replace_the_holder(&cluster, &Before::note("cp2", "cp1"), &[]);
    assert!(!holds_the_address("cp1"));
    assert_ne!(on("cp1", "systemctl is-enabled keepalived || systemctl is-active keepalived").code, Some(0));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_dead_holder_of_a_floating_address_is_replaced() {
    let cluster = Lab::up("keepalived");
    eventually("cp1 has the address", 60, || holds_the_address("cp1"));
    let before = Before::note("cp2", "cp1");
    power("stop", &["cp1"]);
    replace_the_holder(&cluster, &before, &STEPS[1..]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_only_holder_of_a_floating_address_hands_it_over() {
    let cluster = Lab::up("keepalived-small");
    let endpoint = format!("endpoint={}:6443", address("lb1"));
    run(&mut cluster.replace("apply", "cp1", "cp2")).exits(3).says(&[&endpoint]);
    kill_inside(&cluster, cluster.apply("replace-master", &["old=cp1", "new=cp2", &endpoint]), &STEPS[..1]);
    assert_eq!(["cp1", "cp2"].map(holds_the_address), [false, true]);
    assert_serves(&["cp2"], &["w1"]);
}
