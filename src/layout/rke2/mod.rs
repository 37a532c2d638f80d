//! What RKE2 and Rancher's system agent make.

pub mod password;

use crate::shell::{Script, script};

pub const SYSTEM_AGENT: &str = "rancher-system-agent";
pub const SERVER: &str = "rke2-server";
pub const AGENT: &str = "rke2-agent";
/// The command that shows why a machine does not join.
pub const AGENT_LOGS: &str = "`journalctl -u rancher-system-agent -u rke2-agent`";
pub const UNINSTALLERS: &str = "rancher-system-agent-uninstall.sh and rke2-uninstall.sh";

pub const RANCHER_DIR: &str = "/etc/rancher";
/// The settings that Rancher sends.
pub const PLAN: &str = "/etc/rancher/rke2/config.yaml.d/50-rancher.yaml";
pub const RKE2_ADMIN_KUBECONFIG: &str = "/etc/rancher/rke2/rke2.yaml";
pub const NODE_PASSWORD: &str = "/etc/rancher/node/password";
pub const DATABASE_DIR: &str = "/var/lib/rancher/rke2/server/db";
pub const CLUSTER_AGENT_MANIFEST: &str = "/var/lib/rancher/rke2/server/manifests/rancher/cluster-agent.yaml";

pub fn machine_script() -> Script {
    let units = [SYSTEM_AGENT, SERVER, AGENT].join(" ");
    script!(
        "machine.sh",
        UNITS = units,
        AGENT_UNIT = SYSTEM_AGENT,
        DATABASE_DIR = DATABASE_DIR,
        NODE_PASSWORD = NODE_PASSWORD
    )
}

/// `ca` is the CA that the agent holds; it may be empty. A strict agent trusts no other.
pub fn rancher_script(url: &str, ca: &str, is_strict: bool) -> Script {
    script!("rancher.sh", URL = url.trim_end_matches('/'), CA = ca, IS_STRICT = is_strict)
}
