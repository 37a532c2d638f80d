//! What differs between versions of etcd, learners that take long, and budgets that wait for a cordon.

use std::path::Path;

use ring::digest::{SHA256, digest};

use crate::backup::backups;
use crate::harness::{Lab, create, kubectl, lab, on, power, sh, start_workload, try_kubectl, wrap_kubeadm};
use crate::judge::assert_serves;
use crate::reboot::with_firmware;
use crate::restore::RESTORE;
use crate::support::{eventually, run};
use crate::upgrade::CONTROL_PLANES;
use crate::workload::during;

const DISCARD: &str = "discard_live_data=true";

/// Makes an image that has only /opt/etcdutl.
const IMPORT_IMAGE: &str = r#"mkdir -p /srv/image/usr/local/bin; cd /srv/image; cp /opt/etcdutl usr/local/bin/
tar -cf layer.tar usr
printf '{"architecture": "%s", "os": "linux", "config": {"Env": ["PATH=/usr/local/bin"]},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
  "$(dpkg --print-architecture)" "$(sha256sum < layer.tar | cut -c1-64)" > config.json
echo '[{"Config": "config.json", "RepoTags": ["other.test/etcd:v3.6.4"], "Layers": ["layer.tar"]}]' > manifest.json
tar -c layer.tar config.json manifest.json | ctr -n k8s.io images import -"#;

/// Cuts the joining member off from its peers for longer than kubeadm's own 2 minutes.
const DELAY_LEARNER: &str = r#"if [ "$1 $2" = "join --config" ]; then
  nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; }; add rule ip cut in tcp dport 2380 drop'
  nft 'add chain ip cut out { type filter hook output priority 0; }; add rule ip cut out tcp dport 2380 drop'
  systemd-run -q sh -c 'sleep 150; nft delete table ip cut'
fi"#;

