//! rotate-encryption-key

use super::{control_planes, without_outage};
use crate::backup::backups;
use crate::harness::{Lab, kubectl, lab, sh};
use crate::restore::RESTORE;
use crate::support::run;

pub const RUNBOOK: &str = "rotate-encryption-key";

pub fn create_a_secret() {
    kubectl("cp1", "create secret generic early --from-literal=kept=precious");
}

pub fn assert_all_under(key: &str) {
    let stored = lab(&["etcd", "cp1", "get", "--prefix", "/registry/secrets/", "-w", "fields"]).exits(0).stdout;
    let values: Vec<&str> = stored.lines().filter(|line| line.starts_with("\"Value\"")).collect();
    let prefix = format!("\"Value\" : \"k8s:enc:secretbox:v1:{key}:");
    assert!(!values.is_empty() && values.iter().all(|value| value.starts_with(&prefix)), "{values:#?}");
    for host in control_planes() {
        assert_eq!(kubectl(&host, "get secret early -o jsonpath={.data.kept}"), "cHJlY2lvdXM=");
    }
}

fn rotate(cluster: &Lab, key: &str) {
    let ran = without_outage(|| run(&mut cluster.apply(RUNBOOK, &[])).exits(0));
    assert_all_under(key);
    let secrets = sh("cp1", "sed -n 's/ *secret: //p' /etc/kubernetes/pki/encryption-config.yaml | tr -d '\"'");
    let stored = format!("{:?}{}", crate::support::files(&cluster.state_dir().join("runs")), ran.all());
    assert!(!secrets.is_empty() && secrets.lines().all(|secret| !stored.contains(secret)));
}

pub fn turn_on(cluster: &Lab) {
    create_a_secret();
    rotate(cluster, "key1");
    assert!(kubectl("cp1", "-n kube-system get cm kubeadm-config -o yaml").contains("encryption-provider-config"));
}

pub fn rotate_after_a_backup(cluster: &Lab) {
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    rotate(cluster, "key2");
}

/// The oldest backup is from before a rotation of the key, of the CAs, or of both.
pub fn restore_the_oldest_backup(cluster: &Lab) {
    kubectl("cp1", "delete secret early");
    let snapshot = format!("snapshot={}", backups(cluster)[0].display());
    run(&mut cluster.apply(RESTORE, &[&snapshot, "discard_live_data=true"])).exits(0);
    assert_eq!(kubectl("cp1", "get secret early -o jsonpath={.data.kept}"), "cHJlY2lvdXM=");
    super::ca::assert_old_credentials_are_refused();

    run(&mut cluster.apply("etcd-backup", &["keep=1"])).exits(0);
    assert_eq!(backups(cluster).len(), 1);
}
