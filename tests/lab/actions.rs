//! The typed actions that replace-master does not exercise, each made and then undone.

use crate::harness::{Lab, address, etcdctl, kubectl, sh, start_workload};
use crate::judge::state_of;

const CHANGES: &str = r#"
  - kube.apply: {manifest: {apiVersion: v1, kind: Secret, metadata: {name: fresh}, stringData: {word: planted-in-a-manifest}}}
  - kube.patch: {kind: cm, name: settings, patch: {data: {a: changed, b: added}}}
  - kube.delete: {kind: ConfigMap, name: doomed}
  - kube.wait: {kind: ConfigMap, name: doomed, deleted: true}
  - {id: secret, kube.get: {kind: secrets, name: existing}}
  - assert: {that: steps.secret.object.data.word == 'cGxhbnRlZC1pbi10aGUtYXBp'}
  - kube.cordon: {node: cp2}
  - kube.uncordon: {node: cp3}
  - kube.taint: {node: w1, taint: "web=no:NoSchedule"}
  - kube.taint: {node: cp1, taint: "node-role.kubernetes.io/control-plane:NoSchedule", remove: true}
  - kube.drain: {node: w1}
  - {id: token, kubeadm.token: {ttl: 5m}}
  - {hosts: cp4, run: 'echo "$TOKEN" | tee /root/token', env: {TOKEN: "{{ steps.token.token }}"}, undo: {run: rm /root/token}}
  - {hosts: cp4, systemd.unit: {name: kubelet, state: stopped, enabled: false}}
  - {hosts: cp2, static_pod: {name: kube-scheduler, state: stopped}}
  - {hosts: cp2, wait.port: {port: 10259, closed: true}}
  - {hosts: cp3, static_pod: {name: kube-scheduler, state: restarted}}
  - {hosts: w1, file.write: {path: /etc/kubernetes/note, content: "hello\n", mode: 0640, owner: ops}}
  - {hosts: cp3, file.set_aside: {path: /etc/kubernetes/pki/front-proxy-ca.key}}
  - etcd.member_add: {name: cp4, peer_url: "https://CP4:2380"}
"#;

#[test]
#[ignore = "slow: make soak"]
fn slow_typed_actions_change_what_they_say_and_a_rollback_takes_it_back() {
    let cluster = Lab::up("default");
    start_workload("cp1", "Deployment", "web", "w1");
    for command in [
        "create cm settings --from-literal=a=1",
        "create cm doomed --from-literal=a=1",
        "cordon cp3",
        "create secret generic existing --from-literal=word=planted-in-the-api",
    ] {
        kubectl("cp1", command);
    }
    let taints =
        || kubectl("cp1", "get nodes cp1 w1 -o jsonpath={..taints[?(@.key!='node.kubernetes.io/unschedulable')].key}");
    let state = || {
        (
            state_of("cp1", &["cp2", "cp3", "w1"], &cluster.inventory()),
            taints(),
            sh("cp4", "systemctl is-enabled kubelet || :"),
        )
    };
    let (before, scheduler) = (state(), sh("cp3", "pgrep kube-scheduler"));

    let applied = cluster.apply_steps(&CHANGES.replace("CP4", &address("cp4"))).exits(0);
    assert_eq!(kubectl("cp1", "get cm settings -o jsonpath={.data}"), r#"{"a":"changed","b":"added"}"#);
    assert_eq!(kubectl("cp1", "get nodes -o jsonpath={.items[?(@.spec.unschedulable)].metadata.name}"), "cp2 w1");
    assert_eq!(kubectl("cp1", "get pods -o name --field-selector spec.nodeName=w1"), "");
    assert_eq!((taints(), sh("cp4", "systemctl is-enabled kubelet || :")), ("web".into(), "disabled".into()));
    assert_eq!(sh("cp2", "pgrep kube-scheduler || :"), "");
    assert_ne!(sh("cp3", "pgrep kube-scheduler"), scheduler);
    assert_eq!(sh("w1", "stat -c '%a %U %s' /etc/kubernetes/note"), "640 ops 6");
    assert_eq!(
        etcdctl("cp1", "member list")["members"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|member| member["isLearner"] == true)
            .count(),
        1
    );
    let token = sh("cp4", "cat /root/token");
    assert!(sh("cp1", "kubeadm token list").contains(&token));

    let run = cluster.runbook(&["runs", "--output", "json"]).json()[0]["id"].as_str().unwrap().to_owned();
    let undone = cluster.runbook(&["rollback", &run, "--yes"]).exits(0).says(&["These pods were evicted from w1"]);
    assert_eq!(state(), before);
    sh("cp2", "pgrep kube-scheduler");

    let shown = applied.all()
        + &undone.all()
        + &std::fs::read_to_string(cluster.state_dir().join(format!("runs/{run}/journal.jsonl"))).unwrap();
    for secret in ["planted-in", "cGxhbnRlZC1pbi", &token[7..]] {
        assert!(!shown.contains(secret), "{secret} shows in:\n{shown}");
    }

    sh("cp4", "echo ops:sudo-pass-phrase | chpasswd; echo 'ops ALL=(ALL) ALL' > /etc/sudoers.d/ops");
    let (inventory, whoami) = (
        std::fs::read_to_string(cluster.inventory()).unwrap(),
        "  - {hosts: 'cp4,w1', run: 'test $(id -u) = 0 && test -z \"$(cat)\"', read_only: true}",
    );
    cluster.apply_steps(whoami).exits(3).says(&["cp4", "password"]);
    for (password, code, words) in [("wrong", 3, "sudo rejected the password"), ("sudo-pass-phrase", 0, "Done")] {
        std::fs::write(cluster.inventory(), format!("{inventory}ansible_become_password={password}\n")).unwrap();
        cluster.apply_steps(whoami).exits(code).says(&[words]);
    }

    // A run with root comes between two steps of one without.
    let (w1, dir) = (address("w1"), cluster.dir.display());
    let alone = format!("w1 ansible_host={w1} ansible_user=ops ansible_ssh_private_key_file={dir}/key");
    std::fs::write(cluster.inventory(), alone).unwrap();
    let steps = r#"
  - hosts: w1
    run: sudo install -dm 755 /var/lib/runbook; sudo tee /var/lib/runbook/lock
    stdin: "rival\n{\"run\": \"rival\"}\n"
    irreversible: true
  - {hosts: w1, run: touch /tmp/late, irreversible: true}"#;
    cluster.apply_steps(steps).exits(4).says(&["taken over by run rival"]);
    sh("w1", "test ! -e /tmp/late");
}
