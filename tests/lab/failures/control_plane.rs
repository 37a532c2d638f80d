//! Failures of the API servers, the scheduler and the controller-manager.

use super::{failures, stage, stage_each};
use crate::diagnose::{conditions, finding};
use crate::harness::{Lab, address, create, kubectl, sh};
use crate::support::{eventually, run};

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];

fn stage_on_all(script: &str) {
    CONTROL_PLANES.iter().for_each(|host| drop(stage(host, script)));
}

fn no_scheduler_and_no_controller_manager(cluster: &Lab) {
    let files = "$manifests/kube-scheduler.yaml $manifests/kube-controller-manager.yaml";
    stage_on_all(&format!("save {files}; rm {files}"));
    stage("w1", "systemctl stop kubelet");
    let expected =
        ["kubelet_stopped", "node_not_ready", "component_down", "lease_stale", "lease_stale", "component_down"];
    cluster.await_report(|report| conditions(report) == expected);
    let report = cluster.expect("kubelet_stopped", "");
    assert_eq!(finding(&report, "component_down")["hosts"], serde_json::json!(CONTROL_PLANES));
    let status = cluster.status().exits(1).json();
    assert_eq!([&status["hosts"][0]["scheduler"], &status["hosts"][3]["node"]], ["missing", "NotReady"]);
    cluster.assert_refuses_a_replacement("kube-scheduler is not running on any control-plane node");
    cluster.follow_advice(&report);
    stage_on_all(&format!("put_back {files}"));
}

