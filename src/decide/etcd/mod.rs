//! Who etcd's members are, whether they have quorum, and how they get it back.

pub mod agreement;
pub mod damage;
pub mod host_state;
pub mod inconsistency;
pub mod member_host;
pub mod membership;
pub mod quorum;
pub mod removal;
pub mod repair;
pub mod restore_plan;
pub mod restore_tool;
#[cfg(test)]
pub mod sample;
pub mod split;
pub mod survey;
pub mod versions;
pub mod zombies;
