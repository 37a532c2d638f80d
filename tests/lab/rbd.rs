//! Claims that are Pending for want of `rbd`, with real Ceph.

use crate::failing::{arguments, cluster_state, fail_each_step};
use crate::harness::{Lab, address, create, items, kubectl, lab, on, sh};
use crate::judge::now;
use crate::support::{Watched, eventually, files, run};

const RUNBOOK: &str = "controller-manager-on-host";
const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];

fn create_class(monitor: &str) {
    create(
        "cp1",
        &format!(
            "---\n{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: ceph}}, provisioner: kubernetes.io/rbd, parameters:
              {{monitors: '{monitor}:6789', pool: kube, adminSecretName: ceph, userSecretName: ceph, imageFormat: '2', imageFeatures: layering}}}}"
        ),
    );
}

const CLAIM: &str =
    "spec: {storageClassName: ceph, accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Mi}}}";

fn create_claim(name: &str) {
    create(
        "cp1",
        &format!("---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, {CLAIM}}}"),
    );
}

pub fn assert_refused_for_its_release(cluster: &Lab) {
    create_class(&address("e9"));
    create_claim("late");
    let finding = cluster.await_findings(["-i", &cluster.inventory()], &["rbd_removed"]);
    assert!(finding["advice"].as_str().unwrap().contains("ceph-csi"));
    run(&mut cluster.apply(RUNBOOK, &[])).exits(3).says(&["removed in 1.31", "ceph-csi"]);
}

