//! renew-certificates, judged by openssl on the live ports.

use crate::harness::{Lab, address, kubectl, lab, on, power, sh, start_workload, try_kubectl};
use crate::judge::{Writer, assert_serves};
use crate::support::{eventually, run};

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];
const HOSTS: [&str; 4] = ["cp1", "cp2", "cp3", "w1"];

/// The serial number at a port, if its certificate lasts 300 days.
pub fn served(host: &str, port: u16) -> Option<String> {
    let at = address(host);
    let ask =
        format!("echo | openssl s_client {at}:{port} 2> /dev/null | openssl x509 -noout -serial -checkend 25920000");
    Some(on(host, &ask)).filter(|ran| ran.code == Some(0)).map(|ran| ran.stdout)
}

fn come_back_from_expiry(cluster: &Lab) {
    let authorities =
        || CONTROL_PLANES.map(|host| sh(host, "find -L /etc/kubernetes/pki -name '*ca.*' | sort | xargs cat"));
    let (before, key) = (authorities(), sh("cp1", "cat /etc/kubernetes/pki/ca.key"));
    kubectl("cp1", "create configmap precious");
    for host in HOSTS {
        sh(host, "systemctl stop kubelet");
        lab(&["on", host, "sh", "-ec", include_str!("expire.sh"), "sh", &key]).exits(0);
    }
    power("stop", &HOSTS);
    power("start", &HOSTS);
    assert!(CONTROL_PLANES.iter().all(|host| try_kubectl(host, "get nodes").code != Some(0)));
    eventually("status names the runbook", 60, || cluster.status().stdout.contains("renew-certificates"));

    run(&mut cluster.apply("renew-certificates", &[])).exits(0).says(&["2021-01-01"]);
    assert_eq!(authorities(), before);
    for host in CONTROL_PLANES {
        assert!([6443, 2379].iter().all(|port| served(host, *port).is_some()), "on {host}");
    }
    assert!(HOSTS.iter().all(|host| served(host, 10250).is_some()));
    kubectl("cp3", "get configmap precious");
    assert_serves(&CONTROL_PLANES, &["w1"]);
    start_workload("cp1", "Deployment", "web", "w1");
    kubectl("cp2", "logs deployment/web");
}

pub fn renew_in_turn(cluster: &Lab) {
    let serials = || CONTROL_PLANES.map(|host| [6443, 2379].map(|port| served(host, port).unwrap())).concat();
    let (old, writer) = (serials(), Writer::start("cp3"));
    run(&mut cluster.apply("renew-certificates", &[])).exits(0);
    assert!(serials().iter().all(|serial| !old.contains(serial)));
    writer.assert_nothing_lost("cp1");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_certificates_are_renewed_after_they_have_all_ended_and_before() {
    let cluster = Lab::up("default");
    come_back_from_expiry(&cluster);
    renew_in_turn(&cluster);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_certificates_that_have_ended_are_renewed() {
    come_back_from_expiry(&Lab::up("kubespray"));
}
