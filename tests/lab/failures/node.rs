//! Failures of kubelet, the runtime, the disk and the pod network.

use super::{failures, stage, stage_each};
use crate::diagnose::{conditions, finding};
use crate::harness::{Lab, address, kubectl, sh};
use crate::repair::repair_a_kubelet;

const CONTAINERD: &str = "/etc/containerd/config.toml";
const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
const KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
const CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

fn cri_disabled(cluster: &Lab) {
    let edit = r#"1a disabled_plugins = ["io.containerd.grpc.v1.cri"]"#;
    stage("w1", &format!("save {CONTAINERD}; sed -i '{edit}' {CONTAINERD}; systemctl restart containerd kubelet"));
    let expected = ["runtime_down", "kubelet_failing", "node_not_ready"];
    cluster.await_report(|report| conditions(report) == expected);
    let report = cluster.expect("runtime_down", "without its CRI plugin");
    stage("w1", &format!("put_back {CONTAINERD}"));
    cluster.follow_advice(&report);
}

fn expired_certificate_in_the_kubeconfig(cluster: &Lab) {
    let certificate = sh("w1", &format!("openssl x509 -in {CERTIFICATE}"));
    let sign = "openssl x509 -CA $pki/ca.crt -CAkey $pki/ca.key -not_before 20200101000000Z -not_after 20210101000000Z";
    let expired = stage("cp1", &format!("echo '{certificate}' | {sign} | base64 -w0"));
    stage(
        "w1",
        &format!(
            "key=$(sed -n '/BEGIN.*KEY/,$p' {CERTIFICATE} | base64 -w0)
            sed -i \"s|client-certificate: .*|client-certificate-data: {expired}|; s|client-key: .*|client-key-data: $key|\" {KUBECONFIG}
            restart_kubelet"
        ),
    );
    cluster.expect("certificates_expired", KUBECONFIG);
    repair_a_kubelet(cluster, "w1", "certificates_expired", KUBECONFIG);
}

fn certificate_from_another_ca(cluster: &Lab) {
    stage(
        "w1",
        &format!(
            "cd /root; issue='openssl req -x509 -newkey rsa:2048 -nodes -days 365'
            $issue -subj /CN=kubernetes -keyout ca.key -out ca.crt
            $issue -subj /O=system:nodes/CN=system:node:w1 -CA ca.crt -CAkey ca.key -keyout node.key -out node.crt \
              -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth
            cat node.crt node.key > {CERTIFICATE}; restart_kubelet"
        ),
    );
    cluster.expect("kubelet_certificate", "not issued by the cluster's CA");
    repair_a_kubelet(cluster, "w1", "kubelet_certificate", "");
}

fn kubeconfig_deleted(cluster: &Lab) {
    stage("w1", &format!("rm {KUBECONFIG}; restart_kubelet"));
    cluster.expect("kubelet_certificate", "kubelet.conf is missing");
    repair_a_kubelet(cluster, "w1", "kubelet_certificate", "");
}

fn removed_flag(cluster: &Lab) {
    let flags = "/var/lib/kubelet/kubeadm-flags.env";
    stage("w1", &format!("save {flags}; sed -i 's/ARGS=\"/&--network-plugin=cni /' {flags}; restart_kubelet"));
    let report = cluster.expect("kubelet_failing", "unknown flag: --network-plugin");
    stage("w1", &format!("put_back {flags}"));
    cluster.follow_advice(&report);
}

fn hostname_changed(cluster: &Lab) {
    stage("w1", "hostname w1.example.test; restart_kubelet");
    let report = cluster.expect("hostname_changed", "w1.example.test");
    cluster.follow_advice(&report);
}

fn old_endpoint_in_the_kubeconfig(cluster: &Lab) {
    stage(
        "w1",
        &format!("sed -i 's|server: .*|server: https://{}:6443|' {KUBECONFIG}; restart_kubelet", address("cp9")),
    );
    let report = cluster.expect("stale_endpoint", "w1:/etc/kubernetes/kubelet.conf");
    cluster.obey(&report["findings"][0], &[]).exits(0);
}

fn clock_is_slow(cluster: &Lab) {
    // The hosts share the kernel's clock, so a library shifts it.
    stage("w1", "echo -2d > /etc/faketimerc; echo /usr/lib/*/faketime/libfaketime.so.1 > /etc/ld.so.preload");
    cluster.expect("clock_skew", "behind the other hosts");
    stage("w1", "rm /etc/ld.so.preload");
}