/// For each control plane: its manifest, and where its controller-manager's program is.
fn managers() -> [String; 3] {
    let look = "sha256sum /etc/kubernetes/manifests/kube-c* 2>/dev/null || :; for p in $(pgrep -x kube-controller); do readlink /proc/$p/exe; done
                ls -d /opt/runbook /etc/systemd/system/runbook* /etc/systemd/system/*/runbook* 2>/dev/null || :";
    CONTROL_PLANES.map(|host| sh(host, look))
}

#[track_caller]
fn assert_one_works() {
    let since = now();
    eventually("a controller-manager renews its Lease", 60, || {
        kubectl("cp1", "-n kube-system get lease kube-controller-manager -o jsonpath={.spec.renewTime}") > since
    });
}

fn assert_bound_with_images(count: usize) {
    let claims = items("cp1", "pvc");
    assert!(claims.len() == count && claims.iter().all(|claim| claim["status"]["phase"] == "Bound"), "{claims:#?}");
    let mut images: Vec<String> =
        items("cp1", "pv").iter().map(|pv| pv["spec"]["rbd"]["image"].as_str().unwrap().into()).collect();
    images.sort();
    assert_eq!(sh("cp4", "rbd ls kube | LC_ALL=C sort"), images.join("\n"));
}

/// Starts Ceph on cp4, and gives its key.
fn start_ceph() -> String {
    lab(&["on", "cp4", "bash", "-c", include_str!("ceph.sh"), "ceph.sh", &address("cp4")]).exits(0).stdout
}

fn set_key(key: &str) {
    create(
        "cp1",
        &format!(
            "---\n{{apiVersion: v1, kind: Secret, type: kubernetes.io/rbd, metadata: {{name: ceph}}, stringData: {{key: '{key}'}}}}"
        ),
    );
}

pub fn bind_a_claim(cluster: &Lab) {
    set_key(&start_ceph());
    create_class(&address("cp4"));
    create_claim("data");
    let finding = cluster.await_findings(["-i", &cluster.inventory()], &["rbd_missing"]);
    cluster.obey(&finding, &[]).exits(0);
    assert_bound_with_images(1);
    assert_one_works();
}

#[test]
#[ignore = "slow: make soak"]
fn slow_claims_that_wait_for_rbd_are_bound() {
    let cluster = Lab::up("ceph");
    let inventory = cluster.inventory();
    let (connection, apply) = (["-i", &inventory], |params: &[&str]| run(&mut cluster.apply(RUNBOOK, params)));
    let key = start_ceph();
    set_key(&key);
    create_class(&address("cp4"));
    // No container mounts the volume, as this kernel cannot map one. Each claim still comes only after the pod before.
    create(
        "cp1",
        &format!(
            "---\n{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{replicas: 3, serviceName: db, selector: {{matchLabels: {{app: db}}}},
              volumeClaimTemplates: [{{metadata: {{name: data}}, {CLAIM}}}], template: {{metadata: {{labels: {{app: db}}}},
              spec: {{containers: [{{name: main, image: 'lab.test/busybox:1', args: [sleep, '9999']}}]}}}}}}}}"
        ),
    );
    sh("cp1", "rm /usr/bin/rbd");
    let finding = cluster.await_evidence(
        connection,
        &["rbd_missing"],
        "failed to create rbd image: executable file not found in $PATH",
    );
    let before = managers();

    apply(&["host=cp1"]).exits(3).says(&["the rbd binary is missing on cp1"]);
    set_key(&sh("cp4", "ceph-authtool --gen-print-key"));
    apply(&[]).exits(3).says(&["listing the pool kube from cp2"]);
    set_key(&key);
    sh(
        "cp4",
        "nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; }; add rule ip cut in tcp dport 6789 drop'",
    );
    apply(&["host=cp2"]).exits(3).says(&["does not answer cp2"]);
    sh("cp4", "nft delete table ip cut");

    let sabotage = "/etc/systemd/system/runbook-.service.d";
    sh("cp2", &format!("mkdir {sabotage}; printf '[Service]\nExecStartPre=/bin/false\n' > {sabotage}/no.conf"));
    apply(&[]).exits(1).says(&["its static pod was restored"]);
    sh("cp2", &format!("rm -r {sabotage}"));
    assert_eq!(managers(), before);
    assert_one_works();

    let done =
        cluster.obey(&finding, &[]).exits(0).says(&["Bound: default/data-db-0, default/data-db-1, default/data-db-2"]);
    assert_bound_with_images(3);
    assert_eq!(managers(), before);
    assert_one_works();
    assert!(!done.all().contains(&key) && files(&cluster.state_dir()).iter().all(|(_, text)| !text.contains(&key)));
    cluster.await_findings(connection, &[]);
    cluster.obey(&finding, &[]).exits(0).says(&["Nothing to do"]);

    let mut killed = Watched::start(&mut cluster.apply(RUNBOOK, &["keep=true", "host=cp3"]));
    killed.reach("task_started", "to_host");
    killed.kill();
    cluster.runbook(&["resume", "--yes"]).exits(0).says(&["The only controller-manager"]);
    let kept = managers();
    assert!(kept[..2] == ["", ""] && kept[2].starts_with("/opt/runbook/bin/"), "{kept:?}");
    create_claim("later");
    kubectl("cp1", "wait --for=jsonpath={.status.phase}=Bound pvc/later --timeout=18s");
    assert_bound_with_images(4);

    // If the pod cannot come back, the unit goes on.
    sh("cp3", "systemctl stop kubelet");
    cluster.runbook(&["rollback", &cluster.latest_run(), "--yes"]).exits(4).says(&["runs on the host again"]);
    on("cp3", "systemctl is-active runbook-controller-manager; systemctl start kubelet").exits(0);
    cluster.roll_back_latest();
    assert_eq!(managers(), before);
    assert_one_works();
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_controller_manager_is_back_in_its_pods_after_each_step_fails() {
    let cluster = Lab::up("ceph");
    let inventory = cluster.inventory();
    set_key(&start_ceph());
    create_class(&address("cp4"));
    // A run that gets as far as binding the claim would leave the next with nothing to do.
    let keep_a_claim_pending = || {
        let claims = items("cp1", "pvc");
        if claims.iter().all(|claim| claim["status"]["phase"] == "Bound") {
            create_claim(&format!("claim-{}", claims.len()));
        }
    };
    keep_a_claim_pending();
    let state = || {
        let state = cluster_state(&cluster, "cp1", &CONTROL_PLANES) + &managers().join("\n");
        keep_a_claim_pending();
        state
    };
    fail_each_step(&cluster, RUNBOOK, &arguments(&inventory, &[]), state);
    assert_one_works();
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_undo_does_not_take_a_manifest_for_a_running_controller_manager() {
    let cluster = Lab::up("ceph");
    let steps = "  - {hosts: cp3, controller_manager.on_host: {}}
  - {hosts: cp3, controller_manager.in_pod: {}}
  - {hosts: cp3, become: true, run: 'systemctl stop kubelet; kill -9 $(pgrep -x kube-controller); false', undo: {run: 'true'}}\n";
    cluster.apply_steps(steps).exits(4).says(&["kubelet could not start the pod"]);
    sh("cp3", "systemctl start kubelet");
    cluster.runbook(&["rollback", "--yes"]).exits(0);
    sh("cp3", "pgrep -x kube-controller");
}
