//! Actions on etcd.

pub mod backup;
pub mod compact;
pub mod copy_ca_key;
pub mod defrag;
pub mod disarm;
pub mod fence;
pub mod health;
pub mod join_host;
pub mod member_add;
pub mod member_promote;
pub mod member_rejoin;
pub mod member_remove;
pub mod member_update;
pub mod move_leader;
pub mod one_cluster;
pub mod order;
pub mod outcasts;
pub mod prepare_host;
pub mod quorum;
pub mod repairable;
pub mod snapshot;
