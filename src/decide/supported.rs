//! Which versions and layouts the runbooks work on. docs/versions.md has the table.

use std::ops::RangeInclusive;

use crate::formats::version::{Version, tag};
use crate::layout::facts::api::ApiFacts;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::EVENTS_ENV_FILE;
use crate::model::fault::Fault;
use crate::model::name::HostName;

pub const KUBERNETES: RangeInclusive<Version> = Version::minor(1, 20)..=Version::minor(1, 37);
pub const ETCD: RangeInclusive<Version> = Version::minor(3, 4)..=Version::minor(3, 7);

/// What these hosts run that is outside the table. An image whose tag names no version is let through.
pub fn unsupported(hosts: &[(&HostName, &HostFacts)]) -> Vec<Fault> {
    // Beside members that we know, an API server without one uses those, or is a host that someone has been mending.
    let knows_members = hosts.iter().any(|(_, facts)| facts.etcd.is_some());
    let mut faults = Vec::new();
    for (host, facts) in hosts {
        faults.extend(facts.api.iter().filter_map(|api| outside(host, "Kubernetes", tag(&api.image), &KUBERNETES)));
        faults.extend(facts.etcd.iter().filter_map(|etcd| outside(host, "etcd", &etcd.version, &ETCD)));
        if facts.leftovers.iter().any(|path| path == EVENTS_ENV_FILE) {
            let fault = Fault::new(format!("{host} runs a second etcd for events ({EVENTS_ENV_FILE})"));
            faults.push(fault.hint("that layout is not supported; use Kubespray's own playbooks"));
        } else if !knows_members && facts.has_unknown_service() {
            faults.push(facts.no_etcd(host));
        } else if !knows_members && facts.api.as_ref().is_some_and(ApiFacts::has_external_etcd) {
            let fault =
                Fault::new(format!("the API server on {host} uses an external etcd, and no etcd member is reachable"));
            faults.push(
                fault.hint("list the etcd hosts in the group `etcd`; they must be set up with kubeadm or by Kubespray"),
            );
        }
    }
    faults
}

fn outside(host: &HostName, program: &str, version: &str, range: &RangeInclusive<Version>) -> Option<Fault> {
    let version = Version::find_minor(version).filter(|version| !range.contains(version))?;
    let next =
        if version < *range.start() { "do this by hand, then upgrade" } else { "use a newer version of runbook" };
    let known = format!("{} to {}", range.start(), range.end());
    Some(Fault::new(format!("{host} runs {program} {version}, and only {known} is supported")).hint(next))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::kubeadm::api_version::KubeadmApiVersion;

    #[test]
    fn a_release_outside_the_table_is_named() {
        let message = |image, range| outside(&"cp1".into(), "it", tag(image), range).map(|fault| fault.message);
        for image in ["r:5000/api:v1.20.0", "api:v1.37.2_vendor.1@sha256:1.1", "r:5000/api", "api:latest"] {
            assert_eq!(message(image, &KUBERNETES), None, "{image}");
        }
        assert_eq!(
            message("api:v1.19.16", &KUBERNETES).unwrap(),
            "cp1 runs it 1.19, and only 1.20 to 1.37 is supported"
        );
        assert!(message("etcd:3.8.0-0", &ETCD).is_some() && message("etcd:3.4.13-0", &ETCD).is_none());
        assert_eq!(message("etcd:3.7.0-0", &ETCD), None);
    }

    #[test]
    fn each_kubeadm_gets_a_configuration_that_it_reads() {
        use KubeadmApiVersion::{V1beta2, V1beta3, V1beta4};
        assert_eq!(
            [21, 22, 30, 31].map(|minor| KubeadmApiVersion::of(Version::minor(1, minor))),
            [V1beta2, V1beta3, V1beta3, V1beta4]
        );
    }
}
