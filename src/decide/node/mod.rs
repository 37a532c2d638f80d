//! Who a node is, and whether it may join or leave.

pub mod address_change;
pub mod assignment;
pub mod cgroups;
pub mod credentials;
pub mod customizations;
pub mod etcd_host;
pub mod firewall;
pub mod identity;
pub mod ignored_checks;
pub mod join_checks;
pub mod join_cluster_checks;
pub mod kubelet;
pub mod kubelet_credentials;
pub mod liveness;
pub mod replacement_order;
pub mod revocation;
pub mod roles;
pub mod setup;
pub mod static_pod;
