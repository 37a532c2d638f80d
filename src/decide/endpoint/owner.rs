//! Whose address an endpoint is, which decides whether it may be given up without the operator's word.

use crate::model::name::HostName;
use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A control plane that answers SSH, whatever the state of its API server.
    Reachable(HostName),
    /// A control plane that is unreachable or blank.
    Gone,
    /// A load balancer, a floating address, or a host of which the cluster has no record left.
    Unknown,
}

pub struct ControlPlane {
    /// `Reachable` or `Gone`.
    pub owner: Owner,
    /// Its names too. A floating address that it merely holds is not among them.
    pub addresses: BTreeSet<String>,
}

impl Owner {
    /// `resolved` holds the addresses of `host`. A name that leads to several machines is a balancer of its own.
    pub fn of(host: &str, resolved: &BTreeSet<String>, control_planes: &[ControlPlane]) -> Self {
        let owns = |it: &&ControlPlane| {
            it.addresses.contains(host) || !resolved.is_empty() && resolved.is_subset(&it.addresses)
        };
        let found = control_planes.iter().filter(owns).min_by_key(|it| it.owner == Self::Gone);
        found.map_or(Self::Unknown, |it| it.owner.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(words: &str) -> BTreeSet<String> {
        words.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn only_the_address_of_a_control_plane_that_is_gone_counts_as_gone() {
        let plane = |name: &str, addresses, is_gone| ControlPlane {
            owner: if is_gone { Owner::Gone } else { Owner::Reachable(name.into()) },
            addresses: set(addresses),
        };
        // The Node of cp2 is not Ready, though its host answers.
        let planes =
            [plane("cp1", "cp1 10.0.0.1", true), plane("cp2", "10.0.0.2", true), plane("cp2", "cp2 10.0.0.2", false)];
        let cases = [
            ("10.0.0.1", "10.0.0.1", Owner::Gone),
            ("first.example", "10.0.0.1", Owner::Gone),
            ("10.0.0.2", "10.0.0.2", Owner::Reachable("cp2".into())),
            ("second.example", "10.0.0.2", Owner::Reachable("cp2".into())),
            ("api.example", "10.0.0.1 10.0.0.2", Owner::Unknown),
            ("api.example", "", Owner::Unknown),
            ("10.0.0.100", "10.0.0.100", Owner::Unknown),
        ];
        for (host, resolved, expected) in cases {
            assert_eq!(Owner::of(host, &set(resolved), &planes), expected, "{host} at {resolved}");
        }
    }
}
