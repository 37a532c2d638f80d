//! Whether two hosts' etcds are of one cluster, and whether a member is where its peers would look for it.

use std::net::IpAddr;

use crate::decide::node::identity::{Identity, MatchesHost};
use crate::formats::address::is_loopback;
use crate::model::etcd::{Member, Status};

/// What the etcd of one host says.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub identity: &'a Identity,
    pub status: &'a Status,
}

impl Report<'_> {
    /// Two members are of one cluster if each knows the other. The ID alone is not enough: a wiped first node keeps it.
    pub fn agrees_with(self, other: Report<'_>) -> bool {
        let lists = |status: &Status, id| status.members.iter().any(|member| member.id == id);
        self.status.cluster == other.status.cluster
            && lists(self.status, other.status.member)
            && (other.status.members.is_empty() || lists(other.status, self.status.member))
            && !self.is_copy_of(other)
    }

    /// One member ID on two etcds, as when a snapshot is restored with the same flags on each host.
    pub fn is_copy_of(self, other: Report<'_>) -> bool {
        self.status.member == other.status.member && self.identity.etcd_instance != other.identity.etcd_instance
    }
}

/// Whether none of the member's peer URLs leads to the host that runs it.
pub fn is_misplaced(member: &Member, host: &Identity, all: &[Identity]) -> bool {
    // Only the peers can resolve a name, so it passes unless it is known to mean another machine.
    let may_resolve_here = |name: &String| {
        name.parse::<IpAddr>().is_err() && !is_loopback(name) && all.iter().all(|other| !other.names.contains(name))
    };
    // Behind NAT, the address is on no interface and perhaps not in the inventory, but it is in the host's settings.
    let leads_here =
        |address: &String| host.owns(address) || host.advertised_peers.contains(address) || may_resolve_here(address);
    let addresses = member.addresses();
    !addresses.is_empty() && !addresses.iter().any(leads_here)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::membership::tests::member;
    use crate::decide::node::identity::tests::identity;

    #[test]
    fn a_peer_url_is_misplaced_only_if_nothing_ties_it_to_the_host() {
        let host = Identity {
            interfaces: ["172.16.0.1".to_owned()].into(),
            advertised_peers: ["198.51.100.1".to_owned()].into(),
            ..identity("cp1", "10.0.0.1")
        };
        let all = [host.clone(), identity("cp2", "10.0.0.2")];
        let cases = [
            ("https://10.0.0.1:2380", false),
            ("https://172.16.0.1:2380", false),
            ("https://198.51.100.1:2380", false),
            ("https://cp1:2380", false),
            ("https://etcd-a.example:2380", false),
            ("http://localhost:2380,https://10.0.0.1:2380", false),
            ("http://localhost:2380", true),
            ("https://127.0.0.1:2380", true),
            ("https://10.0.0.2:2380", true),
            ("https://cp2:2380", true),
            ("https://10.0.0.9:2380", true),
        ];
        for (urls, expected) in cases {
            let listed = Member { peer_urls: urls.split(',').map(str::to_owned).collect(), ..member(1) };
            assert_eq!(is_misplaced(&listed, &host, &all), expected, "{urls}");
        }
    }
}
