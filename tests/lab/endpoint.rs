//! When the endpoint may move, what else names it, and the way back.

use crate::diagnose::conditions;
use crate::harness::{Lab, address, create, items, kubectl, on, sh, try_kubectl};
use crate::support::{Ran, eventually, run};

const API_SERVER: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const REPOINT: &str = "repoint-endpoint";

fn plan(cluster: &Lab, runbook: &str, params: &[&str]) -> Ran {
    run(cluster.apply(runbook, params).arg("--dry-run"))
}

fn endpoint(host: &str) -> String {
    format!("{}:6443", address(host))
}

fn as_admin(script: &str) {
    sh("cp2", &format!("export KUBECONFIG=/etc/kubernetes/admin.conf; {script}"));
}

fn set_endpoint(from: &str, to: &str) {
    let edit = format!("s/{}/{}/", endpoint(from), endpoint(to));
    as_admin(&format!("kubectl -n kube-system get cm kubeadm-config -o yaml | sed {edit} | kubectl replace -f -"));
}

fn proxy_pods() -> Vec<serde_json::Value> {
    items("cp2", "pods -n kube-system -l k8s-app=kube-proxy")
}

fn proxy_on_w1_uses(host: &str) -> bool {
    on("w1", &format!("ss -Htnp state established dst {} | grep -q kube-proxy", endpoint(host))).code == Some(0)
}

fn a_rollback_brings_kube_proxy_back(cluster: &Lab) {
    run(&mut cluster.apply(REPOINT, &[&format!("endpoint={}", endpoint("cp2"))])).exits(0);
    eventually("kube-proxy has moved", 30, || proxy_on_w1_uses("cp2"));
    cluster.roll_back_latest().says(&["restarted 4 pods of kube-proxy"]);
    let pods = proxy_pods();
    assert!(pods.len() == 4 && pods.iter().all(|pod| pod["status"]["containerStatuses"][0]["ready"] == true));
    eventually("kube-proxy is back", 30, || proxy_on_w1_uses("cp1") && !proxy_on_w1_uses("cp2"));
}

fn what_names_the_old_endpoint_is_refused_until_corrected(cluster: &Lab) {
    let old = address("cp1");
    let workload = |kind: &str, container: &str| {
        format!(
            "---\n{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: agent}}, spec: {{selector: {{matchLabels: {{app: {kind}}}}},
              template: {{metadata: {{labels: {{app: {kind}}}}}, spec: {{nodeSelector: {{runs: nowhere}}, schedulerName: none,
                containers: [{{name: main, image: 'lab.test/busybox:1', {container}}}]}}}}}}}}\n"
        )
    };
    let objects = [
        workload("DaemonSet", &format!("env: [{{name: KUBERNETES_SERVICE_HOST, value: {old}}}]")),
        workload("StatefulSet", &format!("args: ['--master=https://{old}:6443']")),
        workload("Deployment", "envFrom: [{configMapRef: {name: cilium-config}}]"),
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: cilium-config}}, data: {{k8s-service-host: {old}}}}}\n"
        ),
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: scrape}}, data: {{target: '{old}:9100'}}}}\n"
        ),
    ];
    create("cp2", &objects.concat());
    let named = ["daemonset default/agent", "statefulset default/agent", "configmap default/cilium-config"];
    let refused = run(&mut cluster.apply("replace-master", &["old=cp1", "new=cp4"])).exits(3).says(&named).all();
    eprintln!("{refused}");
    assert!(!refused.contains("scrape"), "{refused}");
    plan(cluster, "remove-node", &["node=cp1"]).exits(3).says(&named);
    plan(cluster, "remove-node", &["node=cp3"]).exits(0);
    plan(cluster, "remove-node", &["node=cp1", "accept_stale_references=true"]).exits(0).says(&named);
    plan(cluster, REPOINT, &[&format!("endpoint={}", endpoint("cp2"))]).exits(0).says(&named);

    refused.lines().filter_map(|line| line.split_once("hint: run: ")).for_each(|(_, command)| as_admin(command));
    assert_eq!(kubectl("cp2", "get cm cilium-config -o jsonpath={.data.k8s-service-host}"), address("cp2"));
    assert!(kubectl("cp2", "get deploy agent -o yaml").contains("restartedAt"));
    plan(cluster, "replace-master", &["old=cp1", "new=cp4"]).exits(0);
    kubectl("cp2", "delete ds,sts,deploy agent --cascade=foreground");
}

