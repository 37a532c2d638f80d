//! rotate-ca

use super::{CLIENTS_VOLUME, as_the_pod, control_planes, without_outage};
use crate::backup::backups;
use crate::harness::{Lab, address, create, kubectl, on, power, sh};
use crate::judge::assert_serves;
use crate::support::{Ran, eventually, run};

pub const RUNBOOK: &str = "rotate-ca";

pub fn create_a_token_secret() {
    create(
        "cp1",
        "---\n{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
          metadata: {name: robot, annotations: {kubernetes.io/service-account.name: default}}}",
    );
    eventually("the Secret has a token", 30, || !secrets_token().contains("no value"));
}

/// Copies credentials to /opt/stolen on cp1.
pub fn steal_credentials() {
    let token = sh("w1", &format!("cat \"$({CLIENTS_VOLUME})/token\""));
    sh(
        "cp1",
        &format!(
            "mkdir /opt/stolen; cd /opt/stolen; cp -r /etc/kubernetes/admin.conf /etc/kubernetes/pki .
            echo {token} > pod-token; echo {} > secret-token",
            secrets_token()
        ),
    );
}

fn secrets_token() -> String {
    let template = "go-template={{if.data.token}}{{.data.token|base64decode}}{{else}}{{.data.none}}{{end}}";
    kubectl("cp1", &format!("get secret robot -o {template}"))
}

/// The thief does not care whom it talks to.
fn with_stolen_credentials(host: &str) -> [Ran; 4] {
    let ask = format!(
        "cd /opt/stolen; set -- --server https://{}:6443 --insecure-skip-tls-verify get --raw /api",
        address(host)
    );
    let etcd = format!(
        "cd /opt/stolen/pki; /opt/judge/etcdctl --endpoints https://{}:2379 --cacert /etc/kubernetes/pki/etcd/ca.crt \
         --cert apiserver-etcd-client.crt --key apiserver-etcd-client.key --command-timeout 3s get health",
        address(host)
    );
    let with_token = |file: &str| format!("{ask}; kubectl --kubeconfig /dev/null --token \"$(cat {file})\" \"$@\"");
    [
        format!("{ask}; kubectl --kubeconfig admin.conf \"$@\""),
        with_token("pod-token"),
        with_token("secret-token"),
        etcd,
    ]
    .map(|script| on("cp1", &script))
}

pub fn assert_old_credentials_work() {
    control_planes().iter().flat_map(|host| with_stolen_credentials(host)).for_each(|ran| drop(ran.exits(0)));
    sh("cp1", "kubectl --kubeconfig /opt/stolen/admin.conf get --raw /api");
}

pub fn assert_old_credentials_are_refused() {
    for host in control_planes() {
        let [admin, pod, secret, etcd] = with_stolen_credentials(&host);
        for ran in [admin, pod, secret] {
            ran.exits(1).says(&["You must be logged in"]);
        }
        assert_ne!(etcd.code, Some(0), "{}", etcd.all());
    }
    // The line in the middle of a certificate is only that certificate's.
    let old = sh("cp1", "cd /opt/stolen/pki; sed -sn 10p ca.crt front-proxy-ca.crt");
    eventually("no ConfigMap has an old CA", 60, || {
        let maps = kubectl("cp1", "get cm -A -o jsonpath={.items[*].data}");
        old.lines().all(|line| !maps.contains(line))
    });
    let joining = kubectl("cp1", "-n kube-public get cm cluster-info -o jsonpath={.data.kubeconfig}");
    assert!(joining.contains(&format!("{}\n", sh("cp1", "base64 -w0 /etc/kubernetes/pki/ca.crt"))), "{joining}");
    eventually("the Secret has a token that works", 60, || {
        let token = format!("--kubeconfig /dev/null --insecure-skip-tls-verify --token '{}'", secrets_token());
        on("cp1", &format!("kubectl {token} --server https://{}:6443 get --raw /api", address("cp1"))).code == Some(0)
    });
    sh("w1", &as_the_pod());
}

