//! A host that has left can no longer act on the cluster.

use crate::harness::{Lab, address, kubectl, lab, on, power, sh, try_kubectl};
use crate::kubespray::{OTHER_STEPS, kill_inside};
use crate::restore::RESTORE;
use crate::support::{eventually, run};

/// No file outside etcd's data holds a private key or a kubeconfig's credential.
#[track_caller]
pub fn assert_no_credentials(host: &str) {
    let find = "grep -rlsIE --exclude-dir=member '^-+BEGIN .*PRIVATE KEY|client-key-data: ' /etc/kubernetes /etc/ssl/etcd /root /home \
        /var/lib/kubelet /var/lib/runbook || :; find /var/lib/runbook -name pki.tar";
    assert_eq!(sh(host, find), "", "on {host}");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_removed_host_keeps_no_credentials_and_its_data_is_named() {
    let cluster = Lab::up("kubespray");
    let removed = run(&mut cluster.apply("remove-node", &["node=cp1"])).exits(0);
    assert_no_credentials("cp1");
    let said = removed.says(&["copies of etcd's data", "/var/backups/etcd-"]).all();
    let command = said.split_once("sudo rm -r ").unwrap().1.lines().next().unwrap();
    sh("cp1", &format!("rm -r {command}"));
    assert_eq!(sh("cp1", "find /var/lib/etcd /var/lib/runbook /var/backups -name db -o -name '*.db'"), "");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_dead_host_that_returns_is_wiped() {
    let cluster = Lab::up("default");
    power("stop", &["cp3"]);
    run(&mut cluster.apply("remove-node", &["node=cp3"]))
        .exits(0)
        .says(&["The credentials on cp3 stay valid", "admin.conf"]);
    power("start", &["cp3"]);
    run(&mut cluster.apply("remove-node", &["node=cp3"])).exits(0);
    assert_no_credentials("cp3");
    assert_eq!(kubectl("cp2", "get nodes -o jsonpath={.items[*].metadata.name}"), "cp1 cp2 w1");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_removed_host_gives_up_the_floating_address() {
    let cluster = Lab::up("haproxy");
    // The endpoint's address moves from the balancer to cp1, as kube-vip would hold it.
    let floating = address("lb1");
    lab(&["stop", "lb1"]).exits(0);
    sh("cp1", &format!("ip address add {floating}/32 dev eth0; busybox arping -qU -c 2 -I eth0 {floating}"));
    eventually("all is well", 120, || cluster.status().code == Some(0));

    let steps = "  - {hosts: cp1, kubeadm.reset: {}}";
    kubectl("cp2", "cordon cp1");
    let member = lab(&["etcd", "cp2", "member", "list"]).stdout;
    let id = member.lines().find(|line| line.contains(", cp1,")).unwrap().split(',').next().unwrap();
    eventually("cp1 leaves etcd", 30, || lab(&["etcd", "cp2", "member", "remove", id]).code == Some(0));
    cluster.apply_steps(steps).exits(0);
    assert!(!sh("cp1", "ip -o address").contains(&format!("{floating}/")));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_fenced_api_server_cannot_write_to_the_restored_cluster() {
    let cluster = Lab::up("kubespray");
    power("stop", &["cp1", "cp3"]);
    run(&mut cluster.apply(RESTORE, &["fenced=cp1,cp3"])).exits(0);
    power("stop", &["cp2"]);
    power("start", &["cp1", "cp2"]);
    eventually("cp2 serves", 180, || try_kubectl("cp2", "get --raw /readyz").code == Some(0));

    let as_its_api_server = format!(
        "cd /etc/ssl/etcd/ssl; /opt/judge/etcdctl --endpoints https://{}:2379 --cacert ca.pem --cert node-cp1.pem \
         --key node-cp1-key.pem put stale write",
        address("cp2")
    );
    assert_ne!(on("cp1", &as_its_api_server).code, Some(0));
    assert_ne!(try_kubectl("cp1", "create configmap stale").code, Some(0));

    run(&mut cluster.apply("quarantine-member", &["host=cp1"])).exits(0);
    assert_no_credentials("cp1");
    kill_inside(&cluster, cluster.apply("add-control-plane", &["new=cp1"]), &OTHER_STEPS[2..]);
    kubectl("cp1", "create configmap welcome");
}
