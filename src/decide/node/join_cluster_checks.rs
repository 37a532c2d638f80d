//! What the cluster, as opposed to the host itself, must allow before a host joins.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;

use super::identity::MatchesHost;
use super::roles::NodeRoles;
use crate::decide::etcd::membership::Membership;
use crate::decide::supported;
use crate::formats::address::Address;
use crate::formats::version::Version;
use crate::layout::facts::host::HostFacts;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::{HostName, NodeName};
use crate::model::shell::quote;

pub const PEER_PORT: u16 = 2380;

/// The version in kubeadm's ClusterConfiguration.
pub fn cluster_version(config: &Value) -> Result<Version> {
    let given = &config["kubernetesVersion"];
    let version = given.as_str().and_then(Version::find_minor);
    version.filter(|version| supported::KUBERNETES.contains(version)).ok_or_else(|| {
        let (oldest, newest) = supported::KUBERNETES.into_inner();
        Fault::new(format!("kubeadm-config gives the cluster's version as {given}"))
            .hint(format!("only Kubernetes {oldest} to {newest} is supported"))
    })
}

pub fn etcd_faults(
    membership: &Membership,
    config: &Value,
    version: Version,
    roles: NodeRoles,
    replacing: &[HostName],
) -> Vec<Fault> {
    let mut faults = Vec::new();
    let adds_learners = config["featureGates"]["EtcdLearnerMode"].as_bool().unwrap_or(version >= Version::minor(1, 29));
    if roles.etcd && membership.voters() == 1 && !adds_learners && membership.topology.is_stacked() {
        faults.push(
            Fault::new(
                "this kubeadm adds etcd members as voters, not learners, so the single-member etcd would lose quorum \
                 if the join failed",
            )
            .hint(
                "before 1.27, upgrade first; on 1.27 or later, set featureGates.EtcdLearnerMode to true: kubectl -n \
                 kube-system edit cm kubeadm-config",
            ),
        );
    }
    // kubeadm finds etcd through the API and the endpoint, either of which might lead it to the wrong one.
    for other in membership.outsiders.iter().filter(|other| !replacing.contains(other)) {
        faults.push(
            Fault::new(format!("{other} runs an etcd that is not part of this cluster"))
                .hint(format!("quarantine it first: runbook apply quarantine-member -i INVENTORY -e host={other}")),
        );
    }
    faults
}

/// `host` would join under this name and address.
pub fn require_no_clash(host: &HostName, name: &NodeName, address: &String, nodes: &[Node]) -> Result<()> {
    let Some(node) = nodes.iter().find(|node| *name == node.name() || node.addresses().contains(address)) else {
        return Ok(());
    };
    let hint = "give the host a unique hostname and address; for a host rebuilt in place, use remove-node first, or \
        run replace-master with the host as both `old` and `new`";
    Err(Fault::new(format!("{host} would join as {name} at {address}, which clashes with the Node {}", node.name()))
        .hint(hint))
}

/// `is_node` says that the host has a Node, and kubelet's credentials.
pub fn require_unused(host: &HostName, is_node: bool, membership: &Membership) -> Result<()> {
    let role = match (is_node, membership.healthy_hosts().contains(host)) {
        (true, _) => "a node",
        (false, true) => "an etcd member",
        (false, false) => return Ok(()),
    };
    Err(Fault::new(format!("{host} is not blank: it is {role} of this cluster")).hint(format!(
        "name a blank host, or take this one out first: runbook apply remove-node -i INVENTORY -e node={}",
        quote(host)
    )))
}

/// The hosts that will run etcd or an API server while the new one joins.
pub fn peers(membership: &Membership, host: &HostName, replacing: &[HostName]) -> BTreeSet<HostName> {
    let mut peers = BTreeSet::from_iter(membership.healthy_hosts().into_iter().chain(membership.api_hosts.clone()));
    let grows_first = membership.grows_first(replacing);
    peers.retain(|peer| peer != host && (grows_first || !replacing.contains(peer)));
    peers
}

