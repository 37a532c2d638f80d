//! change-address

use super::without_outage;
use crate::harness::{Lab, address, etcdctl, kubectl, lab, power, sh};
use crate::support::run;

pub const RUNBOOK: &str = "change-address";

/// Gives the host the address that belongs to the name `like`, beside its own, and puts that in the inventory.
pub fn add_address(cluster: &Lab, host: &str, like: &str) {
    let (old, new) = (address(host), address(like));
    sh(host, &format!("ip address add {new}/24 dev eth0"));
    for file in [cluster.inventory(), cluster.home(".ssh/known_hosts")] {
        std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace(&old, &new)).unwrap();
    }
}

/// The host comes up with only the new address.
pub fn renumber(cluster: &Lab, host: &str, like: &str) {
    let (old, new) = (address(host), address(like));
    let gateway = sh(host, "ip route show default | cut -d' ' -f3");
    sh(host, &format!("ip address del {old}/24 dev eth0"));
    add_address(cluster, host, like);
    sh(host, &format!("ip route add default via {gateway}"));
    power("stop", &[host]);
    power("start", &[host]);
    sh(host, &format!("hosts=$(sed s/{old}/{new}/ /etc/hosts); echo \"$hosts\" > /etc/hosts"));
}

pub fn assert_moved(via: &str, host: &str, like: &str) {
    let new = address(like);
    let node = format!("kubectl --kubeconfig /etc/kubernetes/admin.conf get --raw /api/v1/nodes/{host}");
    assert!(sh(via, &node).contains(&format!(r#""type":"InternalIP","address":"{new}""#)));
    assert_eq!(sh(via, &format!("{node}/proxy/healthz")), "ok");
    if host.starts_with("cp") {
        assert!(etcdctl(via, "member list").to_string().contains(&format!("{new}:2380")));
        sh(
            host,
            &format!("kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://{new}:6443 get --raw /readyz"),
        );
        assert_eq!(
            sh(host, &format!("grep -rlwF {} /etc/kubernetes/manifests /etc/kubernetes/*.conf || :", address(host))),
            ""
        );
    }
}

pub fn move_a_worker(cluster: &Lab) {
    run(&mut cluster.apply(RUNBOOK, &["node=w2"])).exits(0).says(&["w2 already uses"]);
    add_address(cluster, "w2", "w8");
    run(&mut cluster.apply(RUNBOOK, &["node=w2"])).exits(0);
    assert_moved("cp1", "w2", "w8");
}

pub fn follow_the_only_control_plane(cluster: &Lab) {
    renumber(cluster, "cp1", "cp8");
    let finding = cluster.await_cause("address_changed", "is no longer on the host");
    cluster.obey(crate::diagnose::finding(&finding, "address_changed"), &[]).exits(0);
    assert_moved("cp1", "cp1", "cp8");
    sh("w1", &format!("ss -Htnp state established dst {}:6443 | grep -q kubelet", address("cp8")));
}

/// The balancer is given the new address beside the old one, as its operator would do first.
pub fn move_a_living_control_plane(cluster: &Lab) {
    add_address(cluster, "cp3", "cp8");
    let backend = format!("  server cp3-new {}:6443", address("cp8"));
    sh("lb1", &format!("echo '{backend}' >> /etc/haproxy/haproxy.cfg; systemctl reload haproxy"));
    without_outage(|| run(&mut cluster.apply(RUNBOOK, &["node=cp3"])).exits(0));
    assert_moved("cp1", "cp3", "cp8");
    kubectl("cp1", "wait --for=condition=Ready node cp3 --timeout=0s");
    lab(&["etcd", "cp1", "endpoint", "health", "--cluster"]).exits(0);
}
