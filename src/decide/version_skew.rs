//! Whether a cluster may go to a release, by Kubernetes' policy on version skew.

use std::collections::BTreeMap;

use super::supported::KUBERNETES;
use crate::formats::version::Version;
use crate::model::Value;
use crate::model::fault::Fault;
use crate::model::name::{HostName, NodeName};

/// Up to this, etcd 3.5 can leave a promoted member a learner in its files, and 3.6 then does not start.
const LAST_UNSAFE_ETCD: Version = Version::new(3, 5, 19);
/// From this release on, kubeadm brings etcd 3.6.
const BRINGS_NEXT_ETCD: Version = Version::minor(1, 34);
pub const NEXT_ETCD: Version = Version::minor(3, 6);

/// The version of etcd that kubeadm's configuration names, which kubeadm then installs in place of its own choice.
pub fn pinned_etcd(config: &Value) -> Option<Version> {
    config["etcd"]["local"]["imageTag"].as_str().and_then(Version::find_minor)
}

/// Whether the cluster has etcd 3.6 or later after the upgrade.
pub fn brings_next_etcd(target: Version, pinned: Option<Version>) -> bool {
    pinned.map_or(target.without_patch() >= BRINGS_NEXT_ETCD, |pinned| pinned >= NEXT_ETCD)
}

/// What runs now, by host or Node.
#[derive(Default)]
pub struct Running {
    pub api_servers: BTreeMap<HostName, Version>,
    pub kubelets: BTreeMap<NodeName, Version>,
    /// The oldest member.
    pub etcd: Option<Version>,
    pub pinned_etcd: Option<Version>,
}

impl Running {
    /// Each API server's version by its host's name, and each kubelet's by its Node's.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &Version)> {
        let api_servers = self.api_servers.iter().map(|(host, version)| (host.as_str(), version));
        api_servers.chain(self.kubelets.iter().map(|(node, version)| (node.as_str(), version)))
    }

    pub fn objections(&self, target: Version) -> Vec<Fault> {
        let minor = target.minor;
        let mut faults = Vec::new();
        if !KUBERNETES.contains(&target.without_patch()) {
            let (oldest, newest) = KUBERNETES.into_inner();
            return vec![
                Fault::new(format!("{target} is not supported")).hint(format!("choose one of {oldest} to {newest}")),
            ];
        }
        if let Some((host, now)) = self.versions().find(|(_, now)| **now > target) {
            faults.push(
                Fault::new(format!("{host} runs {now}, which is newer than {target}"))
                    .hint("downgrades are not supported; choose that version or a later one"),
            );
        }
        if let Some((host, now)) = self.api_servers.iter().find(|(_, now)| now.minor + 1 < minor) {
            let next = Version::minor(now.major, now.minor + 1);
            faults.push(
                Fault::new(format!("{host} runs {now}, and {target} skips a minor version"))
                    .hint(format!("upgrade to {next} first")),
            );
        }
        let may_trail = |now: &Version| if *now < Version::minor(1, 25) { 2 } else { 3 };
        for (node, now) in self.kubelets.iter().filter(|(_, now)| now.minor + may_trail(now) < minor) {
            faults.push(
                Fault::new(format!("the kubelet of {node} runs {now}, too old for an API server of {target}")).hint(
                    "first run this upgrade with the control plane's current version, to bring the kubelets up to that \
                     version",
                ),
            );
        }
        if let Some(etcd) = self.etcd.filter(|etcd| *etcd <= LAST_UNSAFE_ETCD)
            && brings_next_etcd(target, self.pinned_etcd)
        {
            let hint = match self.pinned_etcd {
                Some(_) => {
                    "for this upgrade, set etcd.local.imageTag to the latest 3.5 version: kubectl -n kube-system edit \
                     cm kubeadm-config"
                }
                None => "upgrade to the latest patch of the current minor version first",
            };
            let message =
                format!("{target} installs etcd {NEXT_ETCD}, and etcd {etcd} cannot be upgraded to it safely");
            faults.push(Fault::new(message).hint(hint));
        }
        faults
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_within_the_policy_is_allowed() {
        let release = |text: &str| Version::find(text).unwrap();
        for (api, kubelet, etcd, target, objection) in [
            ("v1.33.4", "v1.31.0-vendor", "3.5.21-0", "1.34.3", ""),
            ("v1.34.3", "v1.33.4", "3.6.4", "1.34.3", ""),
            ("v1.32.9", "v1.32.9", "3.5.21", "1.34.0", "skips a minor"),
            ("v1.33.4", "v1.33.4", "3.5.21", "1.33.3", "newer than"),
            ("v1.33.4", "v1.30.0", "3.5.21", "1.34.3", "too old"),
            ("v1.26.0", "v1.24.0", "3.5.6", "1.27.0", "too old"),
            ("v1.33.4", "v1.33.4", "3.5.16-0", "1.34.3", "etcd 3.6"),
            ("v1.37.0", "v1.37.0", "3.6.4", "1.38.0", "not supported"),
        ] {
            let one = |text| [("h".into(), release(text))].into();
            let etcd = Some(release(etcd));
            let running = Running {
                api_servers: one(api),
                kubelets: [("h".into(), release(kubelet))].into(),
                etcd,
                pinned_etcd: None,
            };
            let said: Vec<String> =
                running.objections(Version::parse(target).unwrap()).into_iter().map(|it| it.message).collect();
            assert!(
                said.len() == usize::from(!objection.is_empty()) && said.concat().contains(objection),
                "{target}: {said:?}"
            );
        }
        assert!(["1.34", "latest", "1.34.3; x", "1.34.x"].iter().all(|text| Version::parse(text).is_err()));
    }

    #[test]
    fn a_pinned_tag_decides_which_etcd_comes() {
        for (target, tag, comes) in [
            ("1.33.5", None, false),
            ("1.34.0", None, true),
            ("1.34.0", Some("3.5.21-0"), false),
            ("1.33.5", Some("v3.6.5"), true),
        ] {
            let pinned = pinned_etcd(&serde_json::json!({"etcd": {"local": {"imageTag": tag}}}));
            assert_eq!(brings_next_etcd(Version::parse(target).unwrap(), pinned), comes, "{target} {tag:?}");
        }
    }
}
