//! upgrade-cluster from 1.33 to 1.34, by the real kubeadm.

use std::process::Command;

use crate::backup::backups;
use crate::failing::{arguments, cluster_state, fail_each_step};
use crate::harness::{Lab, etcdctl, kubectl, lab, sh};
use crate::judge::{assert_serves, state_of};
use crate::restore::RESTORE;
use crate::support::{Watched, run};
use crate::workload::{start_site, undisturbed};

pub const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];
const HOSTS: [&str; 4] = ["cp1", "cp2", "cp3", "w1"];
pub const VERSION: &str = "version=1.34.3";
const SOURCE: &str = "/etc/apt/sources.list.d/kubernetes.list";

/// The parameter that names the next version's directory.
pub fn binaries(cluster: &Lab) -> String {
    format!("binaries={}", cluster.dir.join("next").display())
}

/// The next version's images wait in /srv/images.
fn put_under_apt(cluster: &Lab, host: &str) {
    let there = cluster.dir.join(format!("hosts/{host}/rootfs/srv"));
    run(Command::new("cp").arg("-rL").args([cluster.dir.join("next"), there])).exits(0);
    sh(host, "mv /srv/next/images /srv/");
    lab(&["on", host, "sh", "-ec", include_str!("packages.sh"), "sh", "1.33.4", "1.34.3"]).exits(0);
}

fn assert_upgraded(cluster: &Lab) {
    assert_eq!(
        kubectl("cp2", "get nodes -o jsonpath={.items[*].status.nodeInfo.kubeletVersion}"),
        ["v1.34.3"; 4].join(" ")
    );
    for host in CONTROL_PLANES {
        assert!(kubectl(host, "get --raw /version").contains("v1.34.3"));
    }
    assert!(!kubectl("cp2", "-n kube-system get ds kube-proxy -o yaml").contains("v1.33"));
    assert_eq!(HOSTS.map(|host| sh(host, "kubeadm version -o short")), ["v1.34.3"; 4]);
    assert!(etcd_version().starts_with("3.6."));
    assert_eq!(backups(cluster).len(), 1);
    assert_serves(&CONTROL_PLANES, &["w1"]);
    run(&mut cluster.apply("upgrade-cluster", &[VERSION])).exits(0).says(&["Nothing to do"]);
}