fn webhook_without_a_service(cluster: &Lab) {
    create(
        "cp1",
        "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: policy},
          webhooks: [{name: check.policy.test, failurePolicy: Fail, sideEffects: None, admissionReviewVersions: [v1],
            clientConfig: {service: {namespace: policy, name: gone}},
            rules: [{operations: ['*'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*']}]}]}",
    );
    cluster.await_report(|report| conditions(report).contains(&"write_fails"));
    let report = cluster.expect("webhook_down", "check.policy.test");
    cluster.assert_refuses_a_replacement("kubectl delete validatingwebhookconfiguration policy");
    cluster.follow_advice(&report);
}

/// Each script gets the API server restarted.
fn api_server_fails(cluster: &Lab, host: &str, [damage, repair]: [&str; 2], condition: &str, words: &str) {
    stage(host, &format!("save $api_server; {damage}; reload_api_server"));
    cluster.await_report(|report| conditions(report).contains(&"api_down"));
    let report = cluster.expect(condition, words);
    assert_eq!(report["findings"][0]["hosts"][0], host);
    assert!(!report.to_string().contains("repoint-endpoint"), "{report:#}");
    let status = cluster.status().exits(1).json();
    assert!(status["hosts"].as_array().unwrap().iter().any(|row| row["host"] == host && row["api"] == "down"));
    stage(host, &format!("put_back $api_server; {repair}; reload_api_server"));
}

fn removed_feature_gate(cluster: &Lab) {
    api_server_fails(
        cluster,
        "cp1",
        ["add_flag --feature-gates=RemoveSelfLink=false", ":"],
        "api_down",
        "RemoveSelfLink",
    );
}

fn manifest_wrongly_indented(cluster: &Lab) {
    let line = stage("cp2", "grep -n '^    image:' $api_server | cut -d: -f1");
    let damage = format!("sed -i '{line}s/^ //' $api_server");
    api_server_fails(cluster, "cp2", [&damage, ":"], "invalid_manifest", &format!("kube-apiserver.yaml:{line}:"));
}

fn key_does_not_match(cluster: &Lab) {
    let key = "$pki/front-proxy-client.key";
    let scripts = [&*format!("save {key}; openssl genrsa -out {key} 2048"), &*format!("put_back {key}")];
    api_server_fails(cluster, "cp2", scripts, "api_down", "private key does not match public key");
}

fn empty_certificate(cluster: &Lab) {
    let scripts = ["save $pki/apiserver.crt; : > $pki/apiserver.crt", "put_back $pki/apiserver.crt"];
    api_server_fails(cluster, "cp3", scripts, "file_missing", "apiserver.crt is empty");
}

fn audit_policy_not_mounted(cluster: &Lab) {
    let damage =
        "echo '{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}' > /etc/kubernetes/audit.yaml
        add_flag --audit-policy-file=/etc/kubernetes/audit.yaml; add_flag --audit-log-path=-";
    api_server_fails(cluster, "cp2", [damage, ":"], "file_missing", "no hostPath volume is mounted there");
}

fn port_taken(cluster: &Lab) {
    let damage = format!(
        "systemctl stop kubelet; crash kube-apiserver; sleep 1
        systemd-run -q -u proxy socat TCP-LISTEN:6443,bind=127.0.0.1,fork,reuseaddr TCP:{}:6443",
        address("cp1")
    );
    api_server_fails(cluster, "cp3", [&damage, "systemctl stop proxy"], "api_down", "address already in use");
}

fn wrong_etcd_address(cluster: &Lab) {
    let damage = format!("sed -i 's|--etcd-servers=.*|--etcd-servers=https://{}:2379|' $api_server", address("cp4"));
    api_server_fails(cluster, "cp2", [&damage, ":"], "etcd_servers_wrong", &address("cp4"));
}

fn service_account_keys_differ(cluster: &Lab) {
    stage(
        "cp3",
        "cd $pki; openssl genrsa -out sa.key 2048; openssl rsa -in sa.key -pubout -out sa.pub; reload_api_server",
    );
    cluster.await_report(|report| conditions(report) == ["control_planes_differ", "api_servers_differ"]);
    let report = cluster.expect(
        "control_planes_differ",
        "sa.key, /etc/kubernetes/pki/sa.pub; the version on cp3 is not that on cp1, cp2",
    );
    cluster.assert_refuses_a_replacement("sa.key");
    run(&mut cluster.replace("plan", "cp3", "cp4")).exits(0);
    for name in ["sa.key", "sa.pub"] {
        stage("cp3", &format!("echo '{}' > $pki/{name}", stage("cp1", &format!("cat $pki/{name}"))));
    }
    cluster.follow_advice(&report);
}

fn encryption_keys_differ(cluster: &Lab) {
    let keys =
        CONTROL_PLANES.map(|host| format!("{{name: {host}, secret: '{}'}}", sh(host, "openssl rand -base64 32")));
    let configure = |host: &str, keys: &str| {
        let config = format!(
            "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n\
             resources: [{{resources: [secrets], providers: [{{aescbc: {{keys: [{keys}]}}}}, {{identity: {{}}}}]}}]"
        );
        stage(host, &format!("echo \"{config}\" > $pki/encryption.yaml"));
    };
    for (host, key) in CONTROL_PLANES.into_iter().zip(&keys) {
        configure(host, key);
        stage(host, "add_flag --encryption-provider-config=$pki/encryption.yaml; reload_api_server");
    }
    let write =
        || crate::harness::try_kubectl("cp1", "create secret generic sealed --from-literal=a=b").code == Some(0);
    eventually("a Secret is written", 120, write);
    let report = cluster.expect("control_planes_differ", "encryption.yaml");
    assert!(keys.iter().all(|key| !report.to_string().contains(&key[21..50])));
    CONTROL_PLANES.iter().for_each(|host| configure(host, &keys.join(", ")));
    stage_on_all("reload_api_server");
    eventually("the Secret is read", 120, || crate::harness::try_kubectl("cp3", "get secret sealed").code == Some(0));
}

fn scheduler_lacks_a_role(cluster: &Lab) {
    let role = "system:volume-scheduler";
    kubectl("cp1", &format!("delete clusterrolebinding {role}"));
    stage_on_all("crash kube-scheduler; restart_kubelet");
    kubectl("cp1", "run probe --image=lab.test/busybox:1 -- sleep 9999");
    cluster.await_report(|report| conditions(report).contains(&"pod_unscheduled"));
    cluster.expect("lease_stale", "is forbidden");
    kubectl("cp1", &format!("create clusterrolebinding {role} --clusterrole={role} --user=system:kube-scheduler"));
    kubectl("cp1", "delete pod probe --force --grace-period=0");
}

fn aggregated_api_without_a_service(cluster: &Lab) {
    create(
        "cp1",
        "---\n{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.metrics.k8s.io},
          spec: {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
            insecureSkipTLSVerify: true, service: {namespace: kube-system, name: metrics-server}}}",
    );
    cluster.follow_advice(&cluster.expect("api_service_down", "v1beta1.metrics.k8s.io"));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_each_is_named_and_fixed() {
    stage_each(failures![
        aggregated_api_without_a_service,
        webhook_without_a_service,
        no_scheduler_and_no_controller_manager,
        removed_feature_gate,
        manifest_wrongly_indented,
        empty_certificate,
        key_does_not_match,
        port_taken,
        audit_policy_not_mounted,
        service_account_keys_differ,
        wrong_etcd_address,
        scheduler_lacks_a_role,
        encryption_keys_differ,
    ]);
}
