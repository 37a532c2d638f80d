//! The steps that etcd can take from one version to another, in an upgrade or a restore.

use super::survey::Survey;
use crate::formats::flags::Flags;
use crate::formats::snapshot::Snapshot;
use crate::formats::version::{self, Version};
use crate::layout::paths::MANIFESTS_DIR;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

pub const ETCD_3_6: Version = Version::minor(3, 6);
const ETCD_3_7: Version = Version::minor(3, 7);
/// Up to this, etcd 3.5 can leave a promoted member a learner in its files, and 3.6 then does not start.
const LAST_UNSAFE_FOR_3_6: Version = Version::new(3, 5, 19);
/// etcd's guide to the upgrade requires it of every member.
const FIRST_SAFE_FOR_3_7: Version = Version::new(3, 6, 11);

/// 3.6 has a feature gate for each of these. Every other experimental flag only loses its prefix.
const GATES: [(&str, &str); 6] = [
    ("compact-hash-check-enabled", "CompactHashCheck"),
    ("enable-lease-checkpoint", "LeaseCheckpoint"),
    ("enable-lease-checkpoint-persist", "LeaseCheckpointPersist"),
    ("initial-corrupt-check", "InitialCorruptCheck"),
    ("stop-grpc-service-on-defrag", "StopGRPCServiceOnDefrag"),
    ("txn-mode-write-with-shared-buffer", "TxnModeWriteWithSharedBuffer"),
];
const EDIT_CONFIG: &str = "kubectl -n kube-system edit cm kubeadm-config";
pub const ONE_AT_A_TIME: &str = "wait until `runbook status` is healthy before the next";

/// The minor version that kubeadm's configuration names, which kubeadm then installs in place of its own choice.
pub fn pinned(config: &Value) -> Option<Version> {
    config["etcd"]["local"]["imageTag"].as_str().and_then(Version::find_minor)
}

/// The minor version of etcd that kubeadm installs with this version of Kubernetes.
pub fn installed_by(target: Version, pinned: Option<Version>) -> Version {
    pinned.unwrap_or(match target.minor {
        ..=21 => Version::minor(3, 4),
        22..=33 => Version::minor(3, 5),
        34..=36 => ETCD_3_6,
        37.. => ETCD_3_7,
    })
}

/// How to move stacked members from this image to another patch, from the same registry.
pub fn patch_by_hand(image: &str, patch: Version) -> String {
    let tag = version::tag(image);
    let name = image.split('@').next().unwrap_or(image);
    let repository = name.strip_suffix(&format!(":{tag}")).unwrap_or(name);
    // etcd's own tags start with a `v`, and those of Kubernetes end in a revision.
    let new_tag = match patch.to_string() {
        own if tag.starts_with('v') => own,
        own => format!("{}-0", own.trim_start_matches('v')),
    };
    format!(
        "on one control-plane node at a time, pull {repository}:{new_tag}, run `sudo sed -i \
         's|{image}|{repository}:{new_tag}|' {MANIFESTS_DIR}/etcd.yaml`, and {ONE_AT_A_TIME}"
    )
}

pub struct StackedMember {
    pub host: HostName,
    pub version: Version,
    pub image: String,
    /// The text of kubeadm's patches for etcd on that host.
    pub patches: String,
}

/// An upgrade of Kubernetes, as it bears on a stacked etcd.
pub struct EtcdUpgrade {
    pub target: Version,
    pub pinned: Option<Version>,
    /// `etcd.local.extraArgs`. kubeadm writes the manifests afresh, so only these and the patches reach the new etcd.
    pub extra_args: Flags,
    pub members: Vec<StackedMember>,
}

/// What 3.6 and 3.7 take in place of `--experimental-NAME`.
fn replacement(name: &str) -> String {
    match GATES.iter().find(|(flag, _)| *flag == name) {
        Some((_, "InitialCorruptCheck")) => "--feature-gates=InitialCorruptCheck=VALUE".to_owned(),
        // The flag replaces kubeadm's own, which sets that first gate.
        Some((_, gate)) => format!("--feature-gates=InitialCorruptCheck=true,{gate}=VALUE"),
        None => format!("--{name}"),
    }
}