fn assert_refusals_change_nothing(cluster: &Lab, directory: &str) {
    let untouched = state_of("cp2", &HOSTS, &cluster.inventory());
    let upgrade = |params: &[&str]| run(&mut cluster.apply("upgrade-cluster", params));
    upgrade(&["version=1.35.0", directory]).exits(3).says(&["skips a minor version"]);
    upgrade(&[VERSION]).exits(3).says(&["is not from a package"]);
    upgrade(&["version=1.34.2", directory]).exits(1).says(&["is v1.34.3, not v1.34.2"]);

    kubectl("cp2", r#"patch pdb keep-site --type merge -p {"spec":{"minAvailable":2}}"#);
    kubectl("cp2", "wait pdb keep-site --for=jsonpath={.status.disruptionsAllowed}=0");
    upgrade(&[VERSION, directory]).exits(3).says(&["default/keep-site"]);
    kubectl("cp2", r#"patch pdb keep-site --type merge -p {"spec":{"minAvailable":1}}"#);

    let manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml";
    sh("cp3", &format!(r"sed -i '/- kube-scheduler$/a\    - --v=1' {manifest}"));
    upgrade(&[VERSION, directory]).exits(3).says(&["on cp3, kube-scheduler has --v=1"]);
    sh("cp3", &format!("sed -i /--v=1/d {manifest}"));
    assert_eq!(state_of("cp2", &HOSTS, &cluster.inventory()), untouched);
}

fn etcd_version() -> String {
    etcdctl("cp1", "endpoint status")[0]["Status"]["version"].as_str().unwrap().to_owned()
}

pub fn upgrade_with_etcd(cluster: &Lab) {
    assert!(etcd_version().starts_with("3.5."));
    kubectl("cp1", "create configmap kept");
    run(&mut cluster.apply("upgrade-cluster", &[VERSION, &binaries(cluster)])).exits(0);
    assert!(etcd_version().starts_with("3.6."));
    assert!(kubectl("cp1", "get --raw /version").contains("v1.34.3"));
    assert_eq!(kubectl("cp1", "get nodes -o jsonpath={.items[*].status.nodeInfo.kubeletVersion}"), "v1.34.3 v1.34.3");
    assert_serves(&["cp1"], &["w1"]);
}

/// The upgrade took that backup.
pub fn restore_the_backup_of_the_older_etcd(cluster: &Lab) {
    kubectl("cp1", "delete configmap kept");
    let snapshot = format!("snapshot={}", backups(cluster)[0].display());
    run(&mut cluster.apply(RESTORE, &[&snapshot, "discard_live_data=true"])).exits(0);
    assert!(etcd_version().starts_with("3.6."));
    kubectl("cp1", "get configmap kept");
    assert_serves(&["cp1"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_upgrade_from_a_directory_is_killed_and_resumed_while_a_site_is_served() {
    let cluster = Lab::up("upgrade");
    let directory = binaries(&cluster);
    start_site("cp2", "w1");
    assert_refusals_change_nothing(&cluster, &directory);
    kubectl("cp2", "cordon cp3");
    let plan =
        cluster.runbook(&["plan", "upgrade-cluster", "-i", &cluster.inventory(), "-e", VERSION, "-e", &directory]);
    plan.exits(0).says(&["oint of no return", "kubeadm upgrade apply v1.34.3"]);

    undisturbed(&CONTROL_PLANES, || {
        let mut command = cluster.apply("upgrade-cluster", &[VERSION, &directory]);
        for (step, program) in
            [("control_planes/kubeadm", "kubeadm upgrade"), ("their_kubelets/install", ""), ("workers/drain", "")]
        {
            let mut running = Watched::start(&mut command);
            let started = running.reach("task_started", step);
            if !program.is_empty() {
                let look = format!("until pgrep -f '^/.*{program}'; do sleep 0.1; done");
                sh(started["host"].as_str().unwrap(), &look);
            }
            running.kill();
            command = cluster.command(&["resume", "--yes"]);
        }
        run(&mut command).exits(0);
    });
    assert_eq!(kubectl("cp2", "get nodes -o name --field-selector spec.unschedulable=true"), "node/cp3");
    assert_upgraded(&cluster);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_upgrade_from_packages_moves_the_repository_and_keeps_the_holds() {
    let cluster = Lab::up("upgrade");
    for host in HOSTS {
        put_under_apt(&cluster, host);
    }
    let source = || sh("w1", &format!("cat {SOURCE}"));
    run(&mut cluster.apply("upgrade-cluster", &[VERSION])).exits(1).says(&["cannot be pulled", "kube-proxy:v1.34.3"]);
    assert!(source().contains("v1.33"));

    for host in HOSTS {
        sh(host, "ctr -n k8s.io images import /srv/images/*.tar");
    }
    run(&mut cluster.apply("upgrade-cluster", &[VERSION])).exits(0);
    assert!(source().contains("v1.34"));
    assert_eq!(sh("w1", "dpkg-query -W -f '${Version} ${Status}' kubelet"), "1.34.3-1.1 hold ok installed");
    assert_upgraded(&cluster);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_upgrade_is_rolled_back_from_each_step_before_kubeadm() {
    let cluster = Lab::up("upgrade");
    let inventory = cluster.inventory();
    let state = || {
        let staged =
            HOSTS.map(|host| sh(host, "kubeadm version -o short; ls /var/lib/runbook/upgrade 2> /dev/null || :"));
        cluster_state(&cluster, "cp1", &HOSTS) + &staged.join("\n")
    };
    let binaries = binaries(&cluster);
    let steps = fail_each_step(&cluster, "upgrade-cluster", &arguments(&inventory, &[VERSION, &binaries]), state);
    assert!(steps.contains(&"stage".to_owned()), "{steps:?}");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_undo_of_staging_looks_at_the_repository() {
    let cluster = Lab::up("upgrade");
    put_under_apt(&cluster, "w1");
    sh("w1", "ctr -n k8s.io images import /srv/images/*.tar; apt-get update");
    let state = || sh("w1", &format!("cat {SOURCE}; apt-cache madison kubelet"));
    let before = state();
    let stage_and_fail = |mishap: &str| {
        let stage = "{hosts: w1, upgrade.stage: {version: 1.34.3}}";
        cluster.apply_steps(&format!(
            "  - {stage}\n  - {{hosts: w1, become: true, run: '{mishap}; false', undo: {{run: 'true'}}}}\n"
        ))
    };

    stage_and_fail("rm -r /var/lib/runbook/aside")
        .exits(4)
        .says(&["kubernetes.list on w1 points at v1.34", "point it at v1.33"]);
    sh("w1", &format!("sed -i s/v1.34/v1.33/ {SOURCE}"));
    cluster.runbook(&["rollback", "--yes"]).exits(0);

    stage_and_fail(&format!("rm {SOURCE}")).exits(1);
    assert_eq!(state(), before);
}