pub fn rotate(cluster: &Lab) {
    steal_credentials();
    let earlier_backups = backups(cluster).len();
    let manifests = sh("cp1", "cksum /etc/kubernetes/manifests/*");
    without_outage(|| {
        let waiting = run(&mut cluster.apply(RUNBOOK, &[])).exits(4);
        let waiting = waiting.says(&["kubectl -n clients rollout restart deployment/client", "default/robot"]);
        assert!(!waiting.all().contains("daemonset/kube-proxy") && !waiting.all().contains("PRIVATE KEY"));
        assert_old_credentials_work();
        cluster.runbook(&["resume", "--yes"]).exits(0)
    });
    assert_old_credentials_are_refused();
    assert_eq!(sh("cp1", "cksum /etc/kubernetes/manifests/*"), manifests);
    assert_eq!(backups(cluster).len(), earlier_backups + 1);
    // The API server's client certificate reaches the kubelet.
    kubectl("cp1", "get --raw /api/v1/nodes/w1/proxy/healthz");
}

pub fn add_a_worker(cluster: &Lab) {
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    kubectl("cp1", "get --raw /api/v1/nodes/cp4/proxy/healthz");
    run(&mut cluster.apply("remove-node", &["node=cp4"])).exits(0);
}

/// The new node has the encryption keys, and knows the retired CAs.
pub fn replace_a_control_plane(cluster: &Lab) {
    run(&mut cluster.replace("apply", "cp3", "cp4")).exits(0);
    assert_serves(&["cp1", "cp2", "cp4"], &["w1"]);
    assert_eq!(kubectl("cp4", "get secret early -o jsonpath={.data.kept}"), "cHJlY2lvdXM=");
    sh("cp4", "test -s /etc/kubernetes/pki/retired-ca.crt");
}

/// The worker is down all through the rotation, and comes back as the run says.
#[test]
#[ignore = "slow: make soak"]
fn slow_a_node_that_misses_the_rotation_is_listed_and_repaired() {
    let cluster = super::boot("small");
    power("stop", &["w2"]);
    run(&mut cluster.apply(RUNBOOK, &["wait=false"])).exits(0).says(&["have only the old CA: w2"]);
    power("start", &["w2"]);
    sh("w2", &format!("echo '{}' > /etc/kubernetes/pki/ca.crt", sh("cp1", "cat /etc/kubernetes/pki/ca.crt")));
    run(&mut cluster.apply("repair-node", &["node=w2"])).exits(0);
    kubectl("cp1", "get --raw /api/v1/nodes/w2/proxy/healthz");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_only_what_its_next_run_keeps_is_changed() {
    let cluster = Lab::up("kubespray");
    let refused = |runbook, params: &[&str], words| run(&mut cluster.apply(runbook, params)).exits(3).says(&[words]);
    let patch = super::reconfigure::patch(&cluster, "apiServer: {extraArgs: {v: 3}}");
    refused("reconfigure", &[&patch], "kube_kubeadm_apiserver_extra_args");
    refused("reconfigure", &["add_san=api.example"], "supplementary_addresses_in_ssl_keys");
    refused("rotate-encryption-key", &[], "kube_encrypt_secret_data");
    refused("change-address", &["node=cp2"], "access_ip");
    refused(RUNBOOK, &[], "keep_etcd_ca=true");

    let inventory = std::fs::read_to_string(cluster.inventory()).unwrap();
    std::fs::write(cluster.inventory(), inventory + "supplementary_addresses_in_ssl_keys=['api.example']\n").unwrap();
    run(&mut cluster.apply("reconfigure", &["add_san=api.example"])).exits(0);
    kubectl("cp2", "--tls-server-name api.example get --raw /readyz");

    sh("cp1", "cp /etc/kubernetes/admin.conf /opt/old.conf");
    run(&mut cluster.apply(RUNBOOK, &["keep_etcd_ca=true", "wait=false"])).exits(0).says(&["etcd's CA is not rotated"]);
    let old = "kubectl --kubeconfig /opt/old.conf --insecure-skip-tls-verify get --raw /api";
    on("cp1", old).exits(1).says(&["You must be logged in"]);
    cluster.assert_healthy();
}
