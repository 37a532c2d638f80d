//! replace-master.

use std::time::Instant;

use crate::harness::{Lab, address, create, kubectl, lab, make_leader, on, sh, start_workload};
use crate::judge::{Before, Writer, state_of};
use crate::support::{RUNBOOK, files, run};

const ALL: [&str; 5] = ["cp1", "cp2", "cp3", "cp4", "w1"];

#[test]
#[ignore = "needs root and the lab: make test"]
fn a_dead_first_node_is_replaced() {
    let cluster = Lab::up("default");
    let before = Before::note("cp2", "cp1");
    make_leader("cp1", &ALL[..3]);
    let writer = Writer::start("cp3");
    lab(&["stop", "cp1"]).exits(0);

    let started = Instant::now();
    let applied = run(cluster.replace("apply", "cp1", "cp4").arg("-vvv")).exits(0).says(&[
        "Manual follow-up",
        "The credentials on cp1 stay valid",
        "Wipe its disk",
        "runbook apply repoint-endpoint",
    ]);
    eprintln!("the dead node was replaced in {:.1} s", started.elapsed().as_secs_f32());
    writer.assert_nothing_lost("cp4");
    before.assert_replaced(["cp2", "cp3", "cp4"]);

    let hosts = |pattern| cluster.runbook(&["inventory", "-i", &cluster.inventory(), "--hosts", pattern]).stdout;
    assert_eq!((hosts("kube_control_plane"), hosts("etcd")), ("cp2\ncp3\ncp4\n".into(), "cp2\ncp3\ncp4\n".into()));
    assert!(std::fs::read_to_string(cluster.inventory()).unwrap().starts_with("# The lab cluster.\n"));

    let stored = files(&cluster.state_dir());
    let (snapshot, _) = stored.iter().find(|(path, _)| path.ends_with(".db")).unwrap();
    let on_node = sh(
        "cp2",
        "cd /var/lib/runbook/backups/*; /opt/judge/etcdutl snapshot restore *.db --data-dir /tmp/trial >&2; sha256sum *.db",
    );
    assert!(lab(&["run", "sha256sum", snapshot]).stdout.starts_with(&on_node[..64]));

    let key = sh("cp2", "sed -n 2p /etc/kubernetes/pki/ca.key");
    let token = regex::Regex::new(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b").unwrap();
    let audit =
        cluster.runbook(&["audit", "show"]).exits(0).says(&["remove_member on cp1: changed", "+controlPlaneEndpoint"]);
    for text in stored
        .iter()
        .filter(|(path, _)| path != snapshot)
        .map(|(_, text)| text.clone())
        .chain([applied.all(), audit.all()])
    {
        assert!(!text.contains(&key) && !token.is_match(&text), "a secret shows in:\n{text}");
    }

    let settled = state_of("cp2", &ALL[1..], &cluster.inventory());
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["Nothing to do"]);
    cluster
        .runbook(&[
            "rollback",
            cluster.runbook(&["runs", "--output", "json"]).json()[0]["id"].as_str().unwrap(),
            "--yes",
        ])
        .exits(0)
        .says(&["nothing to undo"]);
    assert_eq!(state_of("cp2", &ALL[1..], &cluster.inventory()), settled);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_live_leader_is_replaced_after_a_blocked_drain_was_rolled_back() {
    let cluster = Lab::up("default");
    start_workload("cp2", "Deployment", "web", "cp1");
    create(
        "cp2",
        "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep-web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}",
    );
    let before = Before::note("cp2", "cp1");
    let untouched = state_of("cp2", &ALL, &cluster.inventory());

    run(&mut cluster.replace("plan", "cp1", "cp4")).exits(0).says(&[
        &format!("-controlPlaneEndpoint: {}:6443", address("cp1")),
        &format!("+    server: https://{}:6443", address("cp2")),
        "+[retired]",
        "etcd voters: 3 -> 2, quorum 2",
        "etcd voters: 2 -> 3, quorum 2",
        "point of no return",
        "the disruption budget default/keep-web allows no eviction",
    ]);
    assert_eq!(state_of("cp2", &ALL, &cluster.inventory()), untouched);
    assert!(
        ALL.iter().all(|host| on(host, "test -e /var/lib/runbook").code == Some(1)) && !cluster.state_dir().exists()
    );

    run(cluster.replace("apply", "cp1", "cp4").args(["-e", "drain_timeout=2s"]))
        .exits(1)
        .says(&["default/keep-web", "is rolled back"]);
    assert_eq!(state_of("cp2", &ALL, &cluster.inventory()), untouched);

    kubectl("cp2", "delete pdb keep-web");
    make_leader("cp1", &ALL[..3]);
    let writer = Writer::start("cp3");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["changed retire/move_leader", "evicted 1 pod"]);
    writer.assert_nothing_lost("cp4");
    before.assert_replaced(["cp2", "cp3", "cp4"]);
    sh("cp1", "test -s /var/lib/runbook/aside/*/retire_reset-*/var/lib/etcd/member/snap/db");
    crate::removed_host::assert_no_credentials("cp1");
    assert_eq!(sh("cp1", "find /etc/kubernetes /var/lib/etcd -type f; pgrep -l 'etcd|kube-' || :"), "");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_what_is_unsafe_is_refused_and_then_the_first_node_is_rebuilt_in_place() {
    let cluster = Lab::up("default");
    start_workload("cp2", "StatefulSet", "db", "cp1");
    let before = Before::note("cp2", "cp1");
    let untouched = state_of("cp2", &ALL[1..], &cluster.inventory());
    let refused = |old, new, extra: &[&str], causes: &[&str]| {
        run(cluster.replace("apply", old, new).args(extra)).exits(3).says(causes)
    };

    refused("cp1", "cp1", &[], &["cp1 is not blank"]);
    refused("w1", "cp4", &[], &["w1 is not a control-plane node"]);
    refused("cp1", "cp4", &["-e", &format!("endpoint={}", address("w1"))], &["cannot be the endpoint"]);

    sh(
        "cp4",
        "mkdir -p /var/lib/etcd/member; mv /usr/local/bin/kubeadm /root/; systemctl stop containerd; systemd-run -q -u squat busybox httpd -f -p 2380",
    );
    refused("cp1", "cp4", &[], &["/var/lib/etcd/member", "no working kubeadm", "no container runtime", "port 2380"]);
    sh(
        "cp4",
        "rm -r /var/lib/etcd; mv /root/kubeadm /usr/local/bin/; systemctl start containerd; systemctl stop squat",
    );

    sh("cp1", "systemctl stop ssh");
    refused("cp1", "cp4", &["-e", "fenced=cp1"], &["not dead", "still reaches", "renews its Lease"]);

    lab(&["stop", "cp1"]).exits(0);
    refused("cp1", "cp4", &[], &["pod default/db-0", "-e fenced=cp1"]);
    run(cluster.replace("plan", "cp1", "cp4").args(["-e", "fenced=cp1"])).exits(0);
    let typing = |keys: &str| {
        let apply = format!("{RUNBOOK} apply replace-master -i {} -e old=cp1 -e new=cp4", cluster.inventory());
        lab(&["run", "sh", "-c", &format!("printf '{keys}' | script -qec '{apply}' /dev/null")]).exits(3)
    };
    typing("yes\\n").says(&["type its name", "-e fenced=cp1"]);
    typing("cp1\\nno\\n").says(&["point of no return", "not confirmed"]);
    refused("cp3", "cp4", &[], &["etcd on cp1", "is down", "no quorum without cp3"]);

    lab(&["stop", "cp3"]).exits(0);
    refused("cp1", "cp4", &["-e", "fenced=cp1"], &["etcd on cp3", "is down", "no quorum without cp1"]);
    lab(&["start", "cp3"]).exits(0);
    for host in ["cp2", "cp3"] {
        crate::support::eventually("the API is back", 180, || {
            crate::harness::try_kubectl(host, "get --raw /readyz").code == Some(0)
        });
    }
    assert_eq!(state_of("cp2", &ALL[1..], &cluster.inventory()), untouched);
    assert!(!cluster.state_dir().exists());

    // The endpoint is the node's own DNS name, and cluster-info holds a foreign CA.
    for host in ["cp2", "cp3"] {
        sh(host, &format!("echo {} first.lab >> /etc/hosts", address("cp1")));
    }
    let foreign = sh("cp2", "base64 -w0 /etc/kubernetes/pki/front-proxy-ca.crt");
    for (map, edit) in [
        ("-n kube-system cm kubeadm-config", format!("s/{}:6443/first.lab:6443/", address("cp1"))),
        ("-n kube-public cm cluster-info", format!("s|authority-data: .*|authority-data: {foreign}|")),
    ] {
        let kubectl =
            format!("kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://{}:6443", address("cp2"));
        sh("cp2", &format!("{kubectl} get {map} -o yaml | sed '{edit}' | {kubectl} replace -f -"));
    }
    lab(&["rebuild", "cp1"]).exits(0);
    run(&mut cluster.replace("apply", "cp1", "cp1")).exits(0).says(&["first.lab:6443 cannot be kept", &foreign]);
    let settings = kubectl("cp2", "get cm -A -o yaml");
    assert!(!settings.contains("first.lab") && !settings.contains(&foreign));
    before.assert_replaced(["cp2", "cp3", "cp1"]);
    assert_eq!(
        cluster.runbook(&["inventory", "-i", &cluster.inventory(), "--hosts", "etcd"]).stdout,
        "cp2\ncp3\ncp1\n"
    );
    run(&mut cluster.replace("apply", "cp1", "cp1")).exits(0).says(&["Nothing to do"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_behind_a_load_balancer_the_endpoint_stays() {
    let cluster = Lab::up("haproxy");
    let before = Before::note("cp2", "cp1");
    let endpoints = || {
        let settings = kubectl("cp2", "get cm -A -o yaml")
            + &sh("w1", "cat /etc/kubernetes/kubelet.conf")
            + &sh("cp2", "cat /etc/kubernetes/admin.conf");
        settings.matches(&format!("{}:6443", address("lb1"))).count()
    };
    let (count, inventory) = (endpoints(), std::fs::read_to_string(cluster.inventory()).unwrap());
    lab(&["stop", "cp1"]).exits(0);
    run(cluster.replace("apply", "cp1", "cp4").args(["-e", "update_inventory=false"]))
        .exits(0)
        .says(&["Update the load balancer", "+cp4"]);
    before.assert_replaced(["cp2", "cp3", "cp4"]);
    assert_eq!((count, endpoints()), (5, 5));
    assert_eq!(std::fs::read_to_string(cluster.inventory()).unwrap(), inventory);
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["Nothing to do"]);
}
