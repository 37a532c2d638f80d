//! The parts of a join.

pub mod copied_files;
pub mod etcd_certificates;
pub mod etcd_host;
pub mod ignored_checks;
pub mod joining_node;
pub mod local_proxy;
pub mod network;
pub mod node_object;
pub mod pki;
pub mod preparation;
pub mod server_urls;
pub mod staging_dir;
