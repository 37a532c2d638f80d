//! Kubespray with settings other than its defaults, and firewalls around a new host. All share one boot.

use crate::harness::{Lab, address, lab, on, sh};
use crate::judge::Before;
use crate::new_node::assert_all_hold;
use crate::support::{Ran, eventually, run};

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];
const ENDPOINT: &str = "lb-apiserver.kubernetes.local";
const PROXY_FILES: [&str; 2] = ["/etc/nginx/nginx.conf", "/etc/kubernetes/manifests/nginx-proxy.yml"];
const PROXY_WORKS: &str = "curl -skf -m 5 https://127.0.0.1:6443/readyz";

fn plan(cluster: &Lab) -> Ran {
    run(&mut cluster.replace("plan", "cp1", "cp4"))
}

fn edit_config_map(name: &str, edit: &str) {
    let kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system";
    sh("cp2", &format!("{kubectl} get cm {name} -o yaml | sed '{edit}' | {kubectl} replace -f -"));
}

fn with_firewall(host: &str, rule: &str, work: impl FnOnce() -> Ran) -> Ran {
    let table = "add table inet own; add chain inet own input { type filter hook input priority 0; }";
    sh(host, &format!("nft '{table}; add rule inet own input {rule}'"));
    let ran = work();
    sh(host, "nft delete table inet own");
    ran
}

fn a_firewall_is_told_from_a_closed_port(cluster: &Lab) {
    for (port, verdict) in [
        (2380, "reject with icmpx admin-prohibited"),
        (2380, "reject"),
        (6443, "reject with tcp reset"),
        (10250, "drop"),
    ] {
        let refused = with_firewall("cp4", &format!("tcp dport {port} {verdict}"), || plan(cluster)).exits(3);
        let said = refused.says(&[&format!("a firewall blocks port {port} of cp4")]).all();
        assert!(!said.contains("blocks port 2379"), "{said}");
    }
    let rule = format!("ip saddr {} tcp dport 2380 reject", address("cp4"));
    with_firewall("cp3", &rule, || plan(cluster)).exits(3).says(&["cp4 cannot reach cp3"]);

    let listen = || cluster.apply_steps("- {hosts: cp4, kubeadm.test_ports: {member: true, api_server: true}}");
    with_firewall("cp4", "tcp dport 2379 reject with tcp reset", listen).exits(3).says(&["blocks port 2379 of cp4"]);
    assert_eq!(sh("cp4", "ss -Hltn sport = 2379"), "");
}

/// It leaves swap on.
fn swap_follows_the_kubelets_own_file(cluster: &Lab) {
    edit_config_map("kubelet-config", "/failSwapOn/d");
    let swaps = r"Filename Type Size Used Priority\n/swap file 1 0 -2\n";
    sh("cp4", &format!("printf '{swaps}' > /root/swaps; mount --bind /root/swaps /proc/swaps"));
    let set = |value: bool| {
        for host in CONTROL_PLANES {
            sh(host, &format!("sed -i 's/^failSwapOn:.*/failSwapOn: {value}/' /etc/kubernetes/kubelet-config.yaml"));
        }
    };
    set(true);
    plan(cluster).exits(3).says(&["cp4 has swap enabled"]);
    set(false);
    plan(cluster).exits(0);
}

/// It leaves kubeadm in /opt/bin on the old host, and in the inventory's `bin_dir` on the new one.
fn kubeadm_is_found_outside_the_path(cluster: &Lab) {
    for host in ["cp1", "cp4"] {
        sh(host, "mkdir -p /srv/bin /opt/bin; mv /usr/local/bin/kubeadm /srv/bin/");
    }
    plan(cluster).exits(3).says(&["cp1 has no kubeadm", "cp4 has no working kubeadm"]);
    sh("cp1", "mv /srv/bin/kubeadm /opt/bin/");
    let inventory = std::fs::read_to_string(cluster.inventory()).unwrap();
    let edited = inventory.replace("cp4 ansible_host", "cp4 bin_dir=/srv/bin ansible_host");
    std::fs::write(cluster.inventory(), edited).unwrap();
    plan(cluster).exits(0);
}

