//! verify-backup, and backups that must be refused.

use std::process::Command;

use super::{KEYS, encrypt_to, from_backup, latest_backup, open_the_shop};
use crate::backup::backups;
use crate::harness::{Lab, create, on, sh};
use crate::support::{Watched, eventually, run};

const LEFTOVERS: &str =
    "ls -d /var/lib/runbook/scratch-* 2> /dev/null; pgrep -a '^scratch-|socket-'; grep scratch- /proc/mounts; :";

pub fn assert_no_scratch(host: &str) {
    eventually("the scratch servers and their files are gone", 20, || {
        on(host, &format!("set +e; {LEFTOVERS}")).stdout.is_empty()
    });
}

pub fn verify_the_latest(cluster: &Lab) {
    run(&mut from_backup(cluster, "verify-backup", &latest_backup(cluster), &["host=cp1"])).exits(0).says(&[
        "decrypted with the backup's keys",
        "widgets.lab.test 1",
        "statefulsets 1",
    ]);
    assert_no_scratch("cp1");
}

/// A webhook and an aggregated API, both at a port that records whether anything dials it.
fn add_extensions() {
    sh("cp1", "systemd-run -q --unit listener busybox nc -ll -p 9443 -e touch /root/dialled");
    let hook = format!("{{url: 'https://{}:9443'}}", crate::harness::address("cp1"));
    create(
        "cp1",
        &format!(
            "---\n{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: hook}},
              webhooks: [{{name: a.lab.test, clientConfig: {hook}, sideEffects: None, admissionReviewVersions: [v1],
                rules: [{{apiGroups: [lab.test], apiVersions: ['*'], resources: ['*'], operations: ['*']}}]}}]}}
---\n{{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {{name: v1.metrics.lab.test}}, spec: {{
              group: metrics.lab.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true,
              service: {{namespace: shop, name: web, port: 80}}}}}}"
        ),
    );
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_backup_with_a_wrong_ca_key_says_so_and_keeps_the_last_good_one() {
    let cluster = Lab::up("small");
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    let good = backups(&cluster).remove(0);
    sh("cp1", "cd /etc/kubernetes/pki; cp front-proxy-ca.key ca.key");
    for _ in 0..2 {
        run(&mut cluster.apply("etcd-backup", &["keep=1"]))
            .exits(0)
            .says(&["rebuild-control-plane cannot use this backup", "pki/ca.key on cp1 is not the private key"]);
    }
    let [kept, bad] = &backups(&cluster)[..] else { panic!("{:?}", backups(&cluster)) };
    assert_eq!(*kept, good);
    run(&mut cluster.apply("verify-backup", &[&format!("snapshot={}", bad.display())]))
        .exits(0)
        .says(&["the backup restores", "rebuild-control-plane cannot use it"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_drill_is_cut_off_from_the_cluster_leaves_nothing_and_refuses_bad_backups() {
    let cluster = Lab::up("small");
    open_the_shop(&["cp1"]);
    add_extensions();
    run(&mut cluster.apply("etcd-backup", &[&encrypt_to()])).exits(0);
    let backup = latest_backup(&cluster);
    let verify = |backup: &str| from_backup(&cluster, "verify-backup", backup, &[]);
    run(&mut verify(&backup)).exits(0).says(&["unchecked", "metrics.lab.test"]);
    on("cp1", "test -e /root/dialled").exits(1);

    for kill_on_the_host in [false, true] {
        let running = Watched::start(&mut verify(&backup));
        eventually("the scratch API server runs", 120, || on("cp1", "pgrep -x scratch-api").code == Some(0));
        assert_eq!(sh("cp1", "nsenter -n -t $(pgrep -x scratch-api) ip -o link | cut -d' ' -f2"), "lo:");
        if kill_on_the_host {
            sh("cp1", "pkill -9 -g $(ps -o pgid= -p $(pgrep -f '^unshare --pid') | tr -d ' ')");
            running.finish().says(&["cp1"]);
        } else {
            running.kill();
            assert_no_scratch("cp1");
            cluster.runbook(&["resume", "--yes"]).exits(0);
        }
        assert_no_scratch("cp1");
    }
    let _ = cluster.runbook(&["abandon", "--yes"]);

    let (copy, other_key) = (cluster.home("copy"), cluster.home("other-key"));
    let damages = [
        ("truncate -s -100 snapshot.db.age", "snapshot.db.age is truncated or has been altered"),
        (
            "printf xx | dd of=snapshot.db.age bs=1 seek=200000 conv=notrunc",
            "snapshot.db.age is truncated or has been altered",
        ),
        (
            "printf xx | dd of=files.tar.age bs=1 seek=2000 conv=notrunc",
            "files.tar.age is truncated or has been altered",
        ),
        ("rm node.json.age", "node.json.age is missing from the backup"),
        ("sed -i s/T/t/ backup.json", "backup.json is truncated or has been altered"),
    ];
    for (damage, words) in damages {
        run(Command::new("sh").args([
            "-ec",
            &format!(r#"rm -rf "$1"; cp -r "$0" "$1"; cd "$1"; {damage}"#),
            &backup,
            &copy,
        ]))
        .exits(0);
        run(&mut verify(&copy)).exits(3).says(&[words]);
    }
    run(Command::new("age-keygen").args(["-o", &other_key])).exits(0);
    let snapshot = format!("snapshot={backup}");
    run(&mut cluster.apply("verify-backup", &[&snapshot, &format!("identity={other_key}")]))
        .exits(3)
        .says(&["is not encrypted to the key"]);
    let key = std::fs::read_to_string(&other_key).unwrap().lines().last().unwrap().to_owned();
    let pasted = run(&mut cluster.apply("verify-backup", &[&snapshot, &format!("identity={key}")])).exits(3);
    assert!(!pasted.says(&["is a private key itself"]).all().contains(&key));
    run(&mut cluster.apply("verify-backup", &[&snapshot])).exits(3).says(&["-e identity=FILE"]);
    run(&mut verify(&format!("{KEYS}/../v1/backup"))).exits(3).says(&["is from another cluster"]);

    // What the first release wrote: no manifests, and no encryption.
    let as_format_1 = r#"rm -rf "$1"; mkdir "$1"; cd "$1"; age -d -i "$2/age" -o snapshot.db "$0/snapshot.db.age"
        age -d -i "$2/age" "$0/files.tar.age" > files.tar
        jq '.format = 1 | del(.encrypted_to)' "$0/backup.json" > backup.json; sha256sum snapshot.db files.tar backup.json > SHA256SUMS"#;
    run(Command::new("sh").args(["-ec", as_format_1, &backup, &copy, KEYS])).exits(0);
    run(&mut verify(&copy)).exits(0).says(&["decrypted with the backup's keys", "it has no manifests"]);
    run(&mut from_backup(&cluster, "rebuild-control-plane", &copy, &["new=w3"]))
        .exits(3)
        .says(&["no static pod manifests"]);
    let without_keys = r#"cd "$0"; tar -xf files.tar; tar -cf files.tar etc/kubernetes; sha256sum snapshot.db files.tar backup.json > SHA256SUMS"#;
    run(Command::new("sh").args(["-ec", without_keys, &copy])).exits(0);
    run(&mut verify(&copy)).exits(3).says(&["the backup's secrets cannot be read"]);
    run(&mut verify(&format!("{copy}/snapshot.db"))).exits(0).says(&["decrypted with the keys on cp1"]);

    sh("cp1", "mkdir -p /var/lib/runbook; mount -t tmpfs -o size=200M none /var/lib/runbook");
    run(&mut verify(&backup)).exits(3).says(&["cp1 has too little disk space"]);
}

/// The cluster has been upgraded since.
pub fn verify_the_older_version(cluster: &Lab) {
    let snapshot = format!("snapshot={}", crate::backup::backups(cluster)[0].display());
    run(&mut cluster.apply("verify-backup", &[&snapshot]))
        .exits(0)
        .says(&["kube-apiserver:v1.33", "the backup restores"]);
}

/// `SOAK_PROFILES` names some of them, separated by commas.
#[test]
#[ignore = "slow: make soak"]
fn slow_the_drill_works_with_docker_and_with_etcd_on_other_hosts() {
    for profile in std::env::var("SOAK_PROFILES").unwrap_or("docker,external,kubespray-apart".to_owned()).split(',') {
        let cluster = Lab::up(profile);
        run(&mut cluster.apply("etcd-backup", &[&encrypt_to()])).exits(0);
        run(&mut from_backup(&cluster, "verify-backup", &latest_backup(&cluster), &["host=cp1"]))
            .exits(0)
            .says(&["the backup restores"]);
        assert_no_scratch("cp1");
    }
}
