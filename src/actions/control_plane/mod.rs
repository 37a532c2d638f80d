//! Actions on a control plane as a whole, whether its etcd is a static pod or a service.

pub mod assign_roles;
pub mod health;
pub mod keepalived;
pub mod restart;
pub mod server_lists;
pub mod start;
pub mod stop;
