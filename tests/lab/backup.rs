//! etcd-backup, and restoring from it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use crate::harness::{Lab, etcdctl, halt, kubectl, lab, sh, try_kubectl};
use crate::judge::{assert_serves, data_on, etcd_header};
use crate::restore::RESTORE;
use crate::support::{eventually, run};

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];

pub const ENCRYPT: &str = r#"cat > /etc/ssl/certs/encryption.yaml << END
---
{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [{resources: [secrets],
  providers: [{aescbc: {keys: [{name: a, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}}, {identity: {}}]}]}
END
sed -i '/- kube-apiserver$/a\    - --encryption-provider-config=/etc/ssl/certs/encryption.yaml' /etc/kubernetes/manifests/kube-apiserver.yaml"#;

/// Makes the data directory a mount point. etcd must be stopped.
pub fn move_data_to_a_small_disk(host: &str) {
    sh(
        host,
        "mv /var/lib/etcd/member /root/; mount -t tmpfs -o size=700M,mode=700 none /var/lib/etcd; mv /root/member /var/lib/etcd/",
    );
}

/// The backups, oldest first.
pub fn backups(cluster: &Lab) -> Vec<PathBuf> {
    let mut all: Vec<_> =
        cluster.dir.join("home/etcd-backups").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    all.sort_by_key(|directory| directory.metadata().unwrap().modified().unwrap());
    all
}

/// The latest backup is whole, etcd's own tool accepts its snapshot, and that holds this key.
pub fn assert_holds(cluster: &Lab, key: &str) {
    let backup = backups(cluster).pop().unwrap();
    let check = "cd \"$0\"; sha256sum -c SHA256SUMS; \"$1\" snapshot status snapshot.db; grep -caF \"$2\" snapshot.db";
    let etcdutl = cluster.dir.join("root/opt/judge/etcdutl");
    lab(&["run", "sh", "-ec", check, backup.to_str().unwrap(), etcdutl.to_str().unwrap(), key]).exits(0);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_stopped_members_are_started_and_wiped_ones_come_back_from_a_backup() {
    let cluster = Lab::up("default");
    let original = etcd_header("cp1");
    CONTROL_PLANES.into_iter().for_each(halt);
    CONTROL_PLANES.into_iter().for_each(|host| drop(sh(host, ENCRYPT)));
    move_data_to_a_small_disk("cp1");
    cluster.assert_state("stopped_intact", 1);
    run(&mut cluster.apply(RESTORE, &[])).exits(0).says(&["nothing is restored or lost"]);
    assert_eq!(etcd_header("cp1").cluster, original.cluster);

    kubectl("cp1", "create secret generic precious --from-literal=kept=precious");
    for _ in 0..3 {
        run(&mut cluster.apply("etcd-backup", &["keep=2"])).exits(0);
    }
    let [_, backup] = &backups(&cluster)[..] else { panic!("{:?}", backups(&cluster)) };
    assert_is_whole_and_private(backup);
    kubectl("cp1", "create configmap too-late");
    assert_bad_snapshots_are_refused(&cluster, backup);

    let before = etcd_header("cp1");
    for host in CONTROL_PLANES {
        halt(host);
        sh(host, "rm -r /var/lib/etcd/member; systemctl start kubelet");
    }
    eventually("the first node serves an empty store", 120, || lab(&["etcd", "cp1", "get", "x"]).code == Some(0));
    assert_eq!(etcd_header("cp1").cluster, original.cluster);
    cluster.assert_state("quorum_lost", 1);
    run(&mut cluster.apply(RESTORE, &[])).exits(3).says(&["no reachable host has the cluster's data"]);

    let from_backup = format!("snapshot={}", backup.display());
    run(&mut cluster.apply(RESTORE, &[&from_backup])).exits(0).says(&["will be lost: every write after about 20"]);
    assert_serves(&CONTROL_PLANES, &["w1"]);
    assert!(etcd_header("cp3").revision > before.revision);
    assert_eq!(kubectl("cp3", "get secret precious -o jsonpath={.data.kept}"), "cHJlY2lvdXM=");
    try_kubectl("cp3", "get configmap too-late").exits(1).says(&["NotFound"]);
    assert_eq!(etcdctl("cp2", "alarm list")["alarms"], serde_json::Value::Null);
    cluster.assert_state("quorum_held", 0);
}

fn assert_is_whole_and_private(backup: &Path) {
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(backup), 0o700);
    assert_eq!(backup.read_dir().unwrap().map(|entry| mode(&entry.unwrap().path())).collect::<Vec<_>>(), [0o600; 6]);
    run(std::process::Command::new("sh")
        .args(["-ec", "sha256sum -c SHA256SUMS; tar -tf files.tar"])
        .current_dir(backup))
    .exits(0)
    .says(&["snapshot.db: OK", "etc/kubernetes/pki/etcd/ca.key", "etc/ssl/certs/encryption.yaml"]);
}

fn assert_bad_snapshots_are_refused(cluster: &Lab, backup: &Path) {
    let whole = std::fs::read(backup.join("snapshot.db")).unwrap();
    let uid = kubectl("cp1", "get namespace kube-system -o jsonpath={.metadata.uid}");
    let same_ca = regex::bytes::Regex::new(&uid).unwrap().replace_all(&whole, b"00000000-0000-4000-8000-000000000000");
    let body = &same_ca[..whole.len() - 32];
    let foreign = include_bytes!("../fixtures/v1/backup/snapshot.db");

    let (state, path) =
        (|| CONTROL_PLANES.map(|host| (data_on(host), etcd_header(host).cluster)), cluster.dir.join("home/bad.db"));
    let (before, given) = (state(), format!("snapshot={}", path.display()));
    let refused = |bytes: &[u8], discards: &str, words: &str| {
        std::fs::write(&path, bytes).unwrap();
        run(&mut cluster.apply(RESTORE, &[&given, &format!("discard_live_data={discards}")])).exits(3).says(&[words]);
        assert!(std::fs::read(&path).unwrap() == bytes);
    };
    refused(&whole, "false", "etcd has quorum, so a restore");
    refused(&whole[..whole.len() / 2], "true", "truncated");
    refused(&same_ca, "true", "its checksum does not match");
    refused(foreign, "true", "is from another cluster: its CA");
    refused(&[body, digest(&SHA256, body).as_ref()].concat(), "true", "is from another cluster: its kube-system UID");
    sh("cp1", "cat /dev/zero > /var/lib/etcd/filler || truncate -s -20M /var/lib/etcd/filler");
    refused(&whole, "true", "MiB of disk free in /var/lib/etcd");
    sh("cp1", "rm /var/lib/etcd/filler");
    assert_eq!(state(), before);
}
