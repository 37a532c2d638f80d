//! Actions on one host.

pub mod command;
pub(super) mod file;
pub(super) mod static_pod;
pub(super) mod systemd;
pub(super) mod wait;
