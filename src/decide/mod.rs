//! Pure decisions: plain data in, a verdict out.

pub mod ca;
pub mod controller_manager;
pub mod drain;
pub mod endpoint;
pub mod etcd;
pub mod hand_edits;
pub mod health;
pub mod host_change;
pub mod node;
pub mod objects;
pub mod overview;
pub mod plan_summary;
pub mod prune;
pub mod rbd;
pub mod rebuild;
pub mod reconfigure;
pub mod rke1;
pub mod rke2;
pub mod rotation;
pub mod scheduling;
pub mod scratch;
pub mod storage;
pub mod supported;
pub mod version_skew;
