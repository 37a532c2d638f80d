//! Actions on a cluster that kubeadm manages.

pub mod can_join;
pub mod can_leave;
pub mod dependents;
pub mod differences;
pub mod endpoint;
pub mod endpoint_trial;
pub mod join;
pub mod join_worker;
mod outdated;
pub mod preflight;
pub mod prepare;
pub mod read_patch;
pub mod reconfigure;
pub mod remove_credentials;
pub mod replaced;
pub mod repoint_cluster;
pub mod repoint_host;
pub mod reset;
pub mod supported;
pub mod test_ports;
pub mod token;
pub mod update_config;
