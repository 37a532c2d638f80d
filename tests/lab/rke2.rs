//! Each known cause of "Waiting for Node Ref", in turn. Rancher, its agents and RKE2 are stand-ins.

use serde_json::Value;

use crate::failing::{arguments, fail_each_step};
use crate::harness::{Lab, address, create, kubectl, on, sh, try_kubectl};
use crate::support::{Ran, eventually, files, run};

const AGENT: &str = "-n cattle-system deploy/cattle-cluster-agent";
const CONNECTION: &str = "/var/lib/rancher/agent/rancher2_connection_info.json";

struct Rke2Lab {
    lab: Lab,
    inventory: String,
}

impl Rke2Lab {
    #[track_caller]
    fn finds(&self, conditions: &[&str], words: &str) -> Value {
        eprintln!("looking for {conditions:?}");
        self.lab.await_evidence(["-i", &self.inventory], conditions, words)
    }

    fn fix(&self) -> Ran {
        run(&mut self.lab.apply("fix-rke2-agent", &["host=w2"]))
    }

    /// Both commands name the cause, and the runbook changes nothing.
    #[track_caller]
    fn is_for_a_person(&self, conditions: &[&str], words: &str) -> Value {
        let finding = self.finds(conditions, words);
        self.fix().exits(3).says(&[words, "ruled out: "]);
        finding
    }
}

fn is_ready(node: &str) -> bool {
    try_kubectl("cp1", &format!("wait --for=condition=Ready node/{node} --timeout=0s")).code == Some(0)
}

fn is_active(host: &str, unit: &str) -> bool {
    on(host, &format!("systemctl is-active {unit}")).code == Some(0)
}

fn deploy_cluster_agent(server: &str, checksum: &str) {
    create(
        "cp1",
        &format!(
            "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: cattle-system}}}}\n---
{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: cattle-cluster-agent, namespace: cattle-system}}, spec: {{strategy: {{type: Recreate}},
  selector: {{matchLabels: {{app: cattle-cluster-agent}}}}, template: {{metadata: {{labels: {{app: cattle-cluster-agent}}}}, spec: {{
  terminationGracePeriodSeconds: 1, nodeSelector: {{kubernetes.io/hostname: cp1}}, volumes: [{{name: host, hostPath: {{path: /}}}}],
  tolerations: [{{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}}],
  containers: [{{name: cluster-register, image: 'lab.test/busybox:1', args: [chroot, /host, /opt/stand-in/cluster-agent],
    volumeMounts: [{{name: host, mountPath: /host}}], env: [{{name: PATH, value: '/usr/local/bin:/usr/bin'}},
    {{name: CATTLE_SERVER, value: '{server}'}}, {{name: CATTLE_CA_CHECKSUM, value: '{checksum}'}}]}}]}}}}}}}}"
        ),
    );
}

fn the_servers_side(rke2: &Rke2Lab) {
    rke2.is_for_a_person(&["rke2_roles"], "No machine has a plan");
    sh("w3", "touch /opt/rancher/has-all-roles");
    rke2.is_for_a_person(&["rke2_cluster_agent"], "There is no Deployment");

    kubectl("cp1", "taint node cp1 own:NoSchedule");
    deploy_cluster_agent(&format!("https://{}:8443", address("w3")), "f00d");
    rke2.is_for_a_person(&["rke2_cluster_agent", "rke2_server_url", "pod_pending"], "taint own:NoSchedule");
    kubectl("cp1", "taint node cp1 own-");
    rke2.is_for_a_person(&["rke2_cluster_agent", "rke2_server_url"], ":8443/ping is not accessible");
    kubectl("cp1", &format!("set env {AGENT} CATTLE_SERVER=https://{}", address("w3")));
    rke2.is_for_a_person(&["rke2_cluster_agent", "rke2_ca_checksum"], "does not match given --ca-checksum");

    sh("w3", "touch /opt/rancher/strips-upgrades /opt/rancher/is-stuck");
    let advice = rke2.lab.diagnose(["-i", &rke2.inventory])["findings"][1]["advice"].clone();
    kubectl("cp1", advice.as_str().unwrap().split_once(": kubectl ").unwrap().1);
    let finding = rke2.is_for_a_person(&["rke2_cluster_agent"], "Failed to connect to proxy");
    assert!(finding["advice"].as_str().unwrap().contains("WebSocket"));
    sh("w3", "rm /opt/rancher/strips-upgrades");

    // Rancher now holds the workers back for a reason that no host shows.
    rke2.finds(&["rke2_unexplained"; 2], "Ruled out: missing roles; cattle-cluster-agent");
    rke2.fix().exits(3).says(&["no known cause was found", "duplicate cattle-id; node password; clock; stopped units"]);
    sh("w2", "systemctl stop rancher-system-agent");
    sh("w3", "rm /opt/rancher/is-stuck");
}

