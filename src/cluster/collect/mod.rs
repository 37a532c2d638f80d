//! Collectors. Each reads one kind of plain data, for `decide` to judge.

pub mod addons;
pub mod certificates;
pub mod cgroups;
pub mod control_planes;
pub mod controller_manager;
pub mod credentials;
pub mod dependents;
pub mod diagnostic_data;
pub mod dns;
pub mod endpoints;
pub mod files;
pub mod host_state;
pub mod installations;
pub mod keepalived;
pub mod kubelet;
pub mod manifests;
pub mod node_setup;
pub mod overview;
pub mod preflight;
pub mod restore_tools;
pub mod rke1;
pub mod rke2;
pub mod scheduling;
pub mod static_pod;
pub mod storage;
pub mod survey;
