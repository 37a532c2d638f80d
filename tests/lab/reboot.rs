//! rolling-reboot, on hosts that really shut down.

use std::time::Instant;

use crate::harness::{Lab, kubectl, lab, make_leader, sh};
use crate::judge::assert_serves;
use crate::support::{Ran, Watched, run};
use crate::workload::{during, start_site, undisturbed};

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];
pub const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";

/// Nothing tells the pods to end, and a shutdown would wait 90 s for them.
pub fn with_firmware(hosts: &[&str], work: impl FnOnce() -> Ran) -> Ran {
    for host in hosts {
        sh(host, "echo DefaultTimeoutStopSec=2s >> /etc/systemd/system.conf; systemctl daemon-reexec");
    }
    during(|| drop(lab(&["revive"])), work)
}

fn cordoned() -> String {
    kubectl("cp2", "get nodes -o name --field-selector spec.unschedulable=true")
}

fn reboot_all(cluster: &Lab) {
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    let hosts = ["cp1", "cp2", "cp3", "cp4", "w1"];
    start_site("cp2", "w1");
    kubectl("cp2", "cordon cp3");
    make_leader("cp2", &CONTROL_PLANES);
    let boots = hosts.map(|host| sh(host, BOOT_ID));
    let params = ["command=echo \"it's patched\" >> /root/patches", "gate=echo $NODE | grep -q ."];
    let done =
        undisturbed(&CONTROL_PLANES, || with_firmware(&hosts, || run(&mut cluster.apply("rolling-reboot", &params))));
    let said = done.exits(0).all();
    let order = ["cp1", "cp3", "cp2", "w1"].map(|host| said.find(&format!("{host} is back after")).expect(host));
    assert!(order.is_sorted(), "{said}");
    for (host, boot) in hosts.iter().zip(boots) {
        assert_ne!(sh(host, BOOT_ID), boot);
        assert_eq!(sh(host, "cat /root/patches"), "it's patched");
    }
    assert_eq!(cordoned(), "node/cp3");
    assert_serves(&CONTROL_PLANES, &["cp4", "w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_site_is_served_all_through_a_rolling_reboot() {
    let cluster = Lab::up("default");
    let plan = cluster.runbook(&["plan", "rolling-reboot", "-i", &cluster.inventory()]);
    plan.exits(0).says(&["is the API endpoint: nodes that use it"]);
    run(&mut cluster.apply("rolling-reboot", &["only="])).exits(3).says(&["is empty"]);
    reboot_all(&cluster);

    // A batch, with the run killed while its hosts are down.
    let (workers, params) = (["cp4", "w1"], ["only=cp4,w1", "batch=2", "command=echo again >> /root/patches"]);
    let mut running = Watched::start(&mut cluster.apply("rolling-reboot", &params));
    running.reach("task_started", "workers/reboot");
    running.kill();
    with_firmware(&[], || cluster.runbook(&["resume", "--yes"])).exits(0);
    assert_eq!(workers.map(|host| sh(host, "grep -c again /root/patches")), ["1", "1"]);
    assert_eq!(cordoned(), "node/cp3");

    // A gate that stays shut stops the run, and going back cordons nothing.
    let params = ["only=cp4,w1", "gate=false", "timeout=20s"];
    with_firmware(&[], || run(&mut cluster.apply("rolling-reboot", &params))).exits(4).says(&["/gate"]);
    cluster.runbook(&["rollback", "--yes"]).exits(0);
    assert_eq!(cordoned(), "node/cp3");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_worker_is_added_and_all_are_rebooted() {
    let cluster = Lab::up("kubespray");
    reboot_all(&cluster);
    assert_eq!(sh("cp4", "grep -h server: /etc/kubernetes/kubelet.conf"), "server: https://127.0.0.1:6443");
}

/// A budget that allows nothing is named at once, nothing is deleted, and the node is uncordoned.
pub fn assert_a_budget_stops_it(cluster: &Lab, node: &str) {
    start_site("cp1", node);
    kubectl("cp1", r#"patch pdb keep-site --type merge -p {"spec":{"minAvailable":2}}"#);
    kubectl("cp1", "wait pdb keep-site --for=jsonpath={.status.disruptionsAllowed}=0");
    let (pods, boot) = (kubectl("cp1", "get pods -l app=site -o name"), sh(node, BOOT_ID));
    let pod = pods.lines().next().unwrap().replace("pod/", "default/");
    let mut running =
        Watched::start(&mut cluster.apply("rolling-reboot", &[&format!("only={node}"), "drain_timeout=3s"]));
    running.reach("task_started", "workers/drain");
    let started = Instant::now();
    running.reach("task_ended", "workers/drain");
    assert!(started.elapsed().as_secs_f64() < 5.0, "{:?}", started.elapsed());
    running.finish().exits(1).says(&[&format!("budget default/keep-site allows no eviction of {pod}")]);
    assert_eq!((kubectl("cp1", "get pods -l app=site -o name"), sh(node, BOOT_ID)), (pods, boot));
    assert_eq!(kubectl("cp1", "get nodes -o name --field-selector spec.unschedulable=true"), "");
    kubectl("cp1", "delete pdb keep-site");
}
