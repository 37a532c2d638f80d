//! Keys and settings in which control-plane nodes differ, though they must share them.

use crate::cluster::collect::health::Health;
use crate::decide::health::shared::{Difference, differences};
use crate::diagnose::{Condition, Finding};

pub fn check(health: &Health) -> Vec<Finding> {
    let finding = |difference: Difference| {
        let finding = Finding::of_fault(Condition::ControlPlanesDiffer, &difference.fault());
        Finding { hosts: difference.sides.others, ..finding }
    };
    differences(&health.own_hosts()).into_iter().map(finding).collect()
}
