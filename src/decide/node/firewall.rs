//! The connections that peers must be able to open to a new host, and whether a firewall stops them.

use std::collections::{BTreeMap, BTreeSet};

use super::join_checks::KUBELET_PORT;
use super::join_cluster_checks::PEER_PORT;
use super::roles::NodeRoles;
use crate::formats::address::{Address, Reach};
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::text;

const CLIENT_PORT: u16 = 2379;

#[derive(Clone, Debug)]
pub struct Connection {
    pub from: HostName,
    pub to: Address,
}

pub struct NewHost<'a> {
    pub roles: NodeRoles,
    /// The address of its Node.
    pub address: &'a str,
    /// The address of its etcd and its API server in the others' lists.
    pub reached_at: &'a str,
    pub api_port: u16,
}

/// What this peer will connect to on the new host.
pub fn inbound(peer: &HostFacts, new: &NewHost<'_>) -> Vec<Address> {
    let roles = new.roles;
    let has_kubelet = roles.api || roles == NodeRoles::WORKER;
    // With Konnectivity, an API server does not connect to the kubelets itself.
    let calls_kubelets = peer.api.as_ref().is_some_and(|api| api.flags.get("egress-selector-config-file").is_none());
    let ports = [
        (roles.etcd && peer.api.is_some(), new.reached_at, CLIENT_PORT),
        (roles.etcd && peer.etcd.is_some(), new.reached_at, PEER_PORT),
        (roles.api && peer.api.is_some(), new.reached_at, new.api_port),
        (has_kubelet && calls_kubelets, new.address, KUBELET_PORT),
    ];
    let needed = ports.into_iter().filter(|(is_needed, ..)| *is_needed);
    needed.map(|(_, host, port)| Address { host: host.to_owned(), port }).collect()
}

/// Whether connections to ports where nothing listens may all have reached the host.
///
/// A firewall's rejection looks like a closed port to the peer, but the host's TCP counts only its own resets.
/// `resets` is how many it has sent meanwhile. Other traffic can only raise that, so `false` is certain.
pub fn may_have_arrived(results: &[Reach], resets: Option<usize>) -> bool {
    let refused = results.iter().filter(|result| **result == Reach::Closed).count();
    !results.contains(&Reach::Silent) && resets.is_none_or(|resets| resets >= refused)
}

/// Wildcards, because a translated address is on none of the host's interfaces.
pub fn listen_addresses(connections: &[Connection]) -> BTreeSet<String> {
    let wildcard = |to: &Address| if to.host.contains(':') { "[::]" } else { "0.0.0.0" };
    connections.iter().map(|connection| format!("{}:{}", wildcard(&connection.to), connection.to.port)).collect()
}

/// One fault for each port.
pub fn faults(host: &HostName, blocked: &[Connection]) -> Vec<Fault> {
    let mut peers_by_port = BTreeMap::<(u16, &str), Vec<&HostName>>::new();
    for Connection { from, to } in blocked {
        peers_by_port.entry((to.port, to.host.as_str())).or_default().push(from);
    }
    let mut faults = Vec::new();
    for ((port, address), peers) in peers_by_port {
        let peers = text::list(&peers);
        faults.push(Fault::new(format!("a firewall blocks port {port} of {host} ({address}) for {peers}")).hint(
            format!(
                "open TCP {port} on {host} and on the way there; with firewalld, run: firewall-cmd --permanent \
                 --add-port={port}/tcp && firewall-cmd --reload"
            ),
        ));
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::facts;
    use crate::formats::address::Reach::{Closed, Open, Silent};
    use crate::formats::flags::Flags;

    #[test]
    fn each_kind_of_peer_needs_its_own_ports() {
        let stacked = facts(2, "3.5.16-0");
        let only_etcd = HostFacts { api: None, ..stacked.clone() };
        let mut tunnelled = stacked.clone();
        tunnelled.api.as_mut().unwrap().flags = Flags::of_text("--egress-selector-config-file=/e.yaml");
        let cases = [
            (&stacked, NodeRoles::BOTH, "nat:2379 nat:2380 nat:8443 own:10250"),
            (&stacked, NodeRoles { etcd: true, api: false }, "nat:2379 nat:2380"),
            (&stacked, NodeRoles { etcd: false, api: true }, "nat:8443 own:10250"),
            (&stacked, NodeRoles::WORKER, "own:10250"),
            (&only_etcd, NodeRoles::BOTH, "nat:2380"),
            (&only_etcd, NodeRoles::WORKER, ""),
            (&tunnelled, NodeRoles::WORKER, ""),
        ];
        for (peer, roles, expected) in cases {
            let new = NewHost { roles, address: "own", reached_at: "nat", api_port: 8443 };
            let found: Vec<String> = inbound(peer, &new).iter().map(Address::to_string).collect();
            assert_eq!(found.join(" "), expected, "{roles:?}");
        }
    }

    #[test]
    fn a_refusal_that_the_host_has_not_counted_is_a_firewalls() {
        let cases: [(&[Reach], Option<usize>, bool); 7] = [
            (&[Closed, Closed], Some(2), true),
            (&[Closed, Closed], Some(9), true),
            (&[Closed, Closed], Some(1), false),
            (&[Closed], Some(0), false),
            (&[Closed], None, true),
            (&[Open], Some(0), true),
            (&[Silent], Some(9), false),
        ];
        for (results, resets, expected) in cases {
            assert_eq!(may_have_arrived(results, resets), expected, "{results:?} with {resets:?}");
        }
    }

    #[test]
    fn each_port_is_named_and_listened_on_once() {
        let connections = [("cp2", "10.0.0.4:2380"), ("cp2", "[fd00::4]:10250"), ("cp3", "10.0.0.4:2380")]
            .map(|(from, to)| Connection { from: from.into(), to: Address::parse(to).unwrap() });
        assert_eq!(Vec::from_iter(listen_addresses(&connections)), ["0.0.0.0:2380", "[::]:10250"]);
        let messages: Vec<String> = faults(&"cp4".into(), &connections).into_iter().map(|it| it.message).collect();
        assert_eq!(
            messages,
            [
                "a firewall blocks port 2380 of cp4 (10.0.0.4) for cp2, cp3",
                "a firewall blocks port 10250 of cp4 (fd00::4) for cp2"
            ]
        );
    }
}