fn a_worker_without_ssh_keeps_the_api(cluster: &Lab) {
    with_firewall("w1", "tcp dport 22 drop", || plan(cluster)).exits(0);
}

/// It leaves the name pointing at the old host.
fn the_endpoints_name_comes_from_a_peer(cluster: &Lab) {
    edit_config_map("kubeadm-config", &format!("s/controlPlaneEndpoint: .*/controlPlaneEndpoint: {ENDPOINT}:6443/"));
    let point_at = |target: &str| {
        for host in CONTROL_PLANES {
            sh(host, &format!("sed -i /{ENDPOINT}/d /etc/hosts; echo {target} {ENDPOINT} >> /etc/hosts"));
        }
    };
    point_at("127.0.0.1");
    plan(cluster).exits(3).says(&[&format!("cp4 cannot resolve {ENDPOINT}")]);
    point_at(&address("cp1"));
    plan(cluster).exits(0).says(&["write /etc/hosts"]);
}

/// The kubeconfigs of Kubespray 2.31, and the proxy that comes with `kube_apiserver_bind_address`.
fn bind_to_own_address(host: &str) {
    let own = address(host);
    let first = address("cp1");
    sh(
        host,
        &format!(
            "cd /etc/kubernetes
            sed -i 's|server: .*|server: https://{own}:6443|' *.conf
            sed -i 's|server: .*|server: https://{first}:6443|' admin.conf
            sed 's|^\\( *\\)- --advertise-address=.*|&\\n\\1- --bind-address={own}|' manifests/kube-apiserver.yaml > new
            systemctl stop kubelet
            mv new manifests/kube-apiserver.yaml
            pkill -9 '^kube-(apiserver|controller|scheduler)'
            systemctl start kubelet"
        ),
    );
    let is_bound = format!("ss -Hltn src {own}:6443 | grep -q . && curl -skf -m 5 https://{own}:6443/readyz");
    eventually("the API server is back", 180, || on(host, &is_bound).code == Some(0));
    for path in PROXY_FILES {
        let text = sh("w1", &format!("cat {path}"));
        lab(&["on", host, "sh", "-ec", r#"mkdir -p "${0%/*}"; echo "$1" > "$0""#, path, &text]).exits(0);
    }
    eventually("the proxy works", 180, || on(host, PROXY_WORKS).code == Some(0));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_with_its_own_settings_the_first_node_is_replaced() {
    let cluster = Lab::up("kubespray");
    a_firewall_is_told_from_a_closed_port(&cluster);
    swap_follows_the_kubelets_own_file(&cluster);
    kubeadm_is_found_outside_the_path(&cluster);
    a_worker_without_ssh_keeps_the_api(&cluster);
    the_endpoints_name_comes_from_a_peer(&cluster);
    for host in CONTROL_PLANES {
        bind_to_own_address(host);
    }

    let before = Before::note("cp2", "cp1");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0).says(&["the peers can connect to 2379, 2380"]);
    before.assert_replaced(["cp2", "cp3", "cp4"]);
    for host in ["cp2", "cp3", "cp4"] {
        assert_all_hold(
            host,
            &[
                PROXY_WORKS,
                "kubectl --kubeconfig /etc/kubernetes/admin.conf get --raw /readyz",
                &format!("grep -q {}:6443 {}", address("cp4"), PROXY_FILES[0]),
                &format!("! grep -q {}:6443 {}", address("cp1"), PROXY_FILES[0]),
                &format!("getent hosts {ENDPOINT}"),
            ],
        );
    }
    assert_all_hold("cp1", &["test ! -e /etc/kubernetes/kubelet.conf"]);
}