impl EtcdUpgrade {
    pub fn objections(&self) -> Vec<Fault> {
        let next = installed_by(self.target, self.pinned);
        let oldest = self.members.iter().min_by_key(|member| member.version);
        let mut faults = Vec::from_iter(oldest.and_then(|member| self.step_fault(member, next)));
        if next >= ETCD_3_7 {
            faults.extend(self.flag_faults(next));
        }
        faults
    }

    fn step_fault(&self, member: &StackedMember, next: Version) -> Option<Fault> {
        let StackedMember { host, version, image, .. } = member;
        let pin = |minor: Version| {
            format!("for this upgrade, set etcd.local.imageTag to the latest {minor} version: {EDIT_CONFIG}")
        };
        let (problem, hint) = if version.minor + 1 < next.minor {
            ("skips a minor version", pin(Version::minor(version.major, version.minor + 1)))
        } else if next == ETCD_3_6 && *version <= LAST_UNSAFE_FOR_3_6 {
            let patch = "upgrade to the latest patch of the current minor version first".to_owned();
            ("is not safe", if self.pinned.is_some() { pin(version.without_patch()) } else { patch })
        } else if next == ETCD_3_7 && *version < FIRST_SAFE_FOR_3_7 {
            let how = patch_by_hand(image, FIRST_SAFE_FOR_3_7);
            ("is not safe", format!("every member must run {FIRST_SAFE_FOR_3_7} or later first: {how}"))
        } else {
            return None;
        };
        let target = self.target;
        Some(
            Fault::new(format!("{target} installs etcd {next}, and the step from etcd {version} on {host} {problem}"))
                .hint(hint),
        )
    }

    fn flag_faults(&self, next: Version) -> Vec<Fault> {
        let fault = |name: &str, place: &str, edit: &str| {
            Fault::new(format!("etcd {next} does not start with --experimental-{name}, which is in {place}")).hint(
                format!(
                    "replace it with {} in {MANIFESTS_DIR}/etcd.yaml on one node at a time, and {ONE_AT_A_TIME}; then \
                     do the same {edit}",
                    replacement(name)
                ),
            )
        };
        let in_config = format!("in kubeadm-config: {EDIT_CONFIG}");
        let configured = self.extra_args.0.iter().filter_map(|(name, _)| name.strip_prefix("experimental-"));
        let mut faults: Vec<Fault> = configured.map(|name| fault(name, "etcd.local.extraArgs", &in_config)).collect();
        for member in &self.members {
            let place = format!("etcd's patches on {}", member.host);
            let lines = member.patches.lines().filter(|line| !line.trim_start().starts_with('#'));
            let words = lines.flat_map(|line| line.split(|it: char| !it.is_ascii_alphanumeric() && it != '-'));
            let names = words.filter_map(|word| word.strip_prefix("--experimental-"));
            faults.extend(names.map(|name| fault(name, &place, "in the patches")));
        }
        faults
    }
}

