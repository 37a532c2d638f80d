//! A node that joins equals its peers.

use crate::harness::{Lab, address, kubectl, lab, on, power, sh, start_workload};
use crate::support::run;

const KUBELET_UNIT: &str = "/etc/systemd/system/kubelet.service";

/// Has these nodes' kubelets list each other, as Kubespray's hardening does.
pub fn give_allow_lists(nodes: &[&str]) {
    let addresses: Vec<String> = nodes.iter().map(|node| address(node)).collect();
    let allow = format!("IPAddressAllow=localhost {}", addresses.join(" "));
    for node in nodes {
        sh(node, &format!("sed -i '/^Restart=/a {allow}' {KUBELET_UNIT}; systemctl daemon-reload"));
    }
}

/// Requires that each of these commands succeeds on the host, and names all that do not.
#[track_caller]
pub fn assert_all_hold(host: &str, checks: &[&str]) {
    let failed: Vec<&&str> = checks.iter().filter(|check| on(host, check).code != Some(0)).collect();
    assert!(failed.is_empty(), "on {host}, these do not hold: {failed:#?}");
}

fn write(host: &str, path: &str, text: &str) {
    lab(&["on", host, "sh", "-ec", r#"mkdir -p "${0%/*}"; echo "$1" > "$0""#, path, text]).exits(0);
}

/// Sets up the pod network by hand, so that a test is about something else alone.
fn install_network(host: &str) {
    let template = "/etc/cni/net.d/lab.conflist.template";
    write(host, template, &sh("cp2", &format!("cat {template}")));
    sh(host, "install -D -t /opt/cni/bin /usr/lib/cni/*; sysctl -q net.ipv4.ip_forward=1");
}

fn capacity(node: &str) -> String {
    kubectl("cp2", &format!("get node {node} -o jsonpath={{.status.capacity.pods}}"))
}

/// What Kubespray gives a control-plane node and kubeadm does not.
pub fn assert_set_up_by_kubespray(host: &str) {
    let pods = format!("test {} = 77", capacity(host));
    assert_all_hold(
        host,
        &[
            &pods,
            "systemctl is-enabled k8s-certs-renew.timer && systemctl is-active k8s-certs-renew.timer",
            "test -x /usr/local/bin/k8s-certs-renew.sh",
            "test $(sysctl -n net.ipv4.ip_local_reserved_ports) = 30000-32767",
            "grep -qr ip_local_reserved_ports /etc/sysctl.d",
            "test -x /opt/cni/bin/ptp -a -s /etc/cni/net.d/lab.conflist",
            "test -x /usr/local/bin/etcdctl.sh",
            "openssl x509 -in /etc/ssl/etcd/ssl/member-$(hostname).pem -noout -text | grep -q etcd.kube-system.svc",
        ],
    );
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_blank_host_becomes_like_its_peers() {
    let cluster = Lab::up("kubespray");
    install_network("cp4");
    power("stop", &["cp1"]);
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0);
    assert_set_up_by_kubespray("cp4");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_blank_host_gets_the_cni_files() {
    let cluster = Lab::up("kubespray");
    sh("cp4", "sysctl -q net.ipv4.ip_forward=1");
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    start_workload("cp2", "Deployment", "web", "cp4");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_new_node_does_not_take_a_resolver_that_it_lacks() {
    let cluster = Lab::up("kubespray");
    let resolver = "/run/systemd/resolve/resolv.conf";
    sh(
        "w1",
        &format!(
            "install -D /etc/resolv.conf {resolver}; cd /etc/kubernetes; sed -i /^resolvConf:/d kubelet-config.yaml
            echo resolvConf: {resolver} >> kubelet-config.yaml; systemctl restart kubelet"
        ),
    );
    // The operator has prepared the host by hand, with a copy of the peer's unit.
    install_network("cp4");
    write("cp4", KUBELET_UNIT, &sh("w1", &format!("cat {KUBELET_UNIT}")));
    sh("cp4", "systemctl stop kubelet; rm -r /usr/lib/systemd/system/kubelet.service*");
    sh("cp4", "systemctl daemon-reload; systemctl -q reenable kubelet");
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    start_workload("cp2", "Deployment", "web", "cp4");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_worker_joins_a_cluster_without_anonymous_access() {
    let cluster = Lab::up("kubespray");
    kubectl("cp2", "-n kube-public delete rolebinding kubeadm:bootstrap-signer-clusterinfo");
    install_network("cp4");
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    kubectl("cp2", "wait --for=condition=Ready node/cp4 --timeout=0s");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_host_that_its_node_role_has_prepared_joins() {
    let cluster = Lab::up("kubespray");
    let proxy = "/etc/kubernetes/manifests/nginx-proxy.yml";
    write("cp4", proxy, &sh("w1", &format!("cat {proxy}")));
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    assert_eq!(capacity("cp4"), "77");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_new_node_is_added_to_the_kubelets_allow_lists() {
    let cluster = Lab::up("kubespray");
    let nodes = ["cp1", "cp2", "cp3", "w1"];
    give_allow_lists(&nodes);
    install_network("cp4");
    run(&mut cluster.apply("add-worker", &["new=cp4"])).exits(0);
    for node in nodes.iter().chain(&["cp4"]) {
        let allowed = sh(node, "systemctl show -p IPAddressAllow kubelet");
        assert!(allowed.contains(&address("cp4")) && allowed.contains(&address("cp2")), "on {node}: {allowed}");
    }
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_new_node_gets_its_peers_kubelet_flags_and_both_of_its_addresses() {
    let cluster = Lab::up("default");
    let ipv6 = |host: &str| format!("fd00::{}", address(host).rsplit('.').next().unwrap());
    for host in ["cp1", "cp2", "cp3"] {
        let flags = format!("--max-pods=63 --node-labels=a=b --node-ip={},{}", address(host), ipv6(host));
        sh(
            host,
            &format!(
                "ip address add {}/64 dev eth0 nodad; cd /var/lib/kubelet
                sed -i -E 's/ ?--node-ip=[0-9.]*//; s/\"$/ {flags}\"/' kubeadm-flags.env; systemctl restart kubelet",
                ipv6(host)
            ),
        );
    }
    sh("cp4", "sysctl -q net.ipv4.ip_forward=1");
    power("stop", &["cp1"]);
    let refused = run(&mut cluster.replace("plan", "cp1", "cp4"));
    sh("cp4", &format!("ip address add {}/64 dev eth0 nodad", ipv6("cp4")));
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0);

    let node = |path: &str| kubectl("cp2", &format!("get node cp4 -o jsonpath={{{path}}}"));
    assert_eq!(
        [capacity("cp4"), node(".metadata.labels.a"), node(".status.addresses[?(@.type=='InternalIP')].address")],
        ["63".to_owned(), "b".to_owned(), format!("{} {}", address("cp4"), ipv6("cp4"))]
    );
    refused.exits(3).says(&["it has no address in the network of fd00::"]);
}
