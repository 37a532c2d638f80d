//! Encrypted backups, and getting a namespace or the whole control plane back from one.

pub mod objects;
pub mod rebuild;
mod s3;
pub mod verify;

use std::process::Command;

use crate::backup::{ENCRYPT, backups};
use crate::harness::{Lab, create, kubectl, lab, on, sh, try_kubectl};
use crate::support::{eventually, run};

const KEYS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v2");
const PASSWORD: &str = "swordfish-1234";

fn encrypt_to() -> String {
    format!("encrypt_to={KEYS}/age.pub,{KEYS}/ssh.pub")
}

/// The runbook, with this backup and the key that decrypts it.
fn from_backup(cluster: &Lab, runbook: &str, backup: &str, params: &[&str]) -> Command {
    cluster.apply(runbook, &[&[&*format!("snapshot={backup}"), &format!("identity={KEYS}/age")], params].concat())
}

fn latest_backup(cluster: &Lab) -> String {
    backups(cluster).pop().unwrap().display().to_string()
}

/// Turns encryption at rest on, and starts the namespace `shop`.
fn open_the_shop(control_planes: &[&str]) {
    for host in control_planes {
        sh(host, &format!("{ENCRYPT}\npkill -9 kube-apiserver; systemctl restart kubelet"));
    }
    for host in control_planes {
        eventually("the API server encrypts", 180, || {
            let encrypts = on(host, "pgrep -f 'encryption-provider-confi[g]'").code == Some(0);
            encrypts && try_kubectl(host, "get --raw /readyz").code == Some(0)
        });
    }
    // Their watches reconnect one by one, and until then they miss claims and take nodes for dead.
    for host in control_planes {
        sh(host, "pkill '^kube-(controller|scheduler)' || :");
    }
    create("cp1", include_str!("shop.yaml"));
    kubectl("cp1", "wait --for=condition=Established crd/widgets.lab.test");
    create("cp1", "---\n{apiVersion: lab.test/v1, kind: Widget, metadata: {name: gear, namespace: shop}, teeth: 12}");
    let uid = kubectl("cp1", "-n shop get widget gear -o jsonpath={.metadata.uid}");
    let owner = format!("{{apiVersion: lab.test/v1, kind: Widget, name: gear, uid: {uid}}}");
    let metadata = format!("{{name: of-gear, namespace: shop, ownerReferences: [{owner}]}}");
    create("cp1", &format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{size: large}}}}"));
    await_the_shop("cp1");
    lab(&["kube", "cp1", "-n", "shop", "wait", "--for=condition=Complete", "job/charge-customers", "--timeout=120s"])
        .exits(0);
    lab(&["etcd", "cp1", "get", "/registry/secrets/shop/db"]).says(&["k8s:enc:aescbc"]);
}

fn await_the_shop(via: &str) {
    for workload in ["deployment/web", "statefulset/db"] {
        let rollout = lab(&["kube", via, "-n", "shop", "rollout", "status", workload, "--timeout=180s"]);
        assert_eq!(rollout.code, Some(0), "{}{}", rollout.all(), try_kubectl(via, "-n shop get pods,pvc,events").all());
    }
}

/// The real `age` opens each file with either key, and nothing on this machine is in clear.
pub fn back_up_encrypted(cluster: &Lab) {
    open_the_shop(&["cp1"]);
    run(&mut cluster.apply("etcd-backup", &[&encrypt_to()])).exits(0).says(&["encrypted to 2 keys"]);
    let check = r#"cd "$0"; sha256sum -c SHA256SUMS
        age -d -i "$1/age" snapshot.db.age | grep -caF /registry/deployments/shop/web
        for name in files node-files; do age -d -i "$1/ssh" $name.tar.age | tar -t; done"#;
    run(Command::new("sh").args(["-ec", check, &latest_backup(cluster), KEYS])).exits(0).says(&[
        "etc/kubernetes/pki/ca.key",
        "etc/kubernetes/manifests/kube-apiserver.yaml",
        "etc/ssl/certs/encryption.yaml",
    ]);
    assert_nothing_in_clear(cluster);
}

fn assert_nothing_in_clear(cluster: &Lab) {
    let patterns = ["-e", "/registry/deployments", "-e", "PRIVATE KEY", "-e", PASSWORD, "-e", "c3dvcmRmaXNoLTEyMzQ"];
    run(Command::new("grep").args(["-rla"]).args(patterns).arg(cluster.dir.join("home"))).exits(1);
}
