//! Each layout is told from the facts of its hosts.

use super::distribution::Distribution::{Kubeadm, Kubespray};
use super::etcd::EtcdDeployment::{StaticPod, Systemd};
use super::etcd::EtcdTopology::{External, Stacked};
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
