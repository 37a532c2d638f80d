//! Failures of etcd's members, and of the network between them.

use super::{failures, stage, stage_each};
use crate::backup::assert_holds;
use crate::changes::address::{assert_moved, renumber};
use crate::diagnose::{conditions, finding};
use crate::harness::{Lab, address, etcdctl, halt, kubectl, lab, power, sh, try_kubectl};
use crate::judge::assert_voters;
use crate::repair::{DAMAGE_THE_DATABASE, DAMAGE_THE_LOG, repair_a_member, repair_after_a_power_cycle};
use crate::support::{eventually, run};

const MEMBERS: [&str; 3] = ["cp1", "cp2", "cp3"];

fn peer_port_rejected(cluster: &Lab) {
    let reject = "nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; }
        add rule ip cut in tcp dport 2380 reject with tcp reset'";
    sh("cp2", reject);
    sh("cp3", reject);
    cluster.await_report(|report| conditions(report).contains(&"election"));
    let report = cluster.expect("port_closed", &format!("from cp1 to cp2 ({}:2380)", address("cp2")));
    assert!(!report["findings"][0]["evidence"].as_str().unwrap().contains("to cp1"), "{report:#}");
    for host in ["cp2", "cp3"] {
        sh(host, "nft delete table ip cut");
    }
}

fn database_overwritten(cluster: &Lab) {
    repair_after_a_power_cycle(cluster, "cp3", DAMAGE_THE_DATABASE, "has no usable data");
}

fn log_damaged(cluster: &Lab) {
    repair_after_a_power_cycle(cluster, "cp2", DAMAGE_THE_LOG, "etcd exits with");
}

fn data_deleted(cluster: &Lab) {
    let damage = || {
        stage("cp3", "systemctl stop kubelet; crash etcd; rm -r /var/lib/etcd/member; restart_kubelet");
        cluster.expect("member_down", "has no usable data");
    };
    repair_a_member(cluster, &MEMBERS, "cp3", damage, "has no usable data");
}

/// etcd 3.5.0 to 3.5.2 could store an index ahead of the data, and so skip entries after a crash.
fn entries_skipped(cluster: &Lab) {
    halt("cp1");
    eventually("a write without cp1", 60, || try_kubectl("cp2", "create configmap skipped").code == Some(0));
    // The index is 8 bytes after its key's 16. This adds 256 to it.
    stage(
        "cp1",
        r#"db=/var/lib/etcd/member/snap/db
        for key in $(grep -abo consistent_index $db | cut -d: -f1); do
          byte=$(od -An -tu1 -j $((key + 22)) -N1 $db)
          printf "\\$(printf %o $((byte + 1)))" | dd of=$db bs=1 seek=$((key + 22)) conv=notrunc
        done
        restart_kubelet"#,
    );
    let report = cluster.expect("data_differs", "only on cp1");
    let symptoms = ["lease_stale", "node_not_ready"].map(serde_json::Value::from);
    for symptom in report["findings"].as_array().unwrap().iter().filter(|it| symptoms.contains(&it["condition"])) {
        assert!(symptom["advice"].as_str().unwrap().contains("different data\" first"), "{report:#}");
    }
    assert!(etcdctl("cp1", "get /registry/configmaps/default/skipped")["kvs"].is_null());
    cluster.assert_refuses_a_replacement("different data");
    run(&mut cluster.apply("repair-member", &["host=cp2"])).exits(3).says(&["different data"]);
    run(&mut cluster.apply("etcd-backup", &[])).exits(0).says(&["different data"]);
    assert_holds(cluster, "/registry/configmaps/default/skipped");
    cluster.obey(&report["findings"][0], &[]).exits(0).says(&["what is only on cp1 is dropped"]);
    kubectl("cp1", "get configmap skipped");
}

