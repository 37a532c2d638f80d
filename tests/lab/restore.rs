//! restore-etcd-quorum, with quarantine-member and add-control-plane after it.

use std::time::Instant;

use crate::harness::{Lab, address, etcdctl, halt, kubectl, lab, on, power, sh};
use crate::judge::{Writer, assert_serves, data_on, etcd_header};
use crate::kubespray::group;
use crate::support::{Watched, eventually, run};

pub const RESTORE: &str = "restore-etcd-quorum.yaml";

pub fn restore_a_lone_survivor(cluster: &Lab) {
    assert_eq!(sh("cp2", "command -v etcd etcdctl etcdutl || :"), "");
    cluster.assert_state("quorum_held", 0);
    run(&mut cluster.apply(RESTORE, &[])).exits(3).says(&["etcd has quorum, so a restore"]);

    let writer = Writer::start("cp2");
    writer.await_writes(10);
    power("stop", &["cp1", "cp3"]);
    let (before, data) = (etcd_header("cp2"), data_on("cp2"));
    let asked = Instant::now();
    let status = cluster.runbook(&["status", "-i", &cluster.inventory()]);
    assert!(asked.elapsed().as_secs() < 10, "status took {:?}", asked.elapsed());
    status.exits(1).says(&[
        "EXPIRES\ncp1   unreachable",
        "no leader",
        "State: quorum lost",
        "runbook apply restore-etcd-quorum.yaml",
        "fenced=cp1,cp3",
    ]);
    run(&mut cluster.apply(RESTORE, &["fenced=cp1"])).exits(3).says(&["cp3 is unreachable", "-e fenced=cp1,cp3"]);
    assert_eq!(data_on("cp2"), data);

    writer.stop();
    let started = Instant::now();
    let mut restoring = Watched::start(&mut cluster.apply(RESTORE, &["fenced=cp1,cp3"]));
    restoring.reach("step_finished", "api");
    kubectl("cp2", "get --raw /readyz");
    eprintln!("the API served after {:.1} s", started.elapsed().as_secs_f32());
    // Left alone, the dead servers' entries would last 15 s.
    let listed = || kubectl("cp2", "get endpointslice kubernetes -o jsonpath={..addresses[*]}");
    eventually("the Service lists only the survivor", 8, || listed() == address("cp2"));
    restoring
        .finish()
        .exits(0)
        .says(&["restore from cp2, the most up-to-date surviving member", "etcd voters: 3 -> 1"]);
    eprintln!("the restore ended after {:.1} s", started.elapsed().as_secs_f32());

    writer.assert_nothing_lost("cp2");
    let after = etcd_header("cp2");
    assert!(after.revision > before.revision && after.cluster != before.cluster);
    let watch = lab(&["etcd", "cp2", "watch", "--prefix", "/", "--rev", &before.revision.to_string()]);
    watch.says(&["required revision has been compacted"]);
    sh("cp2", "test -s /var/lib/etcd/member.before-*/snap/db");
    assert_serves(&["cp2"], &["w1"]);
}

pub fn quarantine_the_old_majority(cluster: &Lab) {
    let after = etcd_header("cp2");
    power("start", &["cp1", "cp3"]);
    eventually("the old majority takes writes", 120, || lab(&["etcd", "cp1", "put", "old", "world"]).code == Some(0));
    assert!(etcd_header("cp2").cluster == after.cluster && etcdctl("cp2", "get old")["count"].is_null());
    kubectl("cp2", "create configmap during-the-split");
    let status = cluster.assert_state("split_brain", 1);
    assert!(status["findings"][0]["command"].as_str().unwrap().contains("quarantine-member.yaml"));
    run(&mut cluster.apply("quarantine-member", &["host=cp2"])).exits(3).says(&["cp2 is a member"]);
    run(&mut cluster.apply("add-control-plane", &["new=cp4"])).exits(3).says(&["quarantine-member"]);

    run(&mut cluster.apply("quarantine-member", &["host=cp1,cp3"])).exits(0);
    for host in ["cp1", "cp3"] {
        assert_eq!(on(host, "pgrep 'etcd|kube-'").code, Some(1));
        sh(host, "test -s /var/lib/runbook/aside/*/reset-*/var/lib/etcd/member/snap/db");
        crate::removed_host::assert_no_credentials(host);
    }
    assert_eq!(cluster.assert_state("quorum_held", 1)["findings"][0]["condition"], "too_few_voters");
}

