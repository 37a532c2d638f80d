//! Makes the control plane again on blank hosts, from a backup alone.

pub mod endpoint;
pub mod inventory_changes;
pub mod node_files;
pub mod nodes;
pub mod old_hosts;
pub mod template;
