//! A site with two replicas and a disruption budget, and a visitor who never stops asking for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::harness::{create, lab, try_kubectl};

const SITE: &str = "---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: site}, spec: {replicas: 2, selector: &pods {matchLabels: {app: site}},
  template: {metadata: {labels: {app: site}}, spec: {terminationGracePeriodSeconds: 1,
    tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}],
    containers: [{name: main, image: 'lab.test/busybox:1', args: [httpd, -f, -p, '8080'],
      readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 2, periodSeconds: 1}}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep-site}, spec: {minAvailable: 1, selector: {matchLabels: {app: site}}}}";

/// Both replicas start on one node, so that only the budget keeps them from going together.
pub fn start_site(via: &str, node: &str) {
    let others = format!("kubernetes.io/hostname!={node}");
    lab(&["kube", via, "taint", "node", "-l", &others, "full:NoSchedule"]).exits(0);
    create(via, SITE);
    lab(&["kube", via, "rollout", "status", "deployment/site", "--timeout=120s"]).exits(0);
    lab(&["kube", via, "taint", "node", "-l", &others, "full-"]).exits(0);
}

/// Does the work, while `beside` is called again and again.
pub fn during<T>(mut beside: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                beside();
                std::thread::sleep(Duration::from_millis(300));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn site_answers(via: &str) -> bool {
    let listed = try_kubectl(via, "get pods -l app=site -o json --request-timeout=3s");
    let pods: Value = serde_json::from_str(&listed.stdout).unwrap_or_default();
    let mut ready = pods["items"].as_array().into_iter().flatten().filter(|pod| {
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        pod["metadata"]["deletionTimestamp"].is_null()
            && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
    });
    ready.any(|pod| {
        let url = format!("http://{}:8080/", pod["status"]["podIP"].as_str().unwrap());
        lab(&["run", "curl", "-s", "--noproxy", "*", "-m", "2", &url]).code == Some(0)
    })
}

/// Requires that all through the work a Ready pod of the site answers, and etcd commits.
pub fn undisturbed<T>(control_planes: &[&str], work: impl FnOnce() -> T) -> T {
    let (mut rounds, mut gaps) = (0, Vec::new());
    let visit = || {
        let commits = |host: &&str| lab(&["etcd", host, "--command-timeout=3s", "put", "visit", "1"]).code == Some(0);
        let seen = [control_planes.iter().any(|host| site_answers(host)), control_planes.iter().any(commits)];
        rounds += 1;
        gaps.extend((seen != [true; 2]).then(|| (crate::judge::now(), seen)));
    };
    let outcome = during(visit, work);
    assert!(rounds >= 20 && gaps.is_empty(), "in {rounds} rounds, [site, etcd] were: {gaps:?}");
    eprintln!("a Ready pod answered and etcd committed in each of {rounds} rounds");
    outcome
}
