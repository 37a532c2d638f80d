//! Whether a kubelet starts on a host with cgroup v1. From 1.35 it does so only with `failCgroupV1: false`, and
//! kubeadm's check of the system fails even then.

use crate::formats::flags::Flags;
use crate::formats::version::Version;
use crate::model::Value;
use crate::model::fault::{Fault, Result};

const FIRST_TO_FAIL: Version = Version::minor(1, 35);
/// The name of kubeadm's check.
pub const SYSTEM_CHECK: &str = "SystemVerification";

/// Whether this version's kubelet and kubeadm object to cgroup v1.
pub fn rejects_v1(version: Version) -> bool {
    version >= FIRST_TO_FAIL
}

/// What a kubelet will be started with.
pub struct KubeletSettings<'a> {
    pub config: &'a Value,
    pub flags: &'a Flags,
    /// The text of kubeadm's patches for its configuration.
    pub patches: &'a str,
}

impl KubeletSettings<'_> {
    /// A flag outweighs the file. A patch has no reason to name the setting but to turn it off.
    fn allow_v1(&self) -> bool {
        match self.flags.get("fail-cgroupv1") {
            Some(value) => value == "false",
            None => self.config["failCgroupV1"] == false || self.patches.contains("failCgroupV1"),
        }
    }

    /// For a host with cgroup v1. `place` says where the operator sets kubelet's configuration.
    pub fn require_start(&self, host: &str, version: Version, place: &str) -> Result<()> {
        if !rejects_v1(version) || self.allow_v1() {
            return Ok(());
        }
        Err(Fault::new(format!("{host} uses cgroup v1, on which kubelet {} does not start", version.without_patch()))
            .hint(format!(
                "boot it with the kernel parameter systemd.unified_cgroup_hierarchy=1, or set `failCgroupV1: false` \
                 {place}"
            )))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn from_1_35_cgroup_v1_must_be_allowed() {
        for (version, setting, flags, patches, starts) in [
            (Version::new(1, 34, 9), None, "", "", true),
            (Version::minor(1, 35), None, "", "", false),
            (Version::new(1, 35, 0), Some(true), "", "", false),
            (Version::new(1, 37, 1), Some(false), "", "", true),
            (Version::new(1, 35, 0), None, "--fail-cgroupv1=false", "", true),
            (Version::new(1, 35, 0), Some(false), "--fail-cgroupv1=true", "", false),
            (Version::new(1, 35, 0), None, "", "failCgroupV1: false", true),
            (Version::new(1, 35, 0), None, "", "maxPods: 50", false),
        ] {
            let config = json!({"failCgroupV1": setting});
            let settings = KubeletSettings { config: &config, flags: &Flags::of_text(flags), patches };
            let checked = settings.require_start("w1", version, "there");
            assert_eq!(checked.is_ok(), starts, "{version} {setting:?} {flags} {patches}");
        }
    }
}