fn the_units(rke2: &Rke2Lab) {
    rke2.lab.obey(&rke2.finds(&["rke2_units"], "rancher-system-agent on w2 is stopped"), &[]).exits(0);
    assert!(is_ready("w2"));
    rke2.finds(&[], "");
    rke2.lab.roll_back_latest();
    assert!(!is_active("w2", "rancher-system-agent"));

    sh("cp1", "systemctl stop rke2-server");
    leave();
    rke2.finds(&["rke2_units"; 3], "rke2-server on cp1 is stopped");
    the_stopped_server_is_left_to_a_person(&rke2.lab);
    rke2.fix().exits(0).says(&["Nothing to do"]);
}

/// With rke2-server stopped on cp1, as for a restore, and w2 out of the cluster.
fn the_stopped_server_is_left_to_a_person(lab: &Lab) {
    let fix = |params: &[&str]| run(&mut lab.apply("fix-rke2-agent", params));
    fix(&["host=cp1"]).exits(3).says(&["stopped it for an etcd restore"]);
    sh("cp1", "mkdir -p /var/lib/rancher/rke2/server/db; touch /var/lib/rancher/rke2/server/db/reset-flag");
    fix(&["host=w2", "timeout=20s"]).exits(4).says(&["etcd was reset or restored on cp1"]);
    assert!(!is_active("cp1", "rke2-server"));
    sh("cp1", "rm -r /var/lib/rancher/rke2/server; systemctl start rke2-server");
    eventually("w2 joins", 120, || is_ready("w2"));
    lab.runbook(&["resume", "--yes"]).exits(0);
}

fn leave() {
    sh("w2", "systemctl stop rke2-agent");
    kubectl("cp1", "delete node w2 --ignore-not-found");
}

/// w2 has joined, and is as it was afterwards.
fn the_other_installations(rke2: &Rke2Lab) {
    // As on a transactional-update system.
    let moved = "/etc/rancher/agent/var/connection.json";
    let put = |from: &str, to: &str| {
        let config = format!("echo connectionInfoFile: {to} > /etc/rancher/agent/config.yaml");
        sh("w2", &format!("mkdir -p /etc/rancher/agent/var; mv {from} {to}; {config}"));
    };
    sh("w2", "systemctl stop rancher-system-agent");
    put(CONNECTION, moved);
    rke2.finds(&["rke2_units"], "rancher-system-agent on w2 is stopped");
    put(moved, CONNECTION);

    // Without Rancher.
    let [plan, own] = ["50-rancher", "10-own"].map(|name| format!("/etc/rancher/rke2/config.yaml.d/{name}.yaml"));
    sh("w2", &format!("mv /etc/rancher/agent /var/lib/rancher/agent/*.json /root/; mv {plan} {own}"));
    leave();
    rke2.lab.obey(&rke2.finds(&["rke2_units"], "rke2-agent on w2 is stopped"), &[]).exits(0);
    assert!(is_ready("w2"));
    sh("w2", &format!("mv /root/agent /etc/rancher/; mv /root/*.json {CONNECTION}; mv {own} {plan}"));
    sh("w2", "systemctl start rancher-system-agent");

    // The system trusts Rancher, as with a public certificate, and the agent holds another CA.
    let foreign = sh("w2", "base64 -w0 /var/lib/rancher/rke2/kubernetes/pki/ca.crt");
    let strict = "/etc/default/rancher-system-agent";
    sh(
        "w2",
        &format!(
            "curl -fksS https://{}/cacerts > /usr/local/share/ca-certificates/rancher.crt; update-ca-certificates
            cp {CONNECTION} /root/; sed -i 's|authority-data: [A-Za-z0-9+/=]*|authority-data: {foreign}|' {CONNECTION}",
            address("w3")
        ),
    );
    rke2.finds(&[], "");
    sh("w2", &format!("echo CATTLE_AGENT_STRICT_VERIFY=true > {strict}"));
    rke2.finds(&["rke2_ca_checksum"], "rules out its system CAs");
    sh("w2", &format!("mv /root/*.json {CONNECTION}; rm {strict} /usr/local/share/ca-certificates/rancher.crt"));
    sh("w2", "update-ca-certificates --fresh");
}

