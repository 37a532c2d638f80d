//! kubeadm with external etcd: static pods on hosts of their own.

use crate::backup::{assert_holds, backups};
use crate::certificates::served;
use crate::diagnose::conditions;
use crate::harness::{Lab, address, halt, kubectl, lab, make_leader, power, sh, try_kubectl};
use crate::judge::{Writer, assert_nodes_work, assert_voters};
use crate::kubespray::{group, kill_inside};
use crate::restore::RESTORE;
use crate::support::run;

/// The steps of replace-master that write only in this layout, and are killed in one run.
pub const STEPS: [&str; 3] = ["prepare/ca_key", "prepare/etcd_host", "admit/etcd_host"];
/// The one that is killed where one of two members is replaced.
pub const GROWING_STEPS: [&str; 1] = ["add_first/grow/etcd_host"];
const MEMBERS: [&str; 3] = ["e1", "e2", "e3"];

/// The running API servers and kubeadm-config name these members and no others.
fn assert_lists(control_planes: &[&str], members: &[&str]) {
    let pattern = regex::Regex::new(r"https://([0-9.]+):2379").unwrap();
    let config = kubectl(control_planes[0], "-n kube-system get cm kubeadm-config -o jsonpath={.data}");
    for text in control_planes.iter().map(|host| sh(host, "pgrep -ax kube-apiserver")).chain([config]) {
        let mut listed: Vec<&str> = pattern.captures_iter(&text).map(|found| found.get(1).unwrap().as_str()).collect();
        listed.sort();
        assert_eq!(listed, members.iter().map(|host| address(host)).collect::<Vec<_>>(), "{text}");
    }
}

pub fn back_up(cluster: &Lab) {
    cluster.assert_state("quorum_held", 0);
    assert_eq!(conditions(&cluster.diagnose(["-i", &cluster.inventory()])), [""; 0]);
    kubectl("cp2", "create configmap in-the-backup");
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    assert_holds(cluster, "/registry/configmaps/default/in-the-backup");
    let list = "cd \"$0\"; tar -tf files.tar; tar -tf etcd-files.tar";
    lab(&["run", "sh", "-ec", list, backups(cluster)[0].to_str().unwrap()])
        .exits(0)
        .says(&["pki/ca.key", "pki/etcd/ca.key"]);
}

pub fn replace_the_etcd_host_with_the_ca_key(cluster: &Lab) {
    make_leader("e1", &MEMBERS);
    let writer = Writer::start("cp2");
    run(&mut cluster.replace("apply", "e1", "e4")).exits(0);
    writer.assert_nothing_lost("cp1");
    assert_voters(&["e2", "e3", "e4"]);
    assert_lists(&["cp1", "cp2"], &["e2", "e3", "e4"]);
    assert_eq!(group(cluster, "etcd"), "e2,e3,e4");
    assert_eq!(sh("e1", "find /var/lib/etcd -type f; pgrep -x etcd || :"), "");
    crate::removed_host::assert_no_credentials("e1");
    sh("e2", "test -s /etc/kubernetes/pki/etcd/ca.key");
    assert_eq!(kubectl("cp1", "get nodes -o jsonpath={.items[*].metadata.name}"), "cp1 cp2 w1");
    run(&mut cluster.replace("apply", "e1", "e4")).exits(0).says(&["Nothing to do"]);
}

pub fn replace_a_dead_control_plane(cluster: &Lab) {
    power("stop", &["cp1"]);
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0);
    assert_eq!([group(cluster, "kube_control_plane"), group(cluster, "etcd")], ["cp2,cp4", "e2,e3,e4"]);
    assert_eq!(sh("cp4", "ls /etc/kubernetes/pki/etcd; pgrep -x etcd || :"), "ca.crt");
    assert_lists(&["cp2", "cp4"], &["e2", "e3", "e4"]);
    assert_nodes_work(&["cp2", "cp4"], &["w1"]);
}