fn assert_a_later_snapshot_is_refused(cluster: &Lab, backup: &Path) {
    let whole = std::fs::read(backup.join("snapshot.db")).unwrap();
    let version = regex::bytes::Regex::new(r"clusterVersion3\.6\.0").unwrap();
    let body = version.replace_all(&whole[..whole.len() - 32], &b"clusterVersion3.7.0"[..]).into_owned();
    let path = cluster.home("later.db");
    std::fs::write(&path, [&body[..], digest(&SHA256, &body).as_ref()].concat()).unwrap();
    run(&mut cluster.apply(RESTORE, &[&format!("snapshot={path}"), DISCARD]))
        .exits(3)
        .says(&["is from etcd 3.7", "has etcd 3.6"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_image_without_etcdutl_is_reported_and_each_other_etcdutl_restores() {
    let cluster = Lab::up("bare");
    let inventory = cluster.inventory();
    let etcdutl = format!("{}/etcdutl", lab(&["download", "etcd", "3.6.4"]).exits(0).stdout.trim());
    let lack = "etcd could not be restored on cp1, cp2, cp3: there is no etcdutl 3.6";
    let finding = cluster.await_findings(["-i", &inventory], &["no_restore_tool"]);
    assert!(finding["evidence"].as_str().unwrap().contains(lack), "{finding}");
    cluster.runbook(&["plan", "etcd-backup", "-i", &inventory]).exits(0).says(&[lack]);
    let ending = run(&mut cluster.apply("etcd-backup", &[])).exits(0).all();
    assert!(ending.rsplit_once("Manual follow-up").unwrap().1.contains(lack), "{ending}");

    let backup = backups(&cluster).remove(0);
    let snapshot = format!("snapshot={}", backup.display());
    let restore = |more: &[&str]| run(&mut cluster.apply(RESTORE, &[&[snapshot.as_str(), DISCARD][..], more].concat()));
    restore(&[]).exits(3).says(&["has no etcdutl 3.6", "-e etcdutl=./etcdutl", "etcd-v3.6.4-linux-"]);
    restore(&[&format!("etcdutl={inventory}")]).exits(3).says(&["is not a Linux program"]);
    assert_a_later_snapshot_is_refused(&cluster, &backup);
    for host in CONTROL_PLANES {
        assert_eq!(sh(host, "ctr -n k8s.io containers ls -q | grep runbook || :"), "", "on {host}");
    }

    kubectl("cp1", "create configmap too-late");
    restore(&[&format!("etcdutl={etcdutl}")]).exits(0).says(&[&format!("using an upload of {etcdutl}")]);
    try_kubectl("cp1", "get configmap too-late").exits(1).says(&["NotFound"]);
    assert_serves(&CONTROL_PLANES, &["w1"]);

    for host in CONTROL_PLANES {
        assert_eq!(sh(host, "find /var/lib/etcd -name etcdutl"), "", "on {host}");
        std::fs::copy(&etcdutl, cluster.dir.join(format!("hosts/{host}/rootfs/opt/etcdutl"))).unwrap();
        sh(host, IMPORT_IMAGE);
    }
    cluster.await_findings(["-i", &inventory], &[]);
    restore(&[]).exits(0).says(&["using the etcdutl in the image other.test/etcd:v3.6.4"]);
    assert_serves(&CONTROL_PLANES, &["w1"]);

    // After its reboot the survivor is silent, so its own image replays the files that the host's etcdutl restores.
    kubectl("cp2", "create configmap kept");
    sh("cp2", "cp /opt/etcdutl /usr/local/bin/; sync");
    power("stop", &["cp1", "cp3"]);
    power("stop", &["cp2"]);
    power("start", &["cp2"]);
    eventually("etcd runs again", 60, || on("cp2", "pgrep -x etcd").code == Some(0));
    run(&mut cluster.apply(RESTORE, &["fenced=cp1,cp3"]))
        .exits(0)
        .says(&["its member's files", "using the etcdutl in /usr/local/bin"]);
    kubectl("cp2", "get configmap kept");
    assert_serves(&["cp2"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_budget_that_its_operator_lifts_after_the_cordon_lets_a_node_reboot() {
    let cluster = Lab::up("small");
    start_workload("cp1", "Deployment", "held", "w1");
    create(
        "cp1",
        "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: hold},
          spec: {minAvailable: 1, selector: {matchLabels: {app: held}}}}",
    );
    kubectl("cp1", "wait pdb hold --for=jsonpath={.status.currentHealthy}=1");
    let check = || cluster.apply_steps("  - kube.drainable: {node: w1, within_budgets: true}\n");
    check().exits(3).says(&["the disruption budget default/hold allows no eviction"]);

    // The garbage collector leaves an object alone if it does not know its owner's kind.
    let owner = r#"{"apiVersion":"lab.test/v1","kind":"Database","name":"held","uid":"1"}"#;
    kubectl("cp1", &format!(r#"patch pdb hold --type merge -p {{"metadata":{{"ownerReferences":[{owner}]}}}}"#));
    let warning = "the drain waits for its operator to release the pod";
    check().exits(0).says(&[warning]);

    let cordoned = || try_kubectl("cp1", "get nodes -o name --field-selector spec.unschedulable=true").stdout;
    let operator = || {
        if cordoned().contains("w1") {
            try_kubectl("cp1", "delete pdb hold --ignore-not-found");
        }
    };
    let reboot = || run(&mut cluster.apply("rolling-reboot", &["only=w1"]));
    during(operator, || with_firmware(&["w1"], reboot)).exits(0).says(&[warning, "w1 is back after"]);
    assert_eq!((cordoned().trim(), kubectl("cp1", "get pdb -o name").as_str()), ("", ""));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_learner_may_take_longer_than_two_minutes() {
    let cluster = Lab::up("default");
    wrap_kubeadm("cp4", &format!("{DELAY_LEARNER}\nexec /opt/kubeadm \"$@\""));
    run(&mut cluster.apply("add-control-plane", &["new=cp4"])).exits(0).says(&["kubeadm waits for it again"]);
    assert_serves(&["cp1", "cp2", "cp3", "cp4"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_learner_that_cannot_start_is_not_waited_for() {
    let cluster = Lab::up("default");
    let spoil = r#"[ "$1 $2" != "join --config" ] || { mkdir -p /var/lib/etcd; mount -t tmpfs -o size=1M none /var/lib/etcd; }"#;
    wrap_kubeadm("cp4", &format!("{spoil}\nexec /opt/kubeadm \"$@\""));
    let failed = run(&mut cluster.apply("add-control-plane", &["new=cp4"]));
    failed.exits(1).says(&["the new etcd member is not running"]);
    assert_serves(&CONTROL_PLANES, &["w1"]);
}
