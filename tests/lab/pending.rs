//! An ingress pod that a forgotten taint keeps Pending.

use crate::diagnose::conditions;
use crate::harness::{Lab, create, kubectl, sh};
use crate::support::{Ran, eventually, run};

const RUNBOOK: &str = "unblock-pending-pod";

fn taints(node: &str) -> String {
    kubectl("cp1", &format!("get node {node} -o jsonpath={{.spec.taints[*].key}}"))
}

pub fn kubeconfig(cluster: &Lab) -> String {
    std::fs::write(cluster.home("kubeconfig"), sh("cp1", "cat /etc/kubernetes/admin.conf")).unwrap();
    cluster.home("kubeconfig")
}

pub fn the_incident(cluster: &Lab) {
    kubectl("cp1", "taint node w2 web=no:NoExecute");
    create(
        "cp1",
        "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: ingress}, spec: {replicas: 2, selector: {matchLabels: {app: in}},
          template: {metadata: {labels: {app: in}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: 'lab.test/busybox:1',
          args: [sleep, '9999'], ports: [{containerPort: 80, hostPort: 80}, {containerPort: 443, hostPort: 443}]}]}}}}",
    );
    let (inventory, kubeconfig) = (cluster.inventory(), kubeconfig(cluster));
    let finding = cluster.await_evidence(["-i", &inventory], &["pod_pending"], "host port 443/TCP is taken");
    let pod = kubectl("cp1", "get pod --field-selector spec.nodeName= -o jsonpath={.items[0].metadata.name}");
    let attempt =
        |more: &[&str]| -> Ran { run(&mut cluster.apply(RUNBOOK, &[&[&*format!("pod={pod}")], more].concat())) };
    attempt(&[]).exits(3).says(&[
        "cp1   taint node-role",
        "w2    taint web=no:NoExecute",
        "-e 'node=w2' -e 'taint=web=no:NoExecute'",
    ]);
    attempt(&["node=cp1", "taint=node-role.kubernetes.io/control-plane:NoSchedule"]).exits(3).says(&["never removed"]);
    kubectl("cp1", "taint node w1 idle:NoSchedule");
    attempt(&["node=w1", "taint=idle:NoSchedule"]).exits(3).says(&["still would not fit w1: host port 80/TCP"]);
    assert_eq!(["w1", "w2"].map(taints), ["idle", "web"]);
    kubectl("cp1", "taint node w1 idle-");

    cluster.obey(&finding, &[]).exits(0);
    assert_eq!(
        kubectl("cp1", &format!("get pod {pod} -o jsonpath={{.status.phase}},{{.spec.nodeName}}")),
        "Running,w2"
    );
    assert_eq!(conditions(&cluster.diagnose(["-i", &inventory])), [""; 0]);
    let first = cluster.latest_run();
    cluster.obey(&finding, &[]).exits(0).says(&["Nothing to do"]);
    cluster.runbook(&["rollback", &first, "--yes"]).exits(0);
    assert_eq!(taints("w2"), "web");

    // The taint has evicted it, so its successor is Pending. This time there is no SSH.
    eventually("the evicted pod gives up its ports", 60, || {
        kubectl("cp1", &format!("get pod {pod} --ignore-not-found")).is_empty()
    });
    let finding = cluster.await_findings(["--kubeconfig", &kubeconfig], &["pod_pending"]);
    assert!(!finding["command"].as_str().unwrap().contains(" -i "));
    assert!(
        cluster.diagnose(["--kubeconfig", &kubeconfig])["not_checked"][0]["checks"]
            .to_string()
            .contains("stale endpoints")
    );
    cluster.obey(&finding, &[]).exits(0);
    kubectl("cp1", "wait --for=condition=Available deploy/ingress --timeout=30s");
    kubectl("cp1", "delete deploy ingress");
}

/// A pod that gets its node and cannot start keeps both, and the run keeps its Lease.
fn a_pod_that_does_not_start_is_not_evicted(cluster: &Lab) {
    kubectl("cp1", "taint node w2 web=no:NoExecute");
    create(
        "cp1",
        "---\n{apiVersion: v1, kind: Pod, metadata: {name: lone}, spec: {nodeSelector: {kubernetes.io/hostname: w2},
          containers: [{name: main, image: 'lab.test/none:1', imagePullPolicy: Never}]}}",
    );
    let finding = cluster.await_evidence(["--kubeconfig", &kubeconfig(cluster)], &["pod_pending"], "default/lone");
    cluster.obey(&finding, &["-e", "timeout=2s"]).exits(4).says(&["is scheduled on w2, but is not running"]);
    assert_eq!(taints("w2"), "");
    let stopped = cluster.latest_run();
    assert_eq!(kubectl("cp1", "-n kube-system get lease runbook -o jsonpath={.spec.holderIdentity}"), stopped);
    cluster.obey(&finding, &[]).exits(3).says(&[&format!("--take-over {stopped}")]);
    kubectl("cp1", "delete pod lone --now");
    kubectl("cp1", "run lone --image=lab.test/busybox:1 -- sleep 9999");
    kubectl("cp1", "wait --for=condition=Ready pod/lone --timeout=60s");
    cluster.runbook(&["resume", "--yes"]).exits(0);
    assert_eq!(kubectl("cp1", "-n kube-system get lease runbook --ignore-not-found"), "");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_faults_and_a_pending_pod_are_diagnosed_and_mended() {
    let cluster = Lab::up("small");
    crate::diagnose::faults_of_kubeadm_are_named_and_mended(&cluster);
    crate::access::assert_passwords_work(&cluster, "w3");
    the_incident(&cluster);
    a_pod_that_does_not_start_is_not_evicted(&cluster);
    crate::rbd::assert_refused_for_its_release(&cluster);
    crate::scheduler::assert_agreement(&cluster, 20);
}
