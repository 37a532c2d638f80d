//! Whether a cluster may go to a release, by Kubernetes' policy on version skew.

use std::collections::BTreeMap;

use super::supported::KUBERNETES;
use crate::formats::version::Version;
use crate::model::fault::Fault;
use crate::model::name::{HostName, NodeName};

/// What runs now, by host or Node.
#[derive(Default)]
pub struct Running {
    pub api_servers: BTreeMap<HostName, Version>,
    pub kubelets: BTreeMap<NodeName, Version>,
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
        faults
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_within_the_policy_is_allowed() {
        let release = |text: &str| Version::find(text).unwrap();
        for (api, kubelet, target, objection) in [
            ("v1.33.4", "v1.31.0-vendor", "1.34.3", ""),
            ("v1.34.3", "v1.33.4", "1.34.3", ""),
            ("v1.32.9", "v1.32.9", "1.34.0", "skips a minor"),
            ("v1.33.4", "v1.33.4", "1.33.3", "newer than"),
            ("v1.33.4", "v1.30.0", "1.34.3", "too old"),
            ("v1.26.0", "v1.24.0", "1.27.0", "too old"),
            ("v1.37.0", "v1.37.0", "1.38.0", "not supported"),
        ] {
            let running = Running {
                api_servers: [("h".into(), release(api))].into(),
                kubelets: [("h".into(), release(kubelet))].into(),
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
}
