//! The API endpoint after a rebuild.

use std::collections::BTreeSet;

use crate::formats::address::Address;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// An endpoint, as a node sees it.
pub struct Candidate {
    pub address: Address,
    pub resolved: BTreeSet<String>,
    /// Whether something accepts connections there, as a load balancer does without any backend.
    pub is_open: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub address: Address,
    /// The host that starts first.
    pub seed: HostName,
    /// Whether it leads to the new nodes only once the operator has seen to that.
    pub is_outside: bool,
}

/// `new` are the new hosts with their API servers' addresses, of which there is at least one.
pub fn choose(
    old: Option<Candidate>,
    requested: Option<Candidate>,
    new: &[(HostName, Address)],
    stale: &BTreeSet<String>,
) -> Result<Endpoint> {
    let (first, first_address) =
        new.first().ok_or_else(|| Fault::new("there is no new host").hint("name one in `new`"))?;
    let owner =
        |it: &Candidate| new.iter().find(|(_, own)| own.port == it.address.port && it.resolved.contains(&own.host));
    let is_gone = |it: &Candidate| owner(it).is_none() && !it.resolved.is_empty() && it.resolved.is_subset(stale);
    if let Some(requested) = requested.as_ref().filter(|it| is_gone(it) || it.resolved.is_empty()) {
        let why = if requested.resolved.is_empty() { "does not resolve on the nodes" } else { "leads to an old node" };
        return Err(Fault::new(format!("{} cannot be the endpoint: it {why}", requested.address))
            .hint("point it at the new hosts first, or leave `endpoint` out"));
    }
    // A floating address has gone with the nodes that held it.
    let still_works = |it: &Candidate| it.address.is_loopback() || owner(it).is_some() || it.is_open && !is_gone(it);
    Ok(match requested.or(old.filter(still_works)) {
        Some(chosen) => Endpoint {
            seed: owner(&chosen).map_or(first, |(host, _)| host).clone(),
            is_outside: owner(&chosen).is_none() && !chosen.address.is_loopback(),
            address: chosen.address,
        },
        None => Endpoint { address: first_address.clone(), seed: first.clone(), is_outside: false },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endpoint_stays_if_it_can_lead_to_the_new_hosts() {
        let at = |text: &str| Address::parse(text).unwrap();
        let new = [("a".into(), at("10.0.0.8")), ("b".into(), at("10.0.0.2"))];
        let candidate = |name: &str, resolved: &str, is_open| {
            Some(Candidate {
                address: at(name),
                resolved: resolved.split_terminator(',').map(str::to_owned).collect(),
                is_open,
            })
        };
        let cases = [
            (candidate("10.0.0.1", "10.0.0.1", false), None, "10.0.0.8:6443 from a"),
            (candidate("10.0.0.2", "10.0.0.2", false), None, "10.0.0.2:6443 from b"),
            (candidate("api", "10.0.0.1,10.0.0.2", false), None, "api:6443 from b"),
            (candidate("api", "10.0.0.1", false), None, "10.0.0.8:6443 from a"),
            (candidate("balancer", "10.0.0.99", true), None, "balancer:6443 from a, outside"),
            (candidate("10.0.0.99", "10.0.0.99", false), None, "10.0.0.8:6443 from a"),
            (None, candidate("10.0.0.99", "10.0.0.99", false), "10.0.0.99:6443 from a, outside"),
            (
                None,
                candidate("10.0.0.1", "10.0.0.1", false),
                "10.0.0.1:6443 cannot be the endpoint: it leads to an old node",
            ),
            (None, candidate("typo", "", false), "typo:6443 cannot be the endpoint: it does not resolve on the nodes"),
        ];
        for (old, requested, expected) in cases {
            let outcome = match choose(old, requested, &new, &["10.0.0.1".to_owned()].into()) {
                Ok(it) => format!("{} from {}{}", it.address, it.seed, if it.is_outside { ", outside" } else { "" }),
                Err(fault) => fault.message,
            };
            assert_eq!(outcome, expected);
        }
    }
}
