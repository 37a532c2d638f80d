//! replace-master on control planes that were edited by hand.

use crate::backup::ENCRYPT;
use crate::harness::{Lab, halt, kubectl, lab, power, sh};
use crate::judge::Before;
use crate::support::{eventually, run};

const AUDIT_AND_QUOTA: &str = r#"mkdir /srv/policy /var/log/audit; cd /etc/kubernetes/manifests
printf 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, resources: [{resources: [secrets]}]}]\n' > /srv/policy/audit.yaml
chmod 640 /srv/policy/audit.yaml
sed -i '/- kube-apiserver$/a\    - --audit-policy-file=/policy/audit.yaml\n    - --audit-log-path=/audit/log
/^    volumeMounts:/a\    - {name: policy, mountPath: /policy}\n    - {name: audit, mountPath: /audit}
/^  volumes:/a\  - {name: policy, hostPath: {path: /srv/policy}}\n  - {name: audit, hostPath: {path: /var/log/audit, type: Directory}}' kube-apiserver.yaml
sed -i '/- etcd$/a\    - --quota-backend-bytes=4000000000' etcd.yaml"#;

#[test]
#[ignore = "slow: make soak"]
fn slow_hand_edits_and_their_files_come_along_and_the_rest_is_named() {
    let cluster = Lab::up("default");
    for host in ["cp1", "cp2", "cp3"] {
        halt(host);
        sh(host, &format!("{ENCRYPT}\n{AUDIT_AND_QUOTA}\nsystemctl start kubelet"));
    }
    eventually("all is well", 180, || cluster.status().code == Some(0));
    let before = Before::note("cp2", "cp1");
    lab(&["etcd", "cp2", "get", "--prefix", "/registry/secrets/default/marker"]).says(&["k8s:enc:aescbc"]);

    sh("cp3", "echo '# kube-vip' > /etc/kubernetes/manifests/kube-vip.yaml");
    sh("cp1", r"sed -i '/- kube-scheduler$/a\    - --v=2' /etc/kubernetes/manifests/kube-scheduler.yaml");
    let differences = ["on cp3, there is an extra static pod, kube-vip.yaml", "on cp1, kube-scheduler has --v=2"];
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(3).says(&differences);
    assert!(!cluster.state_dir().exists());

    let done = run(cluster.replace("apply", "cp1", "cp4").args(["-e", "accept_differences=true", "-vvv"])).exits(0);
    assert!(!done.all().contains("MDEyMzQ1Njc4OWFiY2RlZg"));
    done.says(&differences).says(&["copy /etc/ssl/certs/encryption.yaml", "copy /srv/policy/audit.yaml"]);
    // This reads the encrypted Secret through the new API server.
    before.assert_replaced(["cp2", "cp3", "cp4"]);
    sh("cp4", "grep -q marker /var/log/audit/log; pgrep -f 'etcd.*quota-backend-bytes=400000000[0]'");
    assert_eq!(sh("cp4", "stat -c %a /srv/policy/audit.yaml; ls -d /run/runbook* 2>/dev/null || :"), "640");
    assert!(kubectl("cp4", "-n kube-system get pod etcd-cp4 -o yaml").contains("etcd.advertise-client-urls"));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_survivor_with_a_foreign_ca_is_no_donor() {
    let cluster = Lab::up("default");
    let before = Before::note("cp3", "cp1");
    power("stop", &["cp1"]);
    sh("cp2", "cd /etc/kubernetes/pki; cp front-proxy-ca.crt ca.crt; cp front-proxy-ca.key ca.key");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["manifests of cp3", "Fix cp2: "]);
    for file in ["ca.crt", "ca.key"] {
        let content = sh("cp4", &format!("cat /etc/kubernetes/pki/{file}"));
        assert_eq!(content, sh("cp3", &format!("cat /etc/kubernetes/pki/{file}")));
        sh("cp2", &format!("echo '{content}' > /etc/kubernetes/pki/{file}"));
    }
    halt("cp2");
    sh("cp2", "systemctl start kubelet");
    eventually("cp2 is mended", 180, || lab(&["kube", "cp2", "get", "--raw", "/readyz"]).code == Some(0));
    lab(&["kube", "cp3", "wait", "--for=condition=Ready", "node/cp2", "--timeout=120s"]).exits(0);
    before.assert_replaced(["cp2", "cp3", "cp4"]);
}
