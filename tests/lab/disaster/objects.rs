//! restore-objects.

use std::process::Command;

use super::verify::assert_no_scratch;
use super::{PASSWORD, assert_nothing_in_clear, await_the_shop, from_backup, latest_backup};
use crate::harness::{Lab, kubectl, lab, sh, try_kubectl};
use crate::support::{Watched, eventually, run};

fn control_plane_processes(hosts: &[&str]) -> Vec<String> {
    hosts.iter().map(|host| sh(host, "pgrep '^(etcd|kube-apiserver|kube-controller|kube-scheduler|kubelet)'")).collect()
}

fn delete_the_shop() {
    lab(&["kube", "cp1", "delete", "namespace", "shop", "--timeout=180s"]).exits(0);
}

fn assert_the_shop_is_back(service: &str) {
    await_the_shop("cp1");
    assert_eq!(kubectl("cp1", "-n shop get secret db -o go-template={{.data.password|base64decode}}"), PASSWORD);
    assert_eq!(kubectl("cp1", "get pv disk -o jsonpath={.status.phase},{.spec.claimRef.name}"), "Bound,data-db-0");
    assert_eq!(kubectl("cp1", "get namespace shop -o jsonpath={.metadata.labels.team}"), "sales");
    assert_eq!(describe_the_service(), service);
    let owner = kubectl("cp1", "-n shop get configmap of-gear -o jsonpath={.metadata.ownerReferences[0].uid}");
    assert_eq!(kubectl("cp1", "-n shop get widget gear -o jsonpath={.metadata.uid},{.teeth}"), format!("{owner},12"));
    assert_eq!(kubectl("cp1", "-n shop get jobs -o name"), "");
}

fn describe_the_service() -> String {
    kubectl("cp1", "-n shop get service web -o jsonpath={.spec.clusterIP},{.spec.ports[0].nodePort}")
}

/// `restore` is the command, without the selection.
pub fn restore_a_namespace(control_planes: &[&str], restore: impl Fn(&[&str]) -> Command) {
    let service = describe_the_service();
    let starts = sh("w1", "cat /srv/disk/log");
    delete_the_shop();
    kubectl("cp1", "create configmap written-since");
    let processes = control_plane_processes(control_planes);
    run(&mut restore(&["namespace=shop"])).exits(0).says(&[
        "bind the claim data-db-0 to its volume disk again",
        "leave to their controllers",
        "a backup has no volume's contents",
    ]);
    assert_the_shop_is_back(&service);
    assert_eq!(sh("w1", "cat /srv/disk/log"), format!("{starts}\nstarted"));
    kubectl("cp1", "delete configmap written-since");
    assert_eq!(control_plane_processes(control_planes), processes);
    control_planes.iter().for_each(|host| assert_no_scratch(host));
}

pub fn restore_the_shop(cluster: &Lab) {
    restore_a_namespace(&["cp1"], |params| from_backup(cluster, "restore-objects", &latest_backup(cluster), params));
    assert_nothing_in_clear(cluster);
}

/// The runbook has one step, so it is killed while it reads, while it creates, and just after.
pub fn kill_and_resume(cluster: &Lab, restore: impl Fn(&[&str]) -> Command, resume: impl Fn() -> Command) {
    let service = describe_the_service();
    for moment in ["task_started", "the first object", "step_finished"] {
        delete_the_shop();
        let mut running = Watched::start(&mut restore(&["namespace=shop"]));
        running.reach(if moment == "step_finished" { moment } else { "task_started" }, "restore");
        if moment == "the first object" {
            eventually("the namespace is there", 60, || try_kubectl("cp1", "get namespace shop").code == Some(0));
        }
        running.kill();
        let runs = cluster.runbook(&["runs", "--output", "json"]).json();
        if runs.as_array().unwrap().last().unwrap()["status"] != "succeeded" {
            run(&mut resume()).exits(0);
        }
        assert_the_shop_is_back(&service);
        eprintln!("restore-objects was killed at {moment}, and finished");
    }
}

#[test]
#[ignore = "slow: make soak"]
fn slow_objects_are_overwritten_only_on_request_and_a_rollback_deletes_no_data() {
    let cluster = Lab::up("small");
    super::back_up_encrypted(&cluster);
    let restore = |params: &[&str]| from_backup(&cluster, "restore-objects", &latest_backup(&cluster), params);
    let password = || kubectl("cp1", "-n shop get secret db -o go-template={{.data.password|base64decode}}");
    kubectl("cp1", r#"-n shop patch secret db -p {"stringData":{"password":"changed-5678"}}"#);
    kubectl("cp1", "-n shop delete deployment web");
    let named = ["namespace=shop", "objects=deploy/web,secret/db"];
    run(&mut restore(&named)).exits(0).says(&["created 1 object", "were not changed: secret/db"]);
    assert_eq!(password(), "changed-5678");
    let overwritten = run(&mut restore(&[&named[..], &["overwrite=true"]].concat())).exits(0);
    assert!(password() == PASSWORD && !overwritten.all().contains("c3dvcmRmaXNoLTEyMzQ"));
    cluster.roll_back_latest().exits(0);
    assert_eq!(password(), "changed-5678");
    run(&mut restore(&["objects=secret/db"])).exits(3).says(&["add -e namespace=shop"]);
    run(&mut restore(&["namespace=shpo"])).exits(3).says(&["the backup has no Namespace shpo", "did you mean `shop`?"]);

    // The volume and the definition are gone too, and somebody has taken the Service's address.
    let address = describe_the_service().split(',').next().unwrap().to_owned();
    delete_the_shop();
    kubectl("cp1", "delete pv/disk crd/widgets.lab.test");
    kubectl("cp1", &format!("create service clusterip squatter --tcp=80 --clusterip={address}"));
    run(&mut restore(&["namespace=shop"]))
        .exits(0)
        .says(&["create the retained volume disk again", "loses its cluster IP"]);
    assert_the_shop_is_back(&describe_the_service());
    let data = sh("w1", "cat /srv/disk/log");
    cluster.roll_back_latest().exits(0);
    assert_eq!(kubectl("cp1", "get namespace/shop pv/disk crd/widgets.lab.test --ignore-not-found"), "");
    assert_eq!(sh("w1", "cat /srv/disk/log"), data);

    run(&mut restore(&["namespace=shop"])).exits(0);
    kubectl("cp1", r#"patch pv disk -p {"spec":{"persistentVolumeReclaimPolicy":"Delete"}}"#);
    kubectl("cp1", "-n shop create configmap somebody-elses");
    cluster
        .roll_back_latest()
        .exits(0)
        .says(&["now have the reclaim policy Retain", "that would delete configmap/somebody-elses"]);
    assert_eq!(kubectl("cp1", "-n shop get configmap/somebody-elses -o name"), "configmap/somebody-elses");
    assert_eq!(kubectl("cp1", "-n shop get deployments,pvc -o name"), "");
}
