//! The keys and settings that all control-plane nodes must share.

use indexmap::{IndexMap, IndexSet};

use super::host::HostHealth;
use super::majority::Sides;
use crate::formats::certificate;
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER};
use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::text;

const CLIENT_CAS: &str = "client-ca-file";
const VERIFYING_KEYS: &str = "service-account-key-file";
pub const ENCRYPTION_CONFIG: &str = "encryption-provider-config";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shared {
    PublicKeys,
    SigningKey,
    /// During a rotation the bundles differ, and have a CA in common.
    Authorities,
    EncryptionKeys,
    Value,
}

const SHARED: [(&str, &str, Shared); 12] = [
    (API_SERVER, "service-account-signing-key-file", Shared::SigningKey),
    (CONTROLLER_MANAGER, "service-account-private-key-file", Shared::SigningKey),
    (API_SERVER, VERIFYING_KEYS, Shared::PublicKeys),
    (API_SERVER, CLIENT_CAS, Shared::Authorities),
    (API_SERVER, "requestheader-client-ca-file", Shared::Authorities),
    (API_SERVER, "etcd-cafile", Shared::Authorities),
    (API_SERVER, ENCRYPTION_CONFIG, Shared::EncryptionKeys),
    (API_SERVER, "service-account-issuer", Shared::Value),
    (API_SERVER, "api-audiences", Shared::Value),
    (API_SERVER, "service-cluster-ip-range", Shared::Value),
    (API_SERVER, "etcd-prefix", Shared::Value),
    (CONTROLLER_MANAGER, "cluster-cidr", Shared::Value),
];

/// All in which the same hosts differ from the others.
pub struct Difference {
    pub sides: Sides,
    /// Files and flags.
    pub subjects: IndexSet<String>,
    has_encryption_keys: bool,
}

/// Whether a flag names a file of keys, of which only a hash may leave the host.
pub fn names_keys(flag: &str) -> bool {
    SHARED.iter().any(|(_, name, kind)| *name == flag && matches!(kind, Shared::SigningKey | Shared::EncryptionKeys))
}

/// `None` if it cannot be told, as when the file is missing.
fn value(health: &HostHealth, pod: &'static str, flag: &str, kind: Shared) -> Option<Vec<String>> {
    let flags = health.flags(pod)?;
    let files = health.files_of(pod, flag).into_iter().map(|(_, file)| file).filter(|file| !file.is_empty);
    let mut values: Vec<String> = match kind {
        Shared::Value => return Some(flags.all(flag).map(str::to_owned).collect()),
        Shared::EncryptionKeys if flags.get(flag).is_none() => return Some(Vec::new()),
        // With several keys to verify them, each node may sign tokens with its own.
        Shared::SigningKey if value(health, API_SERVER, VERIFYING_KEYS, Shared::PublicKeys)?.len() > 1 => return None,
        Shared::SigningKey | Shared::EncryptionKeys => files.map(|file| file.key_hash.clone()).collect(),
        Shared::PublicKeys => files.flat_map(|file| certificate::block_hashes(&file.pem)).collect(),
        Shared::Authorities => files.flat_map(|file| certificate::key_pins(&file.pem)).collect(),
    };
    values.sort();
    Some(values).filter(|values| !values.is_empty())
}

