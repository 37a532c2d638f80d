//! restore-etcd-quorum, killed at every step that writes.

use crate::backup::backups;
use crate::harness::{Lab, address, etcdctl, kubectl, lab, on, power, sh};
use crate::judge::{assert_serves, etcd_header};
use crate::restore::RESTORE;
use crate::soak::steps_that_write;
use crate::support::{Watched, eventually, files, run};

/// Inside a step, and just after it.
const MOMENTS: [&str; 2] = ["task_started", "step_finished"];
/// The steps that have work only with a survivor as the source, and only with a live cluster to regrow over.
const ONLY_FROM_A_SURVIVOR: [&str; 1] = ["restage"];
const ONLY_FROM_A_SNAPSHOT: [&str; 4] = ["save", "seed/lists", "rebuild/regrow", "rebuild/start_others"];
/// These have work only in Kubespray's layout, and are killed there.
const ONLY_ON_KUBESPRAY: [&str; 3] = ["fence", "workers/proxies", "rebuild/inventory"];
const ONLY_AFTER_A_CA_ROTATION: [&str; 2] = ["root_ca", "rebuild/withdraw_cas"];

/// Kills the run at this moment of each step in turn, resuming it each time. `meanwhile` gets the step.
fn kill_at_each_step(cluster: &Lab, params: &[&str], moment: &str, idle: &[&str], meanwhile: impl Fn(&str)) {
    let mut command = cluster.apply(RESTORE, params);
    let steps = steps_that_write("restore-etcd-quorum")
        .into_iter()
        .filter(|step| ![&ONLY_ON_KUBESPRAY, &ONLY_AFTER_A_CA_ROTATION[..], idle].concat().contains(&step.as_str()));
    for (count, step) in steps.enumerate() {
        let mut running = Watched::start(&mut command);
        running.reach(moment, &step);
        std::thread::sleep(std::time::Duration::from_millis(if moment == MOMENTS[0] { 10 } else { 0 }));
        running.kill();
        eprintln!("kill {}: {moment} of {step}", count + 1);
        meanwhile(&step);
        command = cluster.command(&["resume", "--yes"]);
    }
    run(&mut command).exits(0);
    assert_eq!(
        cluster.runbook(&["runs", "--output", "json"]).json().as_array().unwrap().last().unwrap()["status"],
        "succeeded"
    );
    cluster.runbook(&["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_restore_from_a_survivor_is_killed_at_every_step() {
    for moment in MOMENTS {
        let cluster = Lab::up("default");
        power("stop", &["cp1", "cp3"]);
        let before = etcd_header("cp2");
        kill_at_each_step(&cluster, &["fenced=cp1,cp3"], moment, &ONLY_FROM_A_SNAPSHOT, |step| match step {
            "stage" => {
                // Inside `stage`, the resume takes its snapshot anew, and the write must wait for that.
                if moment == MOMENTS[0] {
                    let mut running = Watched::start(&mut cluster.command(&["resume", "--yes"]));
                    running.reach("step_finished", "stage");
                    running.kill();
                }
                power("start", &["cp3"]);
                eventually("a write", 120, || lab(&["etcd", "cp2", "put", "late", "write"]).code == Some(0));
                power("stop", &["cp3"]);
            }
            "restage" | "swap" if moment == MOMENTS[1] => {
                power("stop", &["cp2"]);
                power("start", &["cp2"]);
                eventually("kubelet runs", 60, || on("cp2", "curl -s 127.0.0.1:10248/healthz").stdout == "ok");
                assert_eq!(sh("cp2", "ls /etc/kubernetes/manifests; pgrep -x etcd || :"), "");
            }
            _ => {}
        });
        assert!(etcd_header("cp2").revision > before.revision);
        assert_eq!(etcdctl("cp2", "get late")["count"], 1);
        assert_serves(&["cp2"], &["w1"]);
    }
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_restore_whose_run_directory_is_lost_is_taken_over() {
    let cluster = Lab::up("default");
    power("stop", &["cp1", "cp3"]);
    // As an operator might, to free some space.
    sh("cp2", "rm -r /var/log/pods/*");
    let mut restoring = Watched::start(&mut cluster.apply(RESTORE, &["fenced=cp1,cp3"]));
    let id = restoring.reach("run_started", "")["run"].as_str().unwrap().to_owned();
    restoring.reach("step_finished", "seed/start_etcd");
    restoring.kill();
    std::fs::remove_dir_all(cluster.state_dir()).unwrap();
    lab(&["etcd", "cp2", "put", "meanwhile", "written"]).exits(0);

    cluster.assert_state("restore_unfinished", 1);
    run(&mut cluster.apply(RESTORE, &["fenced=cp1,cp3"])).exits(3).says(&[&format!("--take-over {id}")]);
    run(cluster.apply(RESTORE, &["fenced=cp1,cp3", &format!("redo={id}")]).args(["--take-over", &id]))
        .exits(0)
        .says(&[&format!("this redoes the unfinished restore {id}")]);
    assert_eq!(etcdctl("cp2", "get meanwhile")["count"], 1);
    assert_serves(&["cp2"], &["w1"]);
    cluster.assert_state("quorum_held", 1);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_restore_from_a_snapshot_is_killed_at_every_step() {
    for moment in MOMENTS {
        let cluster = Lab::up("default");
        kubectl("cp2", "create configmap precious");
        run(&mut cluster.apply("etcd-backup", &[])).exits(0);
        kubectl("cp2", "create configmap given-up");
        let servers = format!("s|--etcd-servers=.*|&,https://{}:2379|", address("cp1"));
        sh("cp3", &format!("sed -i '{servers}' /etc/kubernetes/manifests/kube-apiserver.yaml"));
        power("stop", &["cp1"]);
        let snapshot = format!("snapshot={}", backups(&cluster)[0].display());
        kill_at_each_step(
            &cluster,
            &["fenced=cp1", &snapshot, "discard_live_data=true"],
            moment,
            &ONLY_FROM_A_SURVIVOR,
            |_| {},
        );
        assert_eq!(kubectl("cp3", "get configmap precious given-up --ignore-not-found -o name"), "configmap/precious");
        let saved =
            files(&cluster.state_dir()).into_iter().find(|(path, _)| path.contains("/save-") && path.ends_with(".db"));
        assert!(saved.unwrap().1.contains("/configmaps/default/given-up"));
        assert_eq!(sh("cp3", &format!("grep -rl {} /etc/kubernetes || :", address("cp1"))), "");
        assert_serves(&["cp2", "cp3"], &["w1"]);
    }
}
