//! Which CA is the cluster's, when its hosts disagree.

use crate::formats::certificate::{is_key_of, key_pins};
use crate::layout::facts::host::HostFacts;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// Of the CAs that the holders of the cluster's data know, the pin of the one that most kubelets verify the API
/// against.
pub fn cluster_ca(holders: &[&HostFacts], nodes: &[&HostFacts]) -> Option<String> {
    let known = holders.iter().flat_map(|facts| [&facts.ca, &facts.kubelet_ca]);
    let support = |pin: &String| {
        let kubelets = nodes.iter().filter(|facts| key_pins(&facts.kubelet_ca).contains(pin)).count();
        (kubelets, holders.iter().filter(|facts| holds(facts, pin)).count())
    };
    let mut pins: Vec<String> = known.filter_map(|pem| key_pins(pem).into_iter().next()).collect();
    // Sorted, so that the order of hosts breaks no tie.
    pins.sort();
    pins.dedup();
    if pins.len() == 1 { pins.pop() } else { pins.into_iter().max_by_key(support) }
}

/// The cluster's CA certificates, as one of its control-plane nodes has them. Empty if none of these hosts is one.
pub fn bundle<'a>(hosts: &[&'a HostFacts]) -> &'a str {
    let control_planes: Vec<&HostFacts> = hosts.iter().copied().filter(|facts| facts.is_control_plane()).collect();
    let pin = cluster_ca(&control_planes, hosts).unwrap_or_default();
    control_planes.into_iter().find(|facts| holds(facts, &pin)).map_or("", |facts| &facts.ca)
}

/// The pins of the CA `current`, and of those that it has replaced according to the hosts that hold it.
pub fn lineage<'a>(current: &str, hosts: impl IntoIterator<Item = &'a HostFacts>) -> Vec<String> {
    let holders = hosts.into_iter().filter(|facts| holds(facts, current));
    std::iter::once(current.to_owned()).chain(holders.flat_map(|facts| key_pins(&facts.retired_cas))).collect()
}

/// Whether two bundles have a CA in common.
pub fn overlap(one: &str, other: &str) -> bool {
    let pins = key_pins(one);
    key_pins(other).iter().any(|pin| pins.contains(pin))
}

pub fn holds(facts: &HostFacts, pin: &str) -> bool {
    key_pins(&facts.ca).iter().any(|own| own == pin)
}

pub fn foreign(host: &HostName, facts: &HostFacts) -> Fault {
    Fault::new(format!("{}/ca.crt on {host} is not the CA that the cluster's kubelets trust", facts.layout.pki_dir))
        .hint("restore the cluster's ca.crt and ca.key to that directory, from another control-plane node or a backup")
}

/// A file that only has the key's name would fail a join when it is too late to roll back.
pub fn require_key(host: &HostName, path: &str, key: &str, bundle: &str) -> Result<()> {
    if is_key_of(key, bundle) {
        return Ok(());
    }
    Err(Fault::new(format!("{path} on {host} is not the private key of the CA certificate beside it"))
        .hint("replace it with the right key, from another host or a backup"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{CA, FOREIGN_CA};

    fn host(ca: &str, kubelet_ca: &str) -> HostFacts {
        HostFacts { ca: ca.to_owned(), kubelet_ca: kubelet_ca.to_owned(), ..HostFacts::default() }
    }

    #[test]
    fn only_the_whole_key_of_a_ca_in_the_bundle_is_accepted() {
        let made = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap();
        let (key, own) = (made.signing_key.serialize_pem(), made.cert.pem());
        let accepts = |key: &str, bundle: &str| require_key(&"e1".into(), "/ca.key", key, bundle).is_ok();
        assert!(accepts(&key, &own) && accepts(&key, &format!("{CA}{own}")));
        assert!(accepts(&key.replace('\n', "\r\n"), &own));
        assert!(!accepts(&key, CA));
        for other in ["", "\n", &key[..key.len() / 2], &own] {
            assert!(!accepts(other, &own), "{other}");
        }
    }

    #[test]
    fn the_kubelets_decide_whichever_of_two_cas_is_the_true_one() {
        for (ours, theirs) in [(CA, FOREIGN_CA), (FOREIGN_CA, CA)] {
            let good = host(ours, ours);
            let overwritten = host(theirs, ours);
            let foreign = host(theirs, theirs);
            let expected = key_pins(ours).pop();
            assert_eq!(cluster_ca(&[&overwritten, &good], &[&overwritten, &good]), expected);
            assert_eq!(cluster_ca(&[&overwritten], &[&overwritten]), expected);
            assert_eq!(cluster_ca(&[&foreign, &good], &[&foreign, &good, &good]), expected);
            assert_eq!(cluster_ca(&[&good], &[&good, &foreign, &foreign]), expected, "another cluster's workers");
        }
        assert_eq!(cluster_ca(&[], &[&host(CA, CA)]), None);
    }
}
