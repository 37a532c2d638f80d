//! The connections that hosts must be able to make to each other.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;

use super::host::HostHealth;
use crate::decide::node::identity::MatchesHost;
use crate::formats::address::Address;
use crate::model::name::HostName;

const KUBELET_PORT: u16 = 10250;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    EtcdPeer,
    EtcdClient,
    Kubelet,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub from: HostName,
    pub to: HostName,
    pub address: Address,
    pub service: Service,
}

/// Only those to a port on which the other host listens: a closed one then means a firewall or a route.
pub fn needed(hosts: &[(&HostName, &HostHealth)], nodes: &BTreeMap<HostName, &Node>) -> Vec<Connection> {
    let mut needed = Vec::new();
    for (from, source) in hosts.iter().filter(|(_, it)| it.facts.etcd.is_some() || it.facts.api.is_some()) {
        let api = source.facts.api.as_ref();
        let etcd_servers = api.map(|api| api.etcd_servers()).unwrap_or_default();
        // With an egress selector, the API server reaches kubelets through a tunnel.
        let dials_kubelets = api.is_some_and(|api| api.flags.get("egress-selector-config-file").is_none());
        for (to, target) in hosts.iter().filter(|(to, _)| to != from) {
            let etcd = target.facts.etcd.as_ref();
            let peer_url = etcd.filter(|_| source.facts.etcd.is_some()).and_then(|it| it.peer_url.split(',').next());
            let node_address =
                nodes.get(*to).filter(|_| dials_kubelets).and_then(|it| it.addresses().into_iter().next());
            let addresses = [
                (Service::EtcdPeer, peer_url.and_then(|url| Address::parse(url).ok())),
                (Service::EtcdClient, etcd.map(|it| it.client.clone()).filter(|it| etcd_servers.contains(it))),
                (Service::Kubelet, node_address.map(|host| Address { host, port: KUBELET_PORT })),
            ];
            for (service, address) in addresses {
                let Some(address) = address.filter(|it| target.listening.contains(&it.port)) else { continue };
                let is_fenced = target.facts.etcd_fence.iter().any(|it| source.facts.addresses.contains(it));
                if !is_fenced && !target.facts.lacks_address(&address.host) {
                    needed.push(Connection { from: (*from).clone(), to: (*to).clone(), address, service });
                }
            }
        }
    }
    needed
}
