//! rebuild-control-plane, and the whole way from a backup in S3.

use std::process::Command;
use std::time::Instant;

use super::s3::{S3, with_s3};
use super::{PASSWORD, assert_nothing_in_clear, encrypt_to, from_backup, latest_backup, objects, open_the_shop};
use crate::harness::{Lab, address, items, kubectl, lab, power, sh, try_kubectl};
use crate::judge::{assert_serves, etcd_header};
use crate::soak::steps_that_write;
use crate::support::{Watched, run};

const REBUILD: &str = "rebuild-control-plane";
const OLD: [&str; 3] = ["cp1", "cp2", "cp3"];
const NEW: [&str; 3] = ["cp4", "cp5", "cp6"];
const MOVE: [&str; 2] = ["new=cp4,cp5,cp6", "fenced=cp1,cp2,cp3"];

fn add_blank_hosts(cluster: &Lab, hosts: &[&str]) {
    let mut inventory = std::fs::read_to_string(cluster.inventory()).unwrap();
    for host in hosts {
        lab(&["rebuild", host]).exits(0);
        inventory = inventory.replace("[spare]\n", &format!("[spare]\n{host} ansible_host={}\n", address(host)));
    }
    std::fs::write(cluster.inventory(), inventory).unwrap();
}

fn assert_offers_a_rebuild(report: &serde_json::Value, parameters: &str) {
    let command = report["findings"][0]["command"].as_str().unwrap_or_default().replace('\'', "");
    assert!(command.contains(REBUILD) && command.ends_with(parameters), "{report:#}");
}

/// What a rebuild must keep.
struct Before {
    containers: String,
    revision: u64,
}

fn containers() -> String {
    sh("w1", "crictl ps -q --label io.kubernetes.pod.namespace=shop | sort")
}

impl Before {
    fn note() -> Self {
        kubectl("cp1", "create configmap too-late");
        assert_eq!(containers().lines().count(), 2);
        Self { containers: containers(), revision: etcd_header("cp1").revision }
    }

    fn assert_rebuilt(&self, cluster: &Lab, control_planes: &[&str], workers: &[&str]) {
        let via = control_planes[control_planes.len() - 1];
        assert_serves(control_planes, workers);
        assert_eq!(containers(), self.containers);
        assert!(etcd_header(via).revision > self.revision + 1_000_000);
        assert_eq!(kubectl(via, "-n shop get secret db -o go-template={{.data.password|base64decode}}"), PASSWORD);
        try_kubectl(via, "get configmap too-late").exits(1).says(&["NotFound"]);
        assert_eq!(items(via, "nodes").len(), control_planes.len() + workers.len());
        let tainted = kubectl(via, "get nodes -l node-role.kubernetes.io/control-plane -o jsonpath={..taints[*].key}");
        assert_eq!(tainted, vec!["node-role.kubernetes.io/control-plane"; control_planes.len()].join(" "));
        // Without this file, Kubespray would reset the node.
        sh(via, "test -s /var/lib/kubelet/config.yaml");
        kubectl(via, "-n shop exec db-0 -- busybox true");
        cluster.assert_healthy();
    }
}

/// For a cluster with one control-plane node. The new host has the old one's name and address.
pub fn rebuild_in_place(cluster: &Lab) {
    run(&mut cluster.apply("etcd-backup", &[&encrypt_to()])).exits(0);
    let before = Before::note();
    lab(&["rebuild", "cp1"]).exits(0);
    let report = cluster.await_cause("quorum_lost", "No reachable host has a control plane");
    assert_offers_a_rebuild(&report, "-e snapshot=BACKUP -e new=cp1");
    run(&mut from_backup(cluster, REBUILD, &latest_backup(cluster), &["new=cp1"])).exits(0);
    before.assert_rebuilt(cluster, &["cp1"], &["w1", "w2"]);
    assert_nothing_in_clear(cluster);
}

fn back_up_to_s3(cluster: &Lab, s3: &S3) -> String {
    let back_up = |params: &[&str]| {
        with_s3(cluster.apply("etcd-backup", &[&["dir=s3://backups/site", "keep=1"], params].concat()))
    };
    run(&mut back_up(&[])).exits(3).says(&["never uploaded without encryption"]);
    for _ in 0..2 {
        run(&mut back_up(&[&encrypt_to()])).exits(0);
    }
    let [backup] = &s3.backups()[..] else { panic!("{:?}", s3.backups()) };
    backup.clone()
}