fn peer_certificate_of_another_host(cluster: &Lab) {
    for name in ["peer.crt", "peer.key"] {
        let copied = stage("cp1", &format!("cat $pki/etcd/{name}"));
        stage("cp3", &format!("save $pki/etcd/{name}; echo '{copied}' > $pki/etcd/{name}"));
    }
    stage("cp3", "crash etcd; restart_kubelet");
    cluster.await_report(|report| conditions(report).contains(&"member_down"));
    let report = cluster.expect("certificate_wrong", "peer.crt is not valid for this host's");
    assert!(report["findings"][0]["advice"].as_str().unwrap().contains("kubeadm init phase certs etcd-peer"));
    stage(
        "cp3",
        "kubectl -n kube-system get cm kubeadm-config -o jsonpath='{.data.ClusterConfiguration}' > /root/cluster.yaml
        mv $pki/etcd/peer.* /root/; kubeadm init phase certs etcd-peer --config /root/cluster.yaml
        crash etcd; reload_api_server",
    );
}

fn disk_full(cluster: &Lab) {
    halt("cp3");
    stage(
        "cp3",
        "cd /var/lib; mv etcd/member /root/; mount -t tmpfs -o size=700M,mode=700 none etcd; mv /root/member etcd/
        rm -f etcd/member/wal/*.tmp; cat /dev/zero > etcd/filler || restart_kubelet",
    );
    stage(
        "cp1",
        "head -c 900K /dev/urandom > /root/big; for n in 1 2 3 4 5; do kubectl create cm big$n --from-file=/root/big; done",
    );
    cluster.await_report(|report| conditions(report).contains(&"member_down"));
    let report = cluster.expect("disk_full", "/var/lib/etcd");
    assert!(!report.to_string().contains("repair-member"), "{report:#}");
    stage("cp3", "rm /var/lib/etcd/filler; reload_api_server");
}

fn address_changed(cluster: &Lab) {
    renumber(cluster, "cp3", "cp8");
    let report = cluster.expect("address_changed", &format!("{} is no longer on the host", address("cp3")));
    assert!(!["intact", "repoint-endpoint"].iter().any(|words| report.to_string().contains(words)), "{report:#}");
    cluster.obey(&report["findings"][0], &[]).exits(0).says(&["Done: change-address"]);
    cluster.assert_healthy();
    assert_moved("cp1", "cp3", "cp8");
}

fn member_never_started(cluster: &Lab) {
    let dead = format!("{:x}", etcdctl("cp3", "endpoint status")[0]["Status"]["header"]["member_id"].as_u64().unwrap());
    let add = || lab(&["etcd", "cp1", "member", "add", "m9", &format!("--peer-urls=https://{}:2380", address("cp9"))]);
    eventually("the member is added", 30, || add().code == Some(0));
    kubectl("cp1", "create configmap before-the-loss");
    power("stop", &["cp3"]);
    let report = cluster.expect("quorum_lost", "Bringing cp3 back loses nothing");
    assert!(report["findings"][0]["evidence"].as_str().unwrap().contains("has never started"), "{report:#}");
    run(cluster.apply("restore-etcd-quorum", &["fenced=10.0.0.1"]).arg("--dry-run")).exits(3).says(&[&dead]);
    cluster.obey(&report["findings"][0], &["--dry-run"]).exits(0);
    run(&mut cluster.apply("restore-etcd-quorum", &[&format!("fenced={dead},{}", address("cp9"))])).exits(0);
    try_kubectl("cp2", "get configmap before-the-loss").exits(0);
    assert_voters(&["cp1", "cp2"]);
    let report = cluster.expect("host_out_of_reach", "cp3");
    assert!(finding(&report, "too_few_voters")["hosts"][0] == "cp3" && report.to_string().contains("remove-node"));
    run(&mut cluster.apply("remove-node", &["node=cp3"])).exits(0);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_each_is_named_and_fixed() {
    stage_each(failures![
        log_damaged,
        database_overwritten,
        data_deleted,
        entries_skipped,
        peer_certificate_of_another_host,
        peer_port_rejected,
        disk_full,
        member_never_started,
    ]);
    stage_each(failures![address_changed]);
}
