//! The rules about etcd and its members.

pub mod alarms;
pub mod inconsistency;
pub mod members;
pub mod quorum;
pub mod restore_tools;
pub mod split_brain;
pub mod stray_members;
pub mod unfinished_restore;
pub mod voters;

use super::Finding;
use crate::cluster::collect::health::Health;

pub fn check(health: &Health) -> Vec<Finding> {
    let rules = [unfinished_restore::check, quorum::check, split_brain::check, alarms::check, stray_members::check];
    let of_survey = rules.into_iter().flat_map(|rule| rule(&health.survey, &health.assessment));
    of_survey.chain(inconsistency::check(health)).chain(members::check(health)).chain(voters::check(health)).collect()
}
