//! Pure parsers and editors of the files and objects of a cluster.

pub mod address;
pub mod allow_list;
pub mod archive;
pub mod certificate;
pub mod docker_container;
pub mod encryption;
pub mod executable;
pub mod flags;
pub mod host_file;
pub mod keepalived;
pub mod kubeconfig;
pub mod leases;
pub mod log;
pub mod manifest;
pub mod nodes;
pub mod objects;
pub mod pods;
pub mod repoint;
pub mod restore_marker;
pub mod sections;
pub mod server_lists;
pub mod snapshot;
pub mod version;
