//! The states that `status` tells apart, each really brought about, and the runbooks that it names for them.

use crate::harness::{Lab, etcdctl, halt, kubectl, lab, make_leader, sh};
use crate::judge::assert_serves;
use crate::restore::RESTORE;
use crate::support::{eventually, run};

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];

fn await_state(cluster: &Lab, state: &str) {
    eventually(state, 120, || cluster.status().json()["state"] == state);
}

const CLOSE_PEER_PORT: &str = "nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; }
    add rule ip cut in tcp dport 2380 drop'";

#[test]
#[ignore = "slow: make soak"]
fn slow_a_full_etcd_is_told_and_defragmented_with_the_leader_last() {
    let cluster = Lab::up("default");
    for host in CONTROL_PLANES {
        halt(host);
        sh(
            host,
            r"sed -i '/- etcd$/a\    - --quota-backend-bytes=16000000' /etc/kubernetes/manifests/etcd.yaml; systemctl start kubelet",
        );
    }
    eventually("all is well", 180, || cluster.status().code == Some(0));
    make_leader("cp1", &CONTROL_PLANES);
    let value = "x".repeat(120_000);
    let is_refused = |_| lab(&["etcd", "cp1", "put", "ballast", &value]).stderr.contains("space exceeded");
    assert!((0..400).any(is_refused), "etcd has taken three times its quota");
    await_state(&cluster, "no_space");

    let done = run(&mut cluster.apply("etcd-defrag", &[])).exits(0).all();
    let order = ["changed followers on cp2", "changed followers on cp3", "changed leader on cp1", "changed disarm"];
    assert!(order.map(|line| done.find(line).expect(line)).is_sorted(), "{done}");
    for host in CONTROL_PLANES {
        assert!(etcdctl(host, "endpoint status")[0]["Status"]["dbSize"].as_u64().unwrap() < 8_000_000);
    }
    assert_eq!(etcdctl("cp2", "alarm list")["alarms"], serde_json::Value::Null);
    kubectl("cp3", "create configmap afterwards");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_what_only_looks_like_a_loss_is_never_restored() {
    let cluster = Lab::up("default");
    let on_all = |script: &str| CONTROL_PLANES.map(|host| sh(host, script));
    let refused = |params: &[&str], words: &str| run(&mut cluster.apply(RESTORE, params)).exits(3).says(&[words]);

    on_all(CLOSE_PEER_PORT);
    await_state(&cluster, "election");
    refused(&[], "no leader yet");
    for host in ["cp1", "cp3"] {
        sh(host, "systemctl stop ssh");
    }
    cluster.assert_state("cannot_see", 1);
    refused(&["fenced=cp1,cp3"], "cp2 still reaches");
    on_all("nft delete table ip cut; systemctl start ssh");
    await_state(&cluster, "quorum_held");

    on_all(
        "cd /etc/kubernetes/pki/etcd; cp healthcheck-client.crt /root/; openssl x509 -in /root/healthcheck-client.crt \
         -CA ca.crt -CAkey ca.key -not_before 20200101000000Z -not_after 20210101000000Z -out healthcheck-client.crt",
    );
    cluster.assert_state("certificates_expired", 1);
    refused(&[], "etcd on cp1");
    on_all("cp /root/healthcheck-client.crt /etc/kubernetes/pki/etcd/");

    halt("cp1");
    // Otherwise a new leader may reach the empty member, and fill it again.
    sh("cp1", CLOSE_PEER_PORT);
    sh("cp1", "rm -r /var/lib/etcd/member; systemctl start kubelet");
    await_state(&cluster, "split_brain");
    refused(&[], "etcd has quorum, so a restore");
    run(&mut cluster.apply("quarantine-member", &["host=cp1"])).exits(0);
    sh("cp1", "nft delete table ip cut");
    run(&mut cluster.apply("replace-master", &["old=cp1", "new=cp1"])).exits(0);
    assert_serves(&CONTROL_PLANES, &["w1"]);
}
