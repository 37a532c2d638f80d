//! reconfigure, and repoint-endpoint with a name that the certificates lack.

use super::{control_planes, process_of, without_outage};
use crate::harness::{Lab, address, kubectl, on, sh};
use crate::support::run;

pub const AUDIT: &str = "apiServer:
  extraArgs:
    audit-policy-file: /etc/kubernetes/audit/policy.yaml
    audit-log-path: /tmp/audit.log
  extraVolumes:
    - {name: audit, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit, readOnly: true}
scheduler:
  extraArgs: [{name: profiling, value: false}]
etcd:
  local:
    extraArgs: {quota-backend-bytes: 4294967296}
";

/// Saves the patch, and gives the parameter that names it.
pub fn patch(cluster: &Lab, text: &str) -> String {
    std::fs::write(cluster.home("patch.yaml"), text).unwrap();
    format!("patch={}", cluster.home("patch.yaml"))
}

pub fn write_the_policy(host: &str) {
    let policy =
        "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, resources: [{resources: [nodes]}]}]}";
    sh(
        host,
        &format!("mkdir -p /etc/kubernetes/audit; printf -- '---\\n{policy}\\n' > /etc/kubernetes/audit/policy.yaml"),
    );
}

pub fn assert_audits(hosts: &[String]) {
    for host in hosts {
        sh(host, "test -s /proc/$(pgrep '^kube-apiserver')/root/tmp/audit.log");
        assert!(process_of(host, "kube-scheduler").contains("--profiling=false"));
        assert!(process_of(host, "etcd").contains("--quota-backend-bytes=4294967296"));
        // An upgrade would write what is there.
        let diff = sh(host, "kubeadm upgrade diff $(kubeadm version -o short)");
        assert!(!diff.lines().any(|line| line.starts_with("- ") && line.contains("audit")), "{diff}");
    }
}

pub fn change_flags_and_names(cluster: &Lab) {
    let hosts = control_planes();
    let last = hosts.last().unwrap();
    let apply =
        |text: &str, more: &[&str]| run(&mut cluster.apply("reconfigure", &[&[&*patch(cluster, text)], more].concat()));
    apply(AUDIT, &[]).exits(3).says(&["would need /etc/kubernetes/audit/policy.yaml"]);
    write_the_policy(last);

    let edit = |from: &str, to: &str| {
        sh(last, &format!("sed -i 's/{from}/{to}/' /etc/kubernetes/manifests/kube-scheduler.yaml"))
    };
    edit("failureThreshold: 8", "failureThreshold: 9");
    apply(AUDIT, &[]).exits(3).says(&["failureThreshold: 9; kubeadm would drop that"]);
    edit("failureThreshold: 9", "failureThreshold: 8");

    let plan = ["plan", "reconfigure", "-i", &cluster.inventory(), "-e", &patch(cluster, AUDIT)].map(str::to_owned);
    let plan = run(&mut cluster.command_of(&crate::support::under_test(), &plan.each_ref().map(String::as_str)));
    plan.exits(0).says(&["+    - --audit-log-path=/tmp/audit.log"]);
    let managers = || hosts.iter().map(|host| sh(host, "cksum /etc/kubernetes/manifests/kube-c*")).collect::<Vec<_>>();
    let before = managers();
    without_outage(|| apply(AUDIT, &["add_san=API.example"]).exits(0));
    assert_audits(&hosts);
    assert_eq!(managers(), before);
    hosts.iter().for_each(|host| drop(kubectl(host, "--tls-server-name api.example get --raw /readyz")));

    let server = process_of("cp1", "kube-apiserver");
    apply(AUDIT, &["add_san=api.example"]).exits(0);
    assert_eq!(process_of("cp1", "kube-apiserver"), server);
}

pub fn roll_back_a_misspelt_flag(cluster: &Lab) {
    let hosts = control_planes();
    let files = || hosts.iter().map(|host| sh(host, "cksum /etc/kubernetes/manifests/*")).collect::<Vec<_>>();
    let servers = || hosts.iter().map(|host| process_of(host, "kube-apiserver")).collect::<Vec<_>>();
    let configuration = || kubectl("cp1", "-n kube-system get cm kubeadm-config -o jsonpath={.data}");
    let (before, old_servers) = ((files(), configuration()), servers());
    let misspelt = patch(cluster, "apiServer: {extraArgs: {audit-log-maxag: 3}}");
    let failed = without_outage(|| run(&mut cluster.apply("reconfigure", &[&misspelt])));
    failed.exits(1).says(&["keeps exiting", "unknown flag: --audit-log-maxag"]);
    assert_eq!((files(), configuration()), before);
    assert_eq!(servers().iter().zip(&old_servers).filter(|(now, then)| now != then).count(), 1);
    hosts.iter().for_each(|host| drop(kubectl(host, "get --raw /readyz")));
}

/// Gives the balancer, or else the only control-plane node, one more address, and gives the parameter that names it.
pub fn add_an_endpoint() -> String {
    let holder = if control_planes().len() > 1 { "lb1" } else { "cp1" };
    on(holder, &format!("ip address add {}/24 dev eth0", address("lb2")));
    format!("endpoint={}:6443", address("lb2"))
}

pub fn assert_repointed() {
    let endpoint = format!("{}:6443", address("lb2"));
    assert!(kubectl("cp1", "-n kube-system get cm kubeadm-config -o yaml").contains(&format!("Endpoint: {endpoint}")));
    sh("w1", &format!("ss -Htnp state established dst {endpoint} | grep -q kubelet"));
    control_planes()
        .iter()
        .for_each(|host| drop(kubectl(host, &format!("--tls-server-name {} get ns", address("lb2")))));
}

pub fn move_from_a_node_to_a_balancer(cluster: &Lab) {
    run(&mut cluster.apply("repoint-endpoint", &[&format!("endpoint={}:6443", address("cp1"))])).exits(0);
    let endpoint = add_an_endpoint();
    without_outage(|| run(&mut cluster.apply("repoint-endpoint", &[&endpoint])).exits(0));
    assert_repointed();
}
