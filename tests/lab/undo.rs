//! A rollback leaves running what ran before, or says that it does not.

use crate::failing::hosts_state;
use crate::harness::{Lab, address, sh, try_kubectl};
use crate::support::eventually;

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];

/// A step that runs this script on the host and then fails.
fn failing(host: &str, script: &str) -> String {
    format!("  - {{hosts: {host}, run: '{script}; false', undo: {{run: 'true'}}}}\n")
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_stopped_etcd_service_runs_again_after_a_rollback() {
    let cluster = Lab::up("kubespray");
    let (before, stop) = (hosts_state(&["cp3"]), "  - {hosts: cp3, control_plane.stop: {}}\n".to_owned());
    cluster.apply_steps(&(stop.clone() + &failing("cp3", ":"))).exits(1).says(&["is rolled back"]);
    assert_eq!(hosts_state(&["cp3"]), before);

    cluster.apply_steps(&(stop + &failing("cp3", "mv /usr/local/bin/etcd /opt/"))).exits(4).says(&["etcd"]);
    sh("cp3", "mv /opt/etcd /usr/local/bin/");
    cluster.runbook(&["rollback", "--yes"]).exits(0);
    assert_eq!(hosts_state(&["cp3"]), before);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_service_that_was_restarted_on_a_bad_file_runs_again_after_a_rollback() {
    let cluster = Lab::up("small");
    let steps = "  - {hosts: w1, file.write: {path: /etc/default/kubelet, content: 'KUBELET_EXTRA_ARGS=--max-pods=5'}}
  - {hosts: w1, systemd.unit: {name: kubelet, state: restarted}}\n";
    cluster.apply_steps(&(steps.to_owned() + &failing("w1", ":"))).exits(1);
    assert!(!sh("w1", "pgrep -ax kubelet").contains("--max-pods"));

    cluster.apply_steps(&steps.replace("--max-pods=5", "--no-such-flag")).exits(1);
    assert!(!sh("w1", "pgrep -ax kubelet").contains("--no-such-flag"));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_broken_api_server_manifest_stops_at_the_first_host_and_is_rolled_back() {
    let cluster = Lab::up("default");
    let (path, directory) = ("/etc/kubernetes/manifests/kube-apiserver.yaml", cluster.dir.join("home"));
    let servers = || CONTROL_PLANES.map(|host| sh(host, "pgrep -x kube-apiserver || :"));
    let (before, processes) = (hosts_state(&CONTROL_PLANES), servers());
    let manifest = sh("cp1", &format!("cat {path}"))
        .replace("- kube-apiserver\n", "- kube-apiserver\n    - --no-such-flag\n")
        .replace(&address("cp1"), "{{ address }}");
    let part = serde_json::json!({"version": 1, "name": "one", "params": {"host": {"type": "host"}, "address": {"type": "string"}},
        "steps": [
            {"hosts": "{{ host }}", "file.write": {"path": path, "content": manifest}},
            {"kube.api_ready": {}, "timeout": "40s"},
    ]});
    std::fs::write(directory.join("one.yaml"), part.to_string()).unwrap();
    let steps = "  - {hosts: 'cp1,cp2,cp3', serial: 1, use: one.yaml,
      with: {host: '{{ inventory_hostname }}', address: '{{ hostvars[inventory_hostname].ansible_host }}'}}";

    cluster.apply_steps(steps).exits(1).says(&["cp1", "is rolled back"]);
    assert_eq!(hosts_state(&CONTROL_PLANES), before);
    assert_eq!(servers()[1..], processes[1..]);
    eventually("cp1 serves", 10, || try_kubectl("cp1", "get --raw /readyz").code == Some(0));
}