/// No host has the balancer's address, which is how one that is down looks.
fn a_silent_load_balancer_is_not_left_unasked(cluster: &Lab) {
    set_endpoint("cp1", "lb1");
    let refusal = ["may be a load balancer", "add -e endpoint="];
    plan(cluster, REPOINT, &[&format!("from={}", endpoint("lb1"))]).exits(3).says(&refusal);
    plan(cluster, "remove-node", &["node=cp3"]).exits(3).says(&refusal);
    plan(cluster, "replace-master", &["old=cp3", "new=cp4"]).exits(3).says(&refusal);
    let finding = cluster.await_evidence(["-i", &cluster.inventory()], &["stale_endpoint"], "load balancer");
    assert!(finding["command"].as_str().unwrap().contains("endpoint=HOST:PORT"));
    cluster.obey(&finding, &["-e", &format!("endpoint={}", endpoint("cp1"))]).exits(0);
    assert!(kubectl("cp2", "-n kube-system get cm kubeadm-config -o yaml").contains(&endpoint("cp1")));
}

fn a_reachable_control_plane_keeps_its_address(cluster: &Lab) {
    sh("cp1", &format!(r"sed -i '/- kube-apiserver$/a\    - --feature-gates=RemoveSelfLink=false' {API_SERVER}"));
    on("cp1", "kill -9 $(pgrep -x kube-apiserver)");
    eventually("it is down", 90, || try_kubectl("cp1", "get --raw /livez").stderr.contains("refused"));
    let report = cluster.diagnose(["-i", &cluster.inventory()]);
    assert!(conditions(&report)[0] == "api_down" && !report.to_string().contains(REPOINT), "{report:#}");
    let refusal = ["the control-plane node cp1, which is reachable", "add -e endpoint="];
    let from = format!("from={}", endpoint("cp1"));
    plan(cluster, REPOINT, &[&from]).exits(3).says(&refusal);
    plan(cluster, "remove-node", &["node=cp3"]).exits(3).says(&refusal);
    plan(cluster, REPOINT, &[&from, &format!("endpoint={}", endpoint("cp2"))]).exits(0);
}

/// The rollback leaves kube-proxy where it works, and says so.
fn a_dead_control_plane_is_left_unasked(cluster: &Lab) {
    crate::harness::power("stop", &["cp1"]);
    run(&mut cluster.apply(REPOINT, &[])).exits(0);
    cluster.roll_back_latest().says(&["Not undone:", "kube-proxy still uses"]);
    assert!(proxy_on_w1_uses("cp2"));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_endpoint_moves_only_when_it_may_and_nothing_is_left_on_the_old_one() {
    let cluster = Lab::up("default");
    crate::diagnose::a_check_without_an_answer_is_no_clean_bill(&cluster);
    crate::diagnose::other_layouts_are_refused_by_name(&cluster, "cp4");
    plan(&cluster, REPOINT, &[&format!("from={}", endpoint("cp3"))]).exits(3).says(&["cp3, which is reachable"]);
    what_names_the_old_endpoint_is_refused_until_corrected(&cluster);
    a_silent_load_balancer_is_not_left_unasked(&cluster);
    a_rollback_brings_kube_proxy_back(&cluster);
    a_reachable_control_plane_keeps_its_address(&cluster);
    a_dead_control_plane_is_left_unasked(&cluster);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_load_balancer_that_its_backends_cannot_reach_stays() {
    let cluster = Lab::up("haproxy");
    let rule = format!("add rule ip cut out ip daddr {} tcp dport 6443 ct state new reject", address("lb1"));
    for host in ["cp1", "cp2", "cp3"] {
        sh(
            host,
            &format!("nft 'add table ip cut; add chain ip cut out {{ type filter hook output priority 0; }}; {rule}'"),
        );
    }
    plan(&cluster, "remove-node", &["node=cp3"]).exits(0).says(&[&format!("keep {}", endpoint("lb1"))]);
}