/// The ports of a peer that a host at `address` must be able to reach.
pub fn needed_ports(peer: &HostFacts, is_donor: bool, roles: NodeRoles, address: &String) -> Vec<Address> {
    let mut ports = Vec::new();
    if let Some(etcd) = &peer.etcd {
        // The run lifts a fence before the join.
        if (roles.etcd || roles.api) && !peer.etcd_fence.contains(address) {
            ports.push(etcd.client.clone());
        }
        if roles.etcd {
            ports.push(Address { port: PEER_PORT, ..etcd.client.clone() });
        }
    }
    if roles.api || roles == NodeRoles::WORKER && is_donor {
        ports.extend(peer.api.iter().map(|api| api.address.clone()));
    }
    ports
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decide::etcd::sample::{external_membership, facts, membership, names, node};

    #[test]
    fn only_a_supported_version_is_joined() {
        assert_eq!(cluster_version(&json!({"kubernetesVersion": "v1.34.3"})), Ok(Version::minor(1, 34)));
        for config in [json!({}), json!({"kubernetesVersion": "stable"}), json!({"kubernetesVersion": "v1.12.0"})] {
            assert!(cluster_version(&config).is_err(), "{config}");
        }
    }

    #[test]
    fn a_host_that_the_cluster_uses_is_named_as_such() {
        let membership = membership(&[true, true, false]);
        let refusal = |host: &str, is_node| require_unused(&host.into(), is_node, &membership).map_err(|it| it.message);
        assert_eq!(refusal("w1", true).unwrap_err(), "w1 is not blank: it is a node of this cluster");
        assert_eq!(refusal("cp1", false).unwrap_err(), "cp1 is not blank: it is an etcd member of this cluster");
        assert_eq!(refusal("cp3", false), Ok(()), "rebuilt in place");
    }

    #[test]
    fn a_lone_stacked_member_is_joined_only_by_a_learner() {
        let gate = |is_on: bool| json!({"featureGates": {"EtcdLearnerMode": is_on}});
        let cases = [
            (membership(&[true]), json!({}), 28, 1),
            (membership(&[true]), gate(true), 28, 0),
            (membership(&[true]), json!({}), 29, 0),
            (membership(&[true]), gate(false), 30, 1),
            (membership(&[true; 2]), json!({}), 28, 0),
            (external_membership(&[true], "cp1"), json!({}), 28, 0),
        ];
        for (membership, config, minor, count) in cases {
            let faults = etcd_faults(&membership, &config, Version::minor(1, minor), NodeRoles::BOTH, &[]);
            assert_eq!(faults.len(), count, "1.{minor} with {config}");
        }
    }

    #[test]
    fn an_etcd_outside_the_cluster_must_go_first_unless_its_host_is_replaced() {
        let membership = Membership { outsiders: names("cp1"), ..membership(&[false, true, true]) };
        let faults =
            |old: &str| etcd_faults(&membership, &json!({}), Version::minor(1, 34), NodeRoles::BOTH, &names(old));
        assert_eq!(faults("cp1"), []);
        assert_eq!(faults("cp2")[0].message, "cp1 runs an etcd that is not part of this cluster");
    }

    #[test]
    fn a_name_or_an_address_that_a_node_has_is_refused() {
        for (name, address, is_free) in
            [("cp1", "10.0.0.4", false), ("cp4", "10.0.0.1", false), ("cp4", "10.0.0.10", true)]
        {
            assert_eq!(
                require_no_clash(&"new".into(), &name.into(), &address.into(), &[node(1, true)]).is_ok(),
                is_free,
                "{name} {address}"
            );
        }
    }

    #[test]
    fn an_old_host_is_a_peer_only_if_it_leaves_after_the_join() {
        assert_eq!(Vec::from_iter(peers(&membership(&[true; 3]), &"cp4".into(), &names("cp1"))), ["cp2", "cp3"]);
        assert_eq!(Vec::from_iter(peers(&membership(&[true; 2]), &"cp4".into(), &names("cp1"))), ["cp1", "cp2"]);
    }

    #[test]
    fn each_role_needs_its_own_ports() {
        let peer = HostFacts { etcd_fence: vec!["10.0.0.9".into()], ..facts(2, "3.5.16-0") };
        let cases: [(NodeRoles, bool, &str, &[u16]); 6] = [
            (NodeRoles::BOTH, false, "10.0.0.4", &[2379, 2380, 6443]),
            (NodeRoles::BOTH, false, "10.0.0.9", &[2380, 6443]),
            (NodeRoles { etcd: true, api: false }, true, "10.0.0.4", &[2379, 2380]),
            (NodeRoles { etcd: false, api: true }, false, "10.0.0.4", &[2379, 6443]),
            (NodeRoles::WORKER, true, "10.0.0.4", &[6443]),
            (NodeRoles::WORKER, false, "10.0.0.4", &[]),
        ];
        for (roles, is_donor, address, expected) in cases {
            let ports: Vec<u16> =
                needed_ports(&peer, is_donor, roles, &address.into()).iter().map(|it| it.port).collect();
            assert_eq!(ports, expected, "{roles:?}");
        }
    }
}
