//! Actions on Kubernetes objects.

pub mod api_ready;
pub mod apply;
pub mod cordon;
pub mod delete;
pub mod drain;
pub mod drainable;
pub mod drop_mirror_pods;
pub mod eviction;
pub mod get;
pub mod leaders_renew;
pub mod nodes_ready;
pub mod patch;
pub mod remove_node;
pub mod resource;
pub mod restart_pods;
pub mod taint;
pub mod wait;
pub mod writable;
pub mod write_test;