fn recover_from_s3(profile: &str) {
    let cluster = Lab::up(profile);
    let s3 = S3::start(&cluster);
    open_the_shop(&OLD);
    let backup = back_up_to_s3(&cluster, &s3);
    let command = |runbook, params: &[&str]| with_s3(from_backup(&cluster, runbook, &backup, params));
    run(&mut command("verify-backup", &[])).exits(0).says(&["decrypted with the backup's keys"]);
    objects::restore_a_namespace(&OLD, |params| command("restore-objects", params));

    run(&mut with_s3(cluster.apply("etcd-backup", &["dir=s3://backups/site", "keep=1", &encrypt_to()]))).exits(0);
    let rebuild = |params: &[&str]| with_s3(from_backup(&cluster, REBUILD, &s3.backups()[0], params));
    let before = Before::note();
    power("stop", &OLD[..2]);
    add_blank_hosts(&cluster, &NEW[1..]);
    run(&mut rebuild(&MOVE)).exits(3).says(&["still installed on cp3"]);
    power("stop", &OLD[2..]);
    let report = cluster.await_cause("quorum_lost", "cannot reach cp1, cp2, cp3 either");
    assert_offers_a_rebuild(&report, "-e new=HOSTS -e fenced=cp1,cp2,cp3");
    run(&mut rebuild(&[MOVE[0], "fenced=cp1,cp2"]))
        .exits(3)
        .says(&["cp3 is unreachable, and would run a second cluster"]);

    let started = Instant::now();
    run(&mut rebuild(&MOVE)).exits(0);
    eprintln!("rebuild took {} s", started.elapsed().as_secs());
    before.assert_rebuilt(&cluster, &NEW, &["w1"]);
    let settings = kubectl("cp5", "get cm -A -o yaml");
    assert!(OLD.iter().all(|old| !settings.contains(&format!("{}:", address(old)))), "{settings}");
    // The new nodes are peers like any others.
    add_blank_hosts(&cluster, &["cp7"]);
    run(&mut cluster.replace("plan", "cp5", "cp7")).exits(0);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_namespace_and_then_the_control_plane_come_back_from_s3() {
    recover_from_s3("default");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_namespace_and_then_the_control_plane_come_back_from_s3() {
    recover_from_s3("kubespray");
}

/// These have work only in a restore, in one of the layouts, after a CA rotation, or with hardened kubelets.
const MAY_BE_IDLE: [&str; 9] = [
    "rest/withdraw_cas",
    "fence",
    "workers/repoint_workers",
    "seed/lists",
    "seed/repoint_members",
    "workers/proxies",
    "rest/mirror_pods",
    "rest/inventory",
    "allow_lists",
];

/// Kills the run inside each step that has work, and resumes it each time.
fn kill_at_each_step(cluster: &Lab, first: Command) {
    let mut running = Watched::start(&mut { first });
    let mut killed = Vec::new();
    while let Some(step) = running.reach_a_change(|step| !killed.iter().any(|it| it == step)) {
        std::thread::sleep(std::time::Duration::from_millis(10));
        running.kill();
        eprintln!("killed in {step}");
        killed.push(step);
        running = Watched::start(&mut cluster.command(&["resume", "--yes"]));
    }
    running.finish();
    let runs = cluster.runbook(&["runs", "--output", "json"]).json();
    assert_eq!(runs.as_array().unwrap().last().unwrap()["status"], "succeeded");
    let without_work: Vec<String> =
        steps_that_write(REBUILD).into_iter().filter(|step| !killed.contains(step)).collect();
    eprintln!("{} kills; no work in {without_work:?}", killed.len());
    assert!(without_work.iter().all(|step| MAY_BE_IDLE.contains(&step.as_str())), "{without_work:?}");
    cluster.runbook(&["audit", "verify"]).exits(0);
}

fn survive_kills(profile: &str) {
    let cluster = Lab::up(profile);
    open_the_shop(&OLD);
    run(&mut cluster.apply("etcd-backup", &[&encrypt_to()])).exits(0);
    let restore = |params: &[&str]| from_backup(&cluster, "restore-objects", &latest_backup(&cluster), params);
    objects::kill_and_resume(&cluster, restore, || cluster.command(&["resume", "--yes"]));

    run(&mut cluster.apply("etcd-backup", &[&encrypt_to()])).exits(0);
    let before = Before::note();
    power("stop", &OLD);
    add_blank_hosts(&cluster, &NEW[1..]);
    let rebuild = || from_backup(&cluster, REBUILD, &latest_backup(&cluster), &MOVE);
    let mut running = Watched::start(&mut rebuild());
    running.reach("step_finished", "install");
    running.kill();
    cluster.runbook(&["rollback", "--yes"]).exits(0);
    for host in NEW {
        assert_eq!(
            sh(
                host,
                "grep -rlE 'PRIVATE KEY|MDEyMzQ1Njc4OWFiY2RlZg' /etc/kubernetes /etc/ssl /var/lib/runbook /var/lib/kubelet || :"
            ),
            ""
        );
    }
    kill_at_each_step(&cluster, rebuild());
    before.assert_rebuilt(&cluster, &NEW, &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_both_restores_are_killed_at_every_step() {
    survive_kills("default");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_both_restores_are_killed_at_every_step() {
    survive_kills("kubespray");
}
