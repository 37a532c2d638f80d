//! repair-member and repair-node, as `diagnose` offers them.

use crate::harness::{Lab, etcdctl, kubectl, power, sh};
use crate::judge::{assert_nodes_work, assert_voters};
use crate::support::run;

const STACKED: [&str; 3] = ["cp1", "cp2", "cp3"];
/// Inside an early record. Over a record's length, etcd could take the bytes for a torn end, and cut the log there.
pub const DAMAGE_THE_LOG: &str = "log=$(ls /var/lib/etcd/member/wal/*.wal | tail -n 1)
    at=$(grep -abo /registry/leases/ $log | sed -n '10s/:.*//p')
    dd if=/dev/urandom of=$log bs=1 seek=${at:?} count=64 conv=notrunc";
pub const DAMAGE_THE_DATABASE: &str =
    "dd if=/dev/urandom of=/var/lib/etcd/member/snap/db bs=4096 count=64 conv=notrunc";

fn member_id(host: &str) -> u64 {
    etcdctl(host, "endpoint status")[0]["Status"]["header"]["member_id"].as_u64().unwrap()
}

/// The process IDs of these programs on each host.
fn processes(hosts: &[&str], pattern: &str) -> Vec<String> {
    hosts.iter().map(|host| sh(host, &format!("pgrep '^({pattern})' || :"))).collect()
}

/// `damage` stops the host's member, and `words` are in the diagnosis.
pub fn repair_a_member(cluster: &Lab, members: &[&str], host: &str, damage: impl Fn(), words: &str) {
    let old_id = member_id(host);
    damage();
    let report = cluster.await_cause("member_down", words);
    assert!(!report.to_string().contains("intact"), "{report:#}");
    eprintln!("{}", report["findings"][0]["evidence"]);
    let others: Vec<&str> = members.iter().copied().filter(|member| *member != host).collect();
    let refused = run(&mut cluster.apply("repair-member", &[&format!("host={}", others[0])]));
    refused.exits(3).says(&["etcd would lose its quorum"]);

    let proxy = || processes(&[host], "kube-proxy");
    // After a power cycle, the host's kubelet has had no API from which to learn of its pods.
    let ran_pods = proxy() != [""];
    let untouched = || (processes(&others, "etcd|kubelet"), ran_pods.then(proxy));
    let before = untouched();
    cluster.obey(&report["findings"][0], &[]).exits(0);
    cluster.assert_healthy();
    assert_eq!(untouched(), before);
    assert_ne!(member_id(host), old_id);
    assert_voters(members);
}

/// cp1 is the API endpoint, so every kubelet is cut off meanwhile.
pub fn repair_the_endpoints_member(cluster: &Lab) {
    let node = || kubectl("cp2", "get node cp1 -o jsonpath={.metadata.uid}");
    let before = node();
    let damage = || drop(sh("cp1", &format!("pkill -STOP -x etcd; {DAMAGE_THE_LOG}; pkill -9 -x etcd")));
    repair_a_member(cluster, &STACKED, "cp1", damage, "etcd exits with");
    sh("cp1", "test -s /var/lib/etcd/member.before-*/snap/db");
    assert_eq!(node(), before);
    assert_nodes_work(&STACKED, &["w1"]);
}

pub fn repair_a_service(cluster: &Lab) {
    let api_server = || processes(&["cp2"], "kube-apiserver|kubelet");
    let before = api_server();
    let damage = || drop(sh("cp2", &format!("systemctl stop etcd; {DAMAGE_THE_LOG}; systemctl start --no-block etcd")));
    repair_a_member(cluster, &STACKED, "cp2", damage, "etcd exits with");
    assert_eq!(api_server(), before);
}

pub fn repair_an_etcd_host(cluster: &Lab) {
    let damage = || drop(sh("e2", &format!("pkill -STOP -x etcd; {DAMAGE_THE_DATABASE}; pkill -9 -x etcd")));
    repair_a_member(cluster, &["e1", "e2", "e3"], "e2", damage, "has no usable data");
}

pub fn repair_after_a_power_cycle(cluster: &Lab, host: &str, damage: &str, words: &str) {
    let damage = || {
        sh(host, &format!("systemctl stop kubelet; pkill -STOP -x etcd; {damage}"));
        power("stop", &[host]);
        power("start", &[host]);
    };
    repair_a_member(cluster, &STACKED, host, damage, words);
}

/// Follows the first finding, and requires that only that kubelet restarts.
pub fn repair_a_kubelet(cluster: &Lab, host: &str, condition: &str, words: &str) {
    let report = cluster.await_cause(condition, words);
    let command = report["findings"][0]["command"].as_str().unwrap();
    assert!(command.contains("repair-node") && command.ends_with(&format!("'node={host}'")), "{report:#}");
    let others: Vec<&str> = STACKED.into_iter().filter(|other| *other != host).collect();
    let untouched = || [processes(&STACKED, "etcd|kube-"), processes(&others, "kubelet")].concat();
    let before = untouched();
    cluster.obey(&report["findings"][0], &[]).exits(0);
    cluster.assert_healthy();
    assert_eq!(untouched(), before);
    let as_kubelet = "kubectl --kubeconfig /etc/kubernetes/kubelet.conf auth whoami";
    assert!(sh(host, as_kubelet).contains(&format!("system:node:{host}")));
}

pub fn repair_a_kubelet_without_a_certificate(cluster: &Lab) {
    sh("cp3", "rm /var/lib/kubelet/pki/kubelet-client-*; systemctl restart kubelet");
    repair_a_kubelet(cluster, "cp3", "kubelet_certificate", "kubelet-client-current.pem is missing");
}
