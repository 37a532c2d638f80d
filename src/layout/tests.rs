//! Each layout is told from the facts of its hosts.

use super::distribution::Distribution::{Kubeadm, Kubespray};
use super::etcd::EtcdDeployment::{StaticPod, Systemd};
use super::etcd::EtcdTopology::{External, Stacked};
use super::facts::host::HostFacts;
use crate::formats::sections::Sections;
use crate::shell::rig::{HostKind, Rig};

#[test]
fn the_script_tells_the_distribution_the_deployment_and_the_topology_apart() {
    let cases = [
        (Rig::blank(), (None, None, Stacked)),
        (Rig::new(HostKind::Kubeadm), (Some(Kubeadm), Some(StaticPod), Stacked)),
        (Rig::new(HostKind::KubeadmWithExternalEtcd), (Some(Kubeadm), None, External)),
        (Rig::new(HostKind::Kubespray), (Some(Kubespray), Some(Systemd), External)),
        (Rig::new(HostKind::KubesprayEtcdOnly), (Some(Kubespray), Some(Systemd), External)),
    ];
    for (rig, expected) in cases {
        let facts = rig.facts();
        assert_eq!((facts.layout.distribution, facts.layout.etcd, facts.layout.topology), expected);
        assert_eq!(facts.etcd.map(|etcd| etcd.deployment), expected.1);
    }
}

#[test]
fn etcds_environment_file_does_not_make_a_kubeadm_node_kubesprays() {
    for kind in [HostKind::Kubeadm, HostKind::KubeadmWithExternalEtcd] {
        let rig = Rig::new(kind);
        rig.write("/etc/etcd.env", "ETCD_NAME=old\n");
        assert_eq!(rig.facts().layout.distribution, Some(Kubeadm));
    }
}

/// What `facts.sh` has printed on a host of the lab, with private keys left out.
pub fn recorded(name: &str) -> HostFacts {
    let path = format!("{}/tests/fixtures/facts/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    HostFacts::parse(&Sections::parse(&std::fs::read_to_string(path).unwrap(), "---section"), 0.0)
}

#[test]
fn the_facts_of_real_hosts_are_read() {
    let mut described = String::new();
    for name in ["kubeadm-control-plane", "kubeadm-worker", "kubespray-control-plane", "kubespray-worker"] {
        let facts = recorded(name);
        let etcd = facts.etcd.as_ref().map(|etcd| format!("{} with data in {}", etcd.client, etcd.data_dir));
        let api = facts.api.as_ref().map(|api| api.address.to_string());
        let endpoint = facts.endpoint.as_ref().map(ToString::to_string);
        described +=
            &format!("{name}\n  {:?}\n  etcd {etcd:?}\n  API server {api:?}, endpoint {endpoint:?}\n", facts.layout);
        described += &format!("  has joined: {}, has a server list: {}\n", facts.has_joined(), facts.has_server_list());
    }
    insta::assert_snapshot!("recorded_facts", described);
}