fn no_inodes(cluster: &Lab) {
    stage(
        "w1",
        "systemctl stop kubelet; cp -ax /var/lib/kubelet /root/kubelet
        mount -t tmpfs -o size=200M,nr_inodes=2000 none /var/lib/kubelet; cd /var/lib/kubelet; cp -a /root/kubelet/. .
        mkdir junk; seq -f junk/%g 2000 | xargs touch 2> /dev/null || restart_kubelet",
    );
    cluster.expect("disk_full", " of 2000 inodes free");
    stage("w1", "systemctl stop kubelet; umount -l /var/lib/kubelet; restart_kubelet");
}

/// The node stays Ready, and starts no new pod.
fn no_new_pod(cluster: &Lab, [damage, repair]: [&str; 2], first: &str, words: &str) {
    stage("w1", damage);
    kubectl("cp1", r#"run probe --image=lab.test/busybox:1 --overrides={"spec":{"nodeName":"w1"}} -- sleep 9999"#);
    let report = cluster.await_report(|report| conditions(report).contains(&"sandbox_fails"));
    cluster.log_diagnosis();
    assert_eq!(conditions(&report)[0], first);
    assert!(finding(&report, "sandbox_fails")["evidence"].as_str().unwrap().contains(words), "{report:#}");
    stage("w1", repair);
    kubectl("cp1", "delete pod probe --force --grace-period=0");
}

fn resolv_conf_missing(cluster: &Lab) {
    let damage = format!(
        "save {KUBELET_CONFIG}; sed -i '/^resolvConf:/d' {KUBELET_CONFIG}
        echo 'resolvConf: /run/systemd/resolve/resolv.conf' >> {KUBELET_CONFIG}; restart_kubelet"
    );
    let repair = format!("put_back {KUBELET_CONFIG}; restart_kubelet");
    no_new_pod(cluster, [&damage, &repair], "file_missing", "resolv.conf: no such file");
}

fn cgroup_drivers_differ(cluster: &Lab) {
    let runc = r#"plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc"#;
    let damage = format!(
        "save {CONTAINERD}
        printf '[{runc}]\\nruntime_type = \"io.containerd.runc.v2\"\\n[{runc}.options]\\nSystemdCgroup = true\\n' >> {CONTAINERD}
        systemctl restart containerd"
    );
    let repair = format!("put_back {CONTAINERD}; systemctl restart containerd");
    no_new_pod(cluster, [&damage, &repair], "sandbox_fails", "for systemd cgroups");
}

fn pause_image_deleted(cluster: &Lab) {
    let pause = sh("w1", &format!("grep -o 'lab.test/[^\"]*' {CONTAINERD}"));
    let rename = |from: &str, to: &str| format!("ctr -n k8s.io images tag {from} {to}; ctr -n k8s.io images rm {from}");
    let kept = "lab.test/kept:1";
    no_new_pod(cluster, [&rename(&pause, kept), &rename(kept, &pause)], "sandbox_fails", "sandbox image");
}

fn leftover_cni_config(cluster: &Lab) {
    let file = "/etc/cni/net.d/10-flannel.conflist";
    let damage = format!(r#"echo '{{"cniVersion":"0.3.1","name":"cbr0","plugins":[{{"type":"flannel"}}]}}' > {file}"#);
    no_new_pod(cluster, [&damage, &format!("rm {file}")], "sandbox_fails", "flannel");
}

fn pod_addresses_leaked(cluster: &Lab) {
    let damage = "mkdir -p /var/lib/cni/networks/lab; cd /var/lib/cni/networks/lab
        for n in $(seq 2 254); do printf 'leaked%s\\r\\neth0' $n > 10.244.21.$n; done";
    no_new_pod(cluster, [damage, "rm /var/lib/cni/networks/lab/10.*"], "sandbox_fails", "no IP addresses available");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_each_is_named_and_fixed() {
    stage_each(failures![
        cri_disabled,
        expired_certificate_in_the_kubeconfig,
        certificate_from_another_ca,
        kubeconfig_deleted,
        removed_flag,
        hostname_changed,
        old_endpoint_in_the_kubeconfig,
        clock_is_slow,
        no_inodes,
        resolv_conf_missing,
        cgroup_drivers_differ,
        pause_image_deleted,
        leftover_cni_config,
        pod_addresses_leaked,
    ]);
}
