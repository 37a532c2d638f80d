//! What RKE2 and Rancher's system agent make.

pub mod password;

pub const SYSTEM_AGENT: &str = "rancher-system-agent";
pub const SERVER: &str = "rke2-server";
pub const PLAN: &str = "/etc/rancher/rke2/config.yaml.d/50-rancher.yaml";