fn the_machines_side(rke2: &Rke2Lab) {
    let staged = |fault: &str, repair: &str, conditions: &[&str], words: &str| {
        sh("w2", fault);
        rke2.is_for_a_person(conditions, words);
        sh("w2", repair);
    };
    let cut = |port: u16| format!("nft add rule ip cut out tcp dport {port} drop");
    leave();
    sh("w2", "nft 'add table ip cut; add chain ip cut out { type filter hook output priority 0; }'");
    staged(
        &format!("{}; systemctl --no-block start rke2-agent", cut(9345)),
        ":",
        &["rke2_ports"],
        ":9345 gets no answer",
    );
    staged(
        &format!("{}; nft delete rule ip cut out handle 2", cut(6443)),
        ":",
        &["rke2_ports"],
        ":6443 gets no answer",
    );

    // That port keeps it out while the others are staged.
    let keep = format!("cp {CONNECTION} /etc/rancher/agent/cattle-id /root/; ");
    let back = format!("cp /root/*.json {CONNECTION}; cp /root/cattle-id /etc/rancher/agent/");
    let foreign = sh("w2", "base64 -w0 /var/lib/rancher/rke2/kubernetes/pki/ca.crt");
    let (rancher, id) = (address("w3"), sh("w1", "cat /etc/rancher/agent/cattle-id"));
    staged(
        &format!("{keep}sed -i 's|{rancher}|&:444|' {CONNECTION}"),
        &back,
        &["rke2_server_url", "rke2_ports"],
        ":444. From there",
    );
    staged(
        &format!("sed -i 's|authority-data: [A-Za-z0-9+/=]*|authority-data: {foreign}|' {CONNECTION}"),
        &back,
        &["rke2_ca_checksum", "rke2_ports"],
        "cannot verify Rancher's certificate",
    );
    staged(&format!("echo {id} > /etc/rancher/agent/cattle-id"), &back, &["rke2_ports", "rke2_duplicate_id"], ":6443");
    let slow_clock = "echo -2d > /etc/faketimerc; echo /usr/lib/*/faketime/libfaketime.so.1 > /etc/ld.so.preload";
    staged(slow_clock, "rm /etc/ld.so.preload", &["rke2_ports", "rke2_clock"], ":6443");

    let name = "/etc/rancher/rke2/config.yaml.d/60-name.yaml";
    sh("w2", &format!("echo '{{\"node-name\": \"w1\"}}' > {name}; systemctl --no-block restart rke2-agent"));
    eventually("the name is refused", 30, || {
        sh("w2", "journalctl -u rke2-agent -n 1").contains("Node password rejected")
    });
    staged(
        "nft delete table ip cut",
        &format!("systemctl stop rke2-agent; rm {name}"),
        &["rke2_duplicate_name"],
        "also the name of w1",
    );
}

fn the_password(rke2: &Rke2Lab) {
    let hash = || kubectl("cp1", "-n kube-system get secret w2.node-password.rke2 -o jsonpath={.data.hash}");
    let old = hash();
    sh("w2", "rm /etc/rancher/node/password; systemctl --no-block start rke2-agent");
    let done = rke2.lab.obey(&rke2.finds(&["rke2_node_password"], "w2.node-password.rke2"), &[]).exits(0);
    assert!(is_ready("w2") && hash() != old);
    rke2.finds(&[], "");
    rke2.lab.roll_back_latest();
    assert_eq!(hash(), old);

    let mut shown = files(&rke2.lab.state_dir());
    shown.retain(|(path, _)| !path.contains("/private/"));
    for secret in [&old, &sh("w2", "cat /etc/rancher/node/password"), "token-of-the-lab"] {
        assert!(!done.all().contains(secret) && shown.iter().all(|(_, text)| !text.contains(secret)), "{secret}");
    }
}

fn install_and_join() {
    crate::rke::stage("rke2");
    sh("w3", "touch /opt/rancher/has-all-roles");
    eventually("the API is back", 240, || try_kubectl("cp1", "get --raw /readyz").code == Some(0));
    let rancher = format!("https://{}", address("w3"));
    let checksum = sh("w1", &format!("echo \"$(curl -fksS {rancher}/cacerts)\" | sha256sum | cut -c1-64"));
    deploy_cluster_agent(&rancher, &checksum);
    eventually("w2 joins", 240, || is_ready("w2"));
}

pub fn start_a_stopped_agent(lab: &Lab) {
    install_and_join();
    leave();
    run(&mut lab.apply("fix-rke2-agent", &["host=w2"])).exits(0);
    assert!(is_active("w2", "rke2-agent") && is_ready("w2"));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_each_cause_of_a_waiting_rke2_agent_is_told_apart() {
    let lab = Lab::up("small");
    crate::rke::stage("rke2");
    let rke2 = Rke2Lab { inventory: lab.inventory(), lab };
    the_servers_side(&rke2);
    the_units(&rke2);
    the_other_installations(&rke2);
    the_machines_side(&rke2);
    the_password(&rke2);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_fix_of_an_rke2_agent_starts_no_server_and_if_it_fails_changes_nothing() {
    let lab = Lab::up("small");
    install_and_join();
    sh("cp1", "systemctl stop rke2-server");
    leave();
    the_stopped_server_is_left_to_a_person(&lab);

    leave();
    sh("w2", "systemctl disable rke2-agent; rm /etc/rancher/node/password");
    let state = || {
        let units = "for unit in rancher-system-agent rke2-server rke2-agent; do systemctl show -p UnitFileState $unit; \
                     systemctl is-active $unit | sed s/failed/inactive/; done";
        let hash = kubectl("cp1", "-n kube-system get secret w2.node-password.rke2 -o jsonpath={.data.hash}");
        format!("{}\n{}\n{hash}", sh("cp1", units), sh("w2", units))
    };
    let inventory = lab.inventory();
    // Once w2 has joined, its Node would make the next run find nothing to do.
    let steps = fail_each_step(&lab, "fix-rke2-agent", &arguments(&inventory, &["host=w2"]), || {
        kubectl("cp1", "delete node w2 --ignore-not-found");
        state()
    });
    assert_eq!(steps, ["causes", "password", "units", "joined"]);
}
