//! Which CA is the cluster's, when its hosts disagree.

use crate::formats::certificate::{is_key_of, key_pins};
use crate::formats::host_file::HostFile;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::certificates::Authority;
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

/// Checks the key of each CA among a host's files. A missing key passes, because the CA may be external.
pub fn require_keys(host: &HostName, facts: &HostFacts, files: &[&HostFile]) -> Result<()> {
    let text = |path: &str| files.iter().find(|file| file.path.as_os_str() == path).map(|file| file.text());
    let of_kubeadm = Authority::ALL.map(|authority| {
        let stem = format!("{}/{}", facts.layout.pki_dir, authority.file());
        (format!("{stem}.key"), text(&format!("{stem}.crt")))
    });
    let of_service = facts.service_member().map(|etcd| (etcd.ca_key_path(), Some(etcd.credentials.ca.clone())));
    for (path, bundle) in of_kubeadm.into_iter().chain(of_service) {
        if let (Some(key), Some(bundle)) = (text(&path), bundle) {
            require_key(host, &path, &key, &bundle)?;
        }
    }
    Ok(())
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
    fn a_wrong_key_of_any_ca_is_named_and_a_missing_one_passes() {
        let made = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap();
        let (key, own, facts) = (made.signing_key.serialize_pem(), made.cert.pem(), HostFacts::default());
        let check = |files: &[&HostFile]| require_keys(&"cp1".into(), &facts, files);
        for name in ["ca", "front-proxy-ca", "etcd/ca"] {
            let file =
                |end: &str, text: &str| HostFile::of_text(&format!("{}/{name}.{end}", facts.layout.pki_dir), text);
            assert!(check(&[&file("crt", &own), &file("key", &key)]).is_ok());
            assert!(check(&[&file("crt", &own)]).is_ok());
            for (certificate, key) in [(CA, key.as_str()), (own.as_str(), "")] {
                let fault = check(&[&file("crt", certificate), &file("key", key)]).unwrap_err();
                assert!(fault.message.contains(&format!("/{name}.key on cp1")), "{}", fault.message);
            }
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
