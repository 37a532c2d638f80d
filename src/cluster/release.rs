//! Which releases the runbooks work on, and how those differ. docs/versions.md has the table.

use std::ops::RangeInclusive;

use super::etcd_service::EVENTS_SETTINGS;
use super::facts::{ApiFacts, HostFacts};
use crate::model::fault::Fault;

pub const KUBERNETES: RangeInclusive<Version> = Version(1, 20)..=Version(1, 37);
pub const ETCD: RangeInclusive<Version> = Version(3, 4)..=Version(3, 6);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The major and minor numbers in `Kubernetes v1.34.3` and the like.
    pub fn find(text: &str) -> Option<Self> {
        let mut numbers = text.split_whitespace().last()?.trim_start_matches('v').split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// Whether its kubelet can drive Docker by itself.
    pub fn has_dockershim(self) -> bool {
        self < Self(1, 24)
    }

    /// The ConfigMap that holds the kubelets' configuration.
    pub fn kubelet_config(self) -> String {
        if self < Self(1, 24) { format!("kubelet-config-{self}") } else { "kubelet-config".to_owned() }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// A version of kubeadm's configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    V1beta2,
    V1beta3,
    V1beta4,
}

impl Dialect {
    /// The newest that this kubeadm reads.
    pub fn of(kubeadm: Version) -> Self {
        match kubeadm {
            _ if kubeadm < Version(1, 22) => Self::V1beta2,
            _ if kubeadm < Version(1, 31) => Self::V1beta3,
            _ => Self::V1beta4,
        }
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::V1beta2 => "kubeadm.k8s.io/v1beta2",
            Self::V1beta3 => "kubeadm.k8s.io/v1beta3",
            Self::V1beta4 => "kubeadm.k8s.io/v1beta4",
        }
    }
}

/// An image's tag; empty if it has none.
pub fn tag(image: &str) -> &str {
    let name = image.split('@').next().and_then(|name| name.rsplit('/').next());
    name.and_then(|name| name.split_once(':')).map_or("", |(_, tag)| tag)
}

/// What these hosts run that is outside the table. An image whose tag names no version is let through.
pub fn unsupported(hosts: &[(&str, &HostFacts)]) -> Vec<Fault> {
    // Beside members that we know, an API server without one uses those, or is a host that someone has been mending.
    let knows_members = hosts.iter().any(|(_, facts)| facts.etcd.is_some());
    let mut faults = Vec::new();
    for (host, facts) in hosts {
        faults.extend(facts.api.iter().filter_map(|api| outside(host, "Kubernetes", tag(&api.image), &KUBERNETES)));
        faults.extend(facts.etcd.iter().filter_map(|etcd| outside(host, "etcd", &etcd.version, &ETCD)));
        if facts.leftovers.iter().any(|path| path == EVENTS_SETTINGS) {
            let fault = Fault::new(format!("{host} runs a second etcd for events ({EVENTS_SETTINGS})"));
            faults.push(fault.hint("that layout is not supported; use Kubespray's own playbooks"));
        } else if !knows_members && facts.has_unknown_service() {
            faults.push(facts.no_etcd(host));
        } else if !knows_members && facts.api.as_ref().is_some_and(ApiFacts::has_external_etcd) {
            let fault =
                Fault::new(format!("the API server on {host} uses an external etcd, and no member is in reach"));
            faults.push(fault.hint("list its hosts in the group `etcd`; it must be set up as Kubespray does it"));
        }
    }
    faults
}

fn outside(host: &str, program: &str, version: &str, range: &RangeInclusive<Version>) -> Option<Fault> {
    let version = Version::find(version).filter(|version| !range.contains(version))?;
    let next = if version < *range.start() { "do this by hand, then upgrade" } else { "use a newer runbook" };
    let known = format!("{} to {}", range.start(), range.end());
    Some(Fault::new(format!("{host} runs {program} {version}, and only {known} is supported")).hint(next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_outside_the_table_is_named() {
        let message = |image, range| outside("cp1", "it", tag(image), range).map(|fault| fault.message);
        for image in ["r:5000/api:v1.20.0", "api:v1.37.2_vendor.1@sha256:1.1", "r:5000/api", "api:latest"] {
            assert_eq!(message(image, &KUBERNETES), None, "{image}");
        }
        assert_eq!(
            message("api:v1.19.16", &KUBERNETES).unwrap(),
            "cp1 runs it 1.19, and only 1.20 to 1.37 is supported"
        );
        assert!(message("etcd:3.7.0-0", &ETCD).is_some() && message("etcd:3.4.13-0", &ETCD).is_none());
    }

    #[test]
    fn each_kubeadm_gets_a_configuration_that_it_reads() {
        use Dialect::{V1beta2, V1beta3, V1beta4};
        assert_eq!([21, 22, 30, 31].map(|minor| Dialect::of(Version(1, minor))), [V1beta2, V1beta3, V1beta3, V1beta4]);
    }
}