pub fn differences(hosts: &[(&HostName, &HostHealth)]) -> Vec<Difference> {
    let mut found = IndexMap::<Sides, Difference>::new();
    for (pod, flag, kind) in SHARED {
        let values: Vec<_> = hosts.iter().filter_map(|(host, it)| Some((*host, value(it, pod, flag, kind)?))).collect();
        let agree = |one: &Vec<String>, other: &Vec<String>| match kind {
            Shared::Authorities => one.iter().any(|pin| other.contains(pin)),
            _ => one == other,
        };
        // The kubelets have kept the CA that the cluster had when they joined.
        let witnesses =
            hosts.iter().filter(|_| flag == CLIENT_CAS).map(|(_, it)| certificate::key_pins(&it.facts.kubelet_ca));
        let Some(sides) = Sides::with_witnesses(&values, &Vec::from_iter(witnesses), agree) else { continue };
        let path = hosts.iter().find_map(|(_, health)| Some(health.files_of(pod, flag).first()?.0.clone()));
        let empty = || Difference { sides: sides.clone(), subjects: IndexSet::new(), has_encryption_keys: false };
        let difference = found.entry(sides.clone()).or_insert_with(empty);
        difference.subjects.insert(path.unwrap_or(format!("--{flag} of {pod}")));
        difference.has_encryption_keys |= kind == Shared::EncryptionKeys;
    }
    found.into_values().collect()
}

impl Difference {
    pub fn fault(&self) -> Fault {
        let (most, others) = (text::list(&self.sides.most), text::list(&self.sides.others));
        let subjects = text::list(&Vec::from_iter(&self.subjects));
        let fix = if self.has_encryption_keys {
            // Each side may have written Secrets that only its own keys can read.
            "give every control-plane node an encryption configuration with the keys of all of them, and delete no key"
                .to_owned()
        } else if self.sides.is_tie {
            "find out which side the cluster has always had, by the files' dates or a backup, and copy its version to \
             the other"
                .to_owned()
        } else {
            format!("keep a copy of what {others} has, and replace it with the version of {most}")
        };
        Fault::new(format!(
            "all control-plane nodes must have the same {subjects}; the version on {others} is not that on {most}"
        ))
        .hint(format!("{fix}. Then run on each changed node:\n  sudo pkill '^kube-(apiserver|controller)'"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{CA, FOREIGN_CA};
    use crate::decide::health::sample::{PKI, control_plane, edit_manifest};

    /// What differs once cp3 is changed, and whether that is a tie.
    fn found(count: u64, change: impl Fn(&mut HostHealth)) -> Vec<(String, bool)> {
        let mut hosts: Vec<_> = (4 - count..=3).map(|n| (HostName::new(format!("cp{n}")), control_plane(n))).collect();
        change(&mut hosts.last_mut().unwrap().1);
        let all = differences(&hosts.iter().map(|(host, health)| (host, health)).collect::<Vec<_>>());
        assert!(all.iter().all(|it| it.sides.others == ["cp3"]));
        all.iter().map(|it| (text::list(&Vec::from_iter(&it.subjects)).replace(PKI, ""), it.sides.is_tie)).collect()
    }

    #[test]
    fn the_odd_node_is_named_and_a_ca_rotation_is_no_difference() {
        let new_key = |health: &mut HostHealth| health.files.get_mut(&format!("{PKI}/sa.key")).unwrap().key_hash += "2";
        let with_ca = |pem: String| {
            move |it: &mut HostHealth| it.files.get_mut(&format!("{PKI}/ca.crt")).unwrap().pem = pem.clone()
        };
        assert_eq!(found(3, |_| ()), []);
        assert_eq!(found(3, new_key), [("/sa.key".to_owned(), false)]);
        assert_eq!(found(2, new_key), [("/sa.key".to_owned(), true)]);
        assert_eq!(found(3, with_ca(FOREIGN_CA.to_owned())), [("/ca.crt".to_owned(), false)]);
        assert_eq!(found(3, with_ca(format!("{FOREIGN_CA}{CA}"))), []);
        assert_eq!(found(2, with_ca(FOREIGN_CA.to_owned())), [("/ca.crt".to_owned(), false)]);
        assert_eq!(found(3, |health| health.files.clear()), []);
        let range = found(3, |health| edit_manifest(health, API_SERVER, "10.96.0.0/12", "10.97.0.0/16"));
        assert_eq!(range, [("--service-cluster-ip-range of kube-apiserver".to_owned(), false)]);
    }
}
