//! Every step of the kubeadm and Kubespray runbooks fails once before the point of no return.

use crate::backup::backups;
use crate::failing::{arguments, cluster_state, fail_each_step, hosts_state};
use crate::harness::{Lab, address, create, kubectl, lab, make_leader, power, sh};
use crate::judge::assert_nodes_work;
use crate::restore::RESTORE;
use crate::support::{eventually, run};

/// A lab profile's hosts, by role.
struct Layout {
    profile: &'static str,
    control_planes: &'static [&'static str],
    members: &'static [&'static str],
}

const STACKED: &[&str] = &["cp1", "cp2", "cp3"];
const KUBEADM: Layout = Layout { profile: "default", control_planes: STACKED, members: STACKED };
const DOCKER: Layout = Layout { profile: "docker", ..KUBEADM };
const KUBESPRAY: Layout = Layout { profile: "kubespray", ..KUBEADM };
const KUBESPRAY_DOCKER: Layout = Layout { profile: "kubespray-docker", ..KUBEADM };
const KUBESPRAY_APART: Layout =
    Layout { profile: "kubespray-apart", control_planes: &["cp1", "cp2"], members: &["e1", "e2", "e3"] };
const EXTERNAL: Layout = Layout { profile: "external", ..KUBESPRAY_APART };

impl Layout {
    fn hosts(&self) -> Vec<&'static str> {
        let members = self.members.iter().filter(|member| !self.control_planes.contains(member));
        self.control_planes.iter().chain(members).chain(&["w1", "cp4"]).copied().collect()
    }
}

fn is_chosen(runbook: &str) -> bool {
    std::env::var("SOAK_RUNBOOKS").map_or(true, |names| names.contains(runbook))
}

fn fail_on_a_healthy_cluster(layout: &Layout, runbooks: &[(&str, &[&str])]) {
    let cluster = Lab::up(layout.profile);
    let (inventory, hosts) = (cluster.inventory(), layout.hosts());
    for (runbook, params) in runbooks.iter().filter(|(runbook, _)| is_chosen(runbook)) {
        make_leader(layout.members[0], layout.members);
        fail_each_step(&cluster, runbook, &arguments(&inventory, params), || cluster_state(&cluster, "cp2", &hosts));
    }
    assert_nodes_work(layout.control_planes, &["w1"]);
}

fn fail_changes_of_membership(layout: &Layout) {
    fail_on_a_healthy_cluster(
        layout,
        &[
            ("replace-master", &["old=cp1", "new=cp4"]),
            ("add-control-plane", &["new=cp4"]),
            ("add-worker", &["new=cp4"]),
            ("remove-node", &["node=cp1"]),
            ("remove-node", &["node=w1"]),
        ],
    );
}

fn fail_maintenance(layout: &Layout) {
    let endpoint = format!("endpoint={}:6443", address("cp2"));
    fail_on_a_healthy_cluster(
        layout,
        &[
            ("etcd-backup", &[]),
            ("etcd-defrag", &[]),
            ("renew-certificates", &[]),
            ("rolling-reboot", &["only=w1"]),
            ("repoint-endpoint", &[&format!("from={}:6443", address("cp1")), &endpoint]),
        ],
    );
}

fn fail_recovery(layout: &Layout) {
    let cluster = Lab::up(layout.profile);
    let (inventory, hosts) = (cluster.inventory(), layout.hosts());
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    let snapshot = format!("snapshot={}", backups(&cluster)[0].display());
    let over_live_data = arguments(&inventory, &[&snapshot, "discard_live_data=true"]);
    if is_chosen("restore-etcd-quorum") {
        fail_each_step(&cluster, "restore-etcd-quorum", &over_live_data, || cluster_state(&cluster, "cp2", &hosts));
    }

    let (survivor, dead) = (layout.members[1], [layout.members[0], layout.members[2]]);
    let fenced = format!("fenced={}", dead.join(","));
    power("stop", &dead);
    // Without quorum, an API server comes and goes by itself, and an etcd service runs but is never `active`.
    let unsteady = regex::Regex::new("(?m)^kube-(apiserver|controller|scheduler)\n").unwrap();
    let state =
        || unsteady.replace_all(&hosts_state(&[survivor, "w1"]), "").replace("etcd enabled active", "etcd enabled ");
    if is_chosen("restore-etcd-quorum") {
        fail_each_step(&cluster, "restore-etcd-quorum", &arguments(&inventory, &[&fenced]), state);
    }

    run(&mut cluster.apply(RESTORE, &[&fenced])).exits(0);
    power("start", &dead);
    eventually("the old majority takes writes", 120, || lab(&["etcd", dead[0], "put", "old", "world"]).code == Some(0));
    for host in dead.iter().filter(|host| layout.control_planes.contains(host)) {
        // kubelet 1.20.3 is slow to start static pods while it cannot read its Node.
        eventually("its pods run", 420, || sh(host, "pgrep '^kube-(api|controller|scheduler|proxy)' | wc -l") == "4");
        let taints = || kubectl("cp2", &format!("get node {host} -o jsonpath={{.spec.taints}}"));
        eventually("the restored cluster misses it", 180, || taints().contains("NoExecute"));
    }
    let outcasts = format!("host={}", dead.join(","));
    // These exit whenever they lose an election, which two clusters on one set of hosts make them do.
    let elected = regex::Regex::new("(?m)^kube-(controller|scheduler)\n").unwrap();
    fail_each_step(&cluster, "quarantine-member", &arguments(&inventory, &[&outcasts]), || {
        elected.replace_all(&cluster_state(&cluster, "cp2", &hosts), "").into_owned()
    });
}

macro_rules! on_layouts {
    ($($module:ident: $layout:expr),*) => {$(
        mod $module {
            #[test]
            #[ignore = "slow: make soak"]
            fn slow_a_failed_change_of_membership_is_undone() {
                super::fail_changes_of_membership(&$layout);
            }

            #[test]
            #[ignore = "slow: make soak"]
            fn slow_failed_maintenance_is_undone() {
                super::fail_maintenance(&$layout);
            }

            #[test]
            #[ignore = "slow: make soak"]
            fn slow_a_failed_recovery_is_undone() {
                super::fail_recovery(&$layout);
            }
        }
    )*};
}

on_layouts!(
    kubeadm: super::KUBEADM,
    external: super::EXTERNAL,
    docker: super::DOCKER,
    kubespray: super::KUBESPRAY,
    kubespray_docker: super::KUBESPRAY_DOCKER,
    kubespray_apart: super::KUBESPRAY_APART
);

/// This runbook uses only the API, so one layout stands for all.
#[test]
#[ignore = "slow: make soak"]
fn slow_a_failed_unblock_leaves_the_taint() {
    let cluster = Lab::up("small");
    kubectl("cp1", "taint node w2 web=no:NoSchedule");
    let inventory = cluster.inventory();
    // A pod that has been given its node is not Pending again, so each run needs a new one.
    let state = || {
        kubectl("cp1", "delete pod web --ignore-not-found --now");
        create(
            "cp1",
            "---\n{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeSelector: {kubernetes.io/hostname: w2},
              containers: [{name: main, image: 'lab.test/busybox:1', args: [sleep, '9999']}]}}",
        );
        cluster_state(&cluster, "cp1", &["cp1", "w2"])
    };
    state();
    let params = ["pod=web", "node=w2", "taint=web=no:NoSchedule"];
    fail_each_step(&cluster, "unblock-pending-pod", &arguments(&inventory, &params), state);
}