pub fn add_them_again(cluster: &Lab) {
    for new in ["new=cp1", "new=cp3"] {
        run(&mut cluster.apply("add-control-plane", &[new])).exits(0);
    }
    assert_serves(&["cp1", "cp2", "cp3"], &["w1"]);
    kubectl("cp3", "get configmap during-the-split");
    assert_eq!(group(cluster, "etcd"), "cp2,cp1,cp3");
    run(&mut cluster.apply("add-control-plane", &["new=cp3"])).exits(0).says(&["Nothing to do"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_fresher_of_two_survivors_is_chosen_even_after_its_reboot() {
    let cluster = Lab::up("five");
    power("stop", &["cp4"]);
    eventually("a write", 60, || lab(&["etcd", "cp5", "put", "late", "write"]).code == Some(0));
    power("stop", &["cp1", "cp2", "cp3"]);
    power("start", &["cp4"]);
    let mut plan = cluster.apply(RESTORE, &["fenced=cp1,cp2,cp3"]);
    run(plan.arg("--dry-run")).exits(0).says(&["restore from cp5", "its running member", "etcd voters: 1 -> 2"]);

    power("stop", &["cp5"]);
    power("start", &["cp5"]);
    eventually("etcd runs again", 60, || on("cp5", "pgrep -x etcd").code == Some(0));
    run(&mut cluster.apply(RESTORE, &["fenced=cp1,cp2,cp3"]))
        .exits(0)
        .says(&["restore from cp5", "its member's files"]);
    assert_eq!(etcdctl("cp4", "get late")["count"], 1);
    assert_serves(&["cp4", "cp5"], &[]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_two_wiped_members_of_five_are_quarantined() {
    let cluster = Lab::up("five");
    for host in ["cp1", "cp4"] {
        halt(host);
        sh(host, "rm -r /var/lib/etcd/member");
    }
    run(&mut cluster.apply("quarantine-member", &["host=cp1,cp4"])).exits(0);
    assert_eq!(etcdctl("cp2", "member list")["members"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_restore_that_cannot_finish_leaves_the_data_as_it_was() {
    let cluster = Lab::up("default");
    halt("cp2");
    crate::backup::move_data_to_a_small_disk("cp2");
    sh("cp2", "systemctl start kubelet");
    eventually("cp2 is back", 120, || lab(&["etcd", "cp2", "put", "kept", "yes"]).code == Some(0));
    power("stop", &["cp1", "cp3"]);
    let (data, fenced) = (data_on("cp2"), ["fenced=cp1,cp3"]);

    // The disk fills after the plan has found room.
    let mut restoring = Watched::start(&mut cluster.apply(RESTORE, &fenced));
    restoring.reach("step_finished", "choose");
    restoring.kill();
    sh("cp2", "cat /dev/zero > /var/lib/etcd/filler || truncate -s -5M /var/lib/etcd/filler");
    cluster.runbook(&["resume", "--yes"]).exits(1).says(&["no space left", "is rolled back"]);
    sh("cp2", "rm /var/lib/etcd/filler");
    assert_eq!(data_on("cp2"), data);

    // A fenced host comes back after the survivor has been stopped.
    let mut restoring = Watched::start(&mut cluster.apply(RESTORE, &fenced));
    restoring.reach("step_finished", "stop");
    restoring.kill();
    power("start", &["cp3"]);
    cluster.runbook(&["resume", "--yes"]).exits(1).says(&["cp3 is listed in `fenced`, but cp2 reaches"]);
    eventually("the old cluster has quorum", 120, || lab(&["etcd", "cp2", "get", "kept"]).stdout.contains("yes"));
    assert_eq!(sh("cp2", "ls /var/lib/etcd; ls /etc/kubernetes/manifests | wc -l"), "member\n4");
}