/// The survivor is the new host, so its manifest and certificates are put to the test too.
pub fn restore_from_a_survivor(cluster: &Lab) {
    let writer = Writer::start("cp2");
    writer.await_writes(10);
    power("stop", &["e2"]);
    halt("e3");
    sh("e3", "rm -r /var/lib/etcd/member");
    writer.stop();
    cluster.assert_state("quorum_lost", 1);
    run(&mut cluster.apply(RESTORE, &["fenced=e2"])).exits(0).says(&["restore from e4", "group `etcd`"]);
    writer.assert_nothing_lost("cp4");
    assert_voters(&["e3", "e4"]);
    assert_nodes_work(&["cp2", "cp4"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_external_etcd_is_renewed_restored_from_a_backup_and_loses_a_dead_member() {
    let cluster = Lab::up("external");
    back_up(&cluster);
    let serials = || MEMBERS.map(|host| served(host, 2379).unwrap());
    let old = serials();
    run(&mut cluster.apply("renew-certificates", &[])).exits(0);
    assert!(serials().iter().all(|serial| !old.contains(serial)));

    kubectl("cp1", "create configmap too-late");
    for host in MEMBERS {
        halt(host);
        sh(host, "rm -r /var/lib/etcd/member");
    }
    run(&mut cluster.apply(RESTORE, &[&format!("snapshot={}", backups(&cluster)[0].display())])).exits(0);
    kubectl("cp2", "get configmap in-the-backup");
    try_kubectl("cp2", "get configmap too-late").exits(1).says(&["NotFound"]);
    assert_voters(&MEMBERS);

    power("stop", &["e3"]);
    assert!(conditions(&cluster.diagnose(["-i", &cluster.inventory()])).contains(&"member_down"));
    run(&mut cluster.replace("apply", "e3", "e4")).exits(0).says(&["replace etcd's CA by hand"]);
    assert_voters(&["e1", "e2", "e4"]);
    assert_lists(&["cp1", "cp2"], &["e1", "e2", "e4"]);
    assert_nodes_work(&["cp1", "cp2"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_replacement_of_an_etcd_host_is_killed_and_resumed() {
    let cluster = Lab::up("external");
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    kill_inside(&cluster, cluster.replace("apply", "e1", "e4"), &STEPS);
    assert_voters(&["e2", "e3", "e4"]);
    assert_lists(&["cp1", "cp2"], &["e2", "e3", "e4"]);

    // The backup's kubeadm-config lists e1.
    let snapshot = format!("snapshot={}", backups(&cluster)[0].display());
    run(&mut cluster.apply(RESTORE, &[&snapshot, "discard_live_data=true"])).exits(0);
    assert_lists(&["cp1", "cp2"], &["e2", "e3", "e4"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_etcd_host_is_removed_one_of_the_other_two_is_replaced_and_one_is_added() {
    let cluster = Lab::up("external");
    run(&mut cluster.apply("remove-node", &["node=e3"])).exits(0);
    assert_lists(&["cp1", "cp2"], &["e1", "e2"]);
    run(&mut cluster.replace("apply", "e1", "w1")).exits(3).says(&["w1 is not blank: it is a node of this cluster"]);
    let key = "/etc/kubernetes/pki/etcd/ca.key";
    sh("e2", &format!("cp /etc/kubernetes/pki/etcd/peer.key {key}"));
    run(&mut cluster.replace("apply", "e1", "e4")).exits(3).says(&[&format!("{key} on e2 is not the private key")]);
    // What a pipe from a failed command leaves.
    sh("e2", &format!(": > {key}"));
    kill_inside(&cluster, cluster.replace("apply", "e1", "e4"), &GROWING_STEPS);
    assert_voters(&["e2", "e4"]);
    assert_lists(&["cp1", "cp2"], &["e2", "e4"]);

    let inventory = std::fs::read_to_string(cluster.inventory()).unwrap();
    std::fs::write(cluster.inventory(), inventory.replace("[etcd]\n", "[etcd]\ncp4\n")).unwrap();
    run(&mut cluster.apply("add-control-plane", &["new=cp4"])).exits(0);
    assert_voters(&["cp4", "e2", "e4"]);
    assert_lists(&["cp1", "cp2"], &["cp4", "e2", "e4"]);
}
