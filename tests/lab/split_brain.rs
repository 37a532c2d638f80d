//! A snapshot that was restored by hand on each control plane, and the printed way back to one cluster.

use serde_json::Value;

use crate::harness::{Lab, address, etcdctl, halt, kubectl, lab, sh, try_kubectl};
use crate::judge::assert_serves;
use crate::support::{eventually, run};

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];

/// With no membership flags, each host becomes a cluster of one, and all have the same IDs.
fn restore_by_hand_on_each() {
    for host in CONTROL_PLANES {
        lab(&["etcd", host, "snapshot", "save", "/root/by-hand.db"]).exits(0);
    }
    for host in CONTROL_PLANES {
        halt(host);
        sh(
            host,
            "/opt/judge/etcdutl snapshot restore /root/by-hand.db --data-dir /root/by-hand
             rm -r /var/lib/etcd/member; mv /root/by-hand/member /var/lib/etcd/; rmdir /root/by-hand",
        );
    }
    for host in CONTROL_PLANES {
        sh(host, "systemctl start kubelet");
    }
    for host in CONTROL_PLANES {
        eventually("its API is back", 240, || try_kubectl(host, "get --raw /readyz").code == Some(0));
    }
}

#[track_caller]
fn split_brain(cluster: &Lab, words: &str) -> Value {
    let finding = cluster.assert_state("split_brain", 1)["findings"][0].clone();
    assert!(finding["evidence"].as_str().unwrap().contains(words), "{finding:#}");
    finding
}

fn assert_all_others_refuse(cluster: &Lab) {
    let runs: [(&str, &[&str]); 12] = [
        ("add-control-plane", &["new=cp4"]),
        ("add-worker", &["new=cp4"]),
        ("controller-manager-on-host", &["keep=true"]),
        ("etcd-backup", &[]),
        ("etcd-defrag", &[]),
        ("remove-node", &["node=w1"]),
        ("renew-certificates", &[]),
        ("replace-master", &["old=cp2", "new=cp4"]),
        ("repoint-endpoint", &[]),
        ("rolling-reboot", &[]),
        ("unblock-pending-pod", &["pod=any"]),
        ("upgrade-cluster", &["version=1.35.0"]),
    ];
    for (runbook, params) in runs {
        run(&mut cluster.apply(runbook, params)).exits(3).says(&["etcd has a split brain"]);
    }
}

/// A member of a working cluster needs no restore for a wrong peer URL.
fn a_wrong_peer_url_is_corrected_in_place(cluster: &Lab) {
    let id = format!("{:x}", etcdctl("cp3", "endpoint status")[0]["Status"]["header"]["member_id"].as_u64().unwrap());
    crate::harness::make_leader("cp1", &CONTROL_PLANES);
    lab(&["etcd", "cp1", "member", "update", &id, &format!("--peer-urls=https://{}:2380", address("cp9"))]).exits(0);
    let finding = split_brain(cluster, "which does not point to that host");
    let command = finding["advice"].as_str().unwrap().split_once("run: etcdctl ").unwrap().1;
    lab(&[&["etcd", "cp1"], &command.split(' ').collect::<Vec<_>>()[..]].concat()).exits(0);
    eventually("all is well", 60, || cluster.status().code == Some(0));
}

fn two_names_for_one_machine_are_no_split(cluster: &Lab) {
    let text = std::fs::read_to_string(cluster.inventory()).unwrap();
    let alias = format!("[kube_control_plane]\nalias ansible_host={}\n", address("cp2"));
    let path = cluster.home("alias.ini");
    std::fs::write(&path, text.replace("[kube_control_plane]\n", &alias)).unwrap();
    cluster.runbook(&["status", "-i", &path]).exits(0);
    cluster.runbook(&["plan", "etcd-defrag", "-i", &path]).exits(0);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_three_clusters_of_one_are_a_split_brain_that_the_printed_command_ends() {
    let cluster = Lab::up("default");
    two_names_for_one_machine_are_no_split(&cluster);
    a_wrong_peer_url_is_corrected_in_place(&cluster);

    restore_by_hand_on_each();
    for host in CONTROL_PLANES {
        kubectl(host, &format!("create configmap only-on-{host}"));
    }
    let finding = split_brain(&cluster, "is in use on each of");
    eprintln!("{}", cluster.runbook(&["status", "-i", &cluster.inventory()]).stdout);
    assert_eq!(cluster.diagnose(["-i", &cluster.inventory()])["findings"][0]["condition"], "split_brain");
    assert_all_others_refuse(&cluster);
    run(&mut cluster.apply("restore-etcd-quorum", &[])).exits(3).says(&["-e damaged=HOSTS"]);

    cluster.obey(&finding, &[]).exits(0);
    cluster.assert_state("quorum_held", 0);
    cluster.assert_healthy();
    assert_serves(&CONTROL_PLANES, &["w1"]);
    let kept = CONTROL_PLANES.into_iter().find(|host| !finding["command"].as_str().unwrap().contains(host)).unwrap();
    let written = kubectl("cp2", "get configmap -o name --field-selector metadata.name!=kube-root-ca.crt");
    assert_eq!(written, format!("configmap/only-on-{kept}"));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_two_of_three_clusters_of_one_are_quarantined_and_the_third_grows_again() {
    let cluster = Lab::up("default");
    restore_by_hand_on_each();
    run(&mut cluster.apply("quarantine-member", &["host=cp2", "keep=cp1"])).exits(3).says(&["-e host=cp2,cp3"]);
    run(&mut cluster.apply("quarantine-member", &["host=cp2,cp3", "keep=cp1"])).exits(0);
    run(&mut cluster.apply("add-control-plane", &["new=cp2"])).exits(3).says(&["etcd has a split brain"]);

    cluster.obey(&split_brain(&cluster, "http://localhost:2380"), &[]).exits(0);
    assert_eq!(cluster.assert_state("quorum_held", 1)["findings"][0]["condition"], "too_few_voters");
    run(&mut cluster.apply("add-control-plane", &["new=cp2"])).exits(0);
    assert_serves(&["cp1", "cp2"], &["w1"]);
}