/// etcd migrates older data when it starts, but does not start on that of a later minor version.
pub fn require_readable(snapshot: &Snapshot, survey: &Survey, members: &[HostName]) -> Result<()> {
    let Some(written) = snapshot.etcd else { return Ok(()) };
    let running = |host: &HostName| Version::find_minor(survey.state(host)?.etcd_version());
    let versions = members.iter().filter_map(|host| Some((running(host)?, host)));
    let Some((oldest, host)) = versions.min().filter(|(oldest, _)| *oldest < written) else { return Ok(()) };
    Err(Fault::new(format!(
        "the snapshot {} is from etcd {written}, and {host} has etcd {oldest}, which cannot start on it",
        snapshot.location
    ))
    .hint(format!("use a snapshot from etcd {oldest} or earlier, or first install etcd {written} on every member")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decide::etcd::host_state::EtcdProcessState::Stopped;
    use crate::decide::etcd::sample::{host_state, names, survey};

    fn upgrade(target: &str, tag: Option<&str>, members: &[&str]) -> EtcdUpgrade {
        let member = |(tag, n): (&&str, u32)| StackedMember {
            host: HostName::new(format!("cp{n}")),
            version: Version::find(tag).unwrap(),
            image: format!("r/etcd:{tag}"),
            patches: String::new(),
        };
        EtcdUpgrade {
            target: Version::parse(target).unwrap(),
            pinned: pinned(&json!({"etcd": {"local": {"imageTag": tag}}})),
            extra_args: Flags::default(),
            members: members.iter().zip(1..).map(member).collect(),
        }
    }

    fn said(upgrade: &EtcdUpgrade) -> Vec<String> {
        upgrade.objections().into_iter().map(|it| format!("{}; {}", it.message, it.hint.unwrap())).collect()
    }

    #[test]
    fn kubeadm_installs_its_own_etcd_unless_a_tag_is_pinned() {
        for (minor, etcd) in [(21, 4), (22, 5), (33, 5), (34, 6), (36, 6), (37, 7)] {
            assert_eq!(installed_by(Version::new(1, minor, 0), None), Version::minor(3, etcd), "1.{minor}");
            assert_eq!(installed_by(Version::new(1, minor, 0), Some(ETCD_3_6)), ETCD_3_6, "1.{minor}");
        }
    }

    #[test]
    fn only_a_step_that_etcd_supports_is_allowed() {
        for (target, tag, members, objection) in [
            ("1.34.3", None, vec!["3.5.21-0"], ""),
            ("1.34.3", None, vec!["3.5.21-0", "3.5.16-0"], "v3.5.16 on cp2 is not safe; upgrade to the latest patch"),
            ("1.34.3", Some("3.5.21-0"), vec!["3.5.16-0"], ""),
            ("1.33.5", Some("v3.6.5"), vec!["3.5.16-0"], "imageTag to the latest 3.5 version"),
            ("1.34.3", None, vec!["3.4.13-0"], "skips a minor version"),
            ("1.37.0", None, vec!["3.5.26-0"], "imageTag to the latest 3.6 version"),
            ("1.37.0", Some("3.6.11-0"), vec!["3.5.26-0"], ""),
            ("1.37.0", None, vec!["3.6.11-0", "3.6.8-0"], "'s|r/etcd:3.6.8-0|r/etcd:3.6.11-0|'"),
            ("1.36.2", Some("v3.7.0"), vec!["v3.6.10"], "'s|r/etcd:v3.6.10|r/etcd:v3.6.11|'"),
            ("1.37.0", None, vec!["3.7.0-0", "3.6.11-0"], ""),
            ("1.36.2", None, vec!["3.6.5-0"], ""),
            ("1.36.2", None, vec!["3.7.0-0"], ""),
        ] {
            let found = said(&upgrade(target, tag, &members));
            assert!(
                found.len() == usize::from(!objection.is_empty()) && found.concat().contains(objection),
                "{target} {tag:?}: {found:?}"
            );
        }
    }

    #[test]
    fn an_experimental_flag_is_refused_with_its_replacement() {
        for (target, flag, patches, replaced_by) in [
            ("1.37.0", "experimental-memory-mlock", "", "with --memory-mlock in"),
            ("1.37.0", "experimental-compact-hash-check-enabled", "", "Check=true,CompactHashCheck=VALUE"),
            ("1.37.0", "experimental-initial-corrupt-check", "", "--feature-gates=InitialCorruptCheck=VALUE"),
            ("1.37.0", "quota-backend-bytes", "value: '--experimental-corrupt-check-time=1h'", "with --corrupt-check"),
            ("1.37.0", "quota-backend-bytes", "# --experimental-corrupt-check-time=1h", ""),
            ("1.36.2", "experimental-memory-mlock", "", ""),
        ] {
            let mut planned = upgrade(target, None, &["3.6.11-0"]);
            planned.extra_args = Flags(vec![(flag.to_owned(), "true".to_owned())]);
            planned.members[0].patches = patches.to_owned();
            let found = said(&planned);
            assert!(
                found.len() == usize::from(!replaced_by.is_empty()) && found.concat().contains(replaced_by),
                "{flag} {patches}: {found:?}"
            );
        }
    }

    #[test]
    fn a_snapshot_of_a_later_minor_version_is_refused() {
        let on_3_5 = survey([host_state(1, &[1], Stopped, 5)]);
        for (minor, is_readable) in [(None, true), (Some(4), true), (Some(5), true), (Some(6), false)] {
            let snapshot = Snapshot { etcd: minor.map(|minor| Version::minor(3, minor)), ..Snapshot::default() };
            assert_eq!(require_readable(&snapshot, &on_3_5, &names("cp1")).is_ok(), is_readable, "{minor:?}");
        }
    }
}
