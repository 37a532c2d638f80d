//! Members that follow one leader, and yet have different data.

use super::members::repair_member;
use crate::cluster::collect::health::Health;
use crate::diagnose::{Condition, Finding, Next};
use crate::model::text;

const NO_MAJORITY: &str = "no majority agrees, so choose the member whose data to keep. Save its data with `etcdctl \
                           snapshot save FILE`, then run:\n  \
                           runbook apply restore-etcd-quorum -i INVENTORY -e snapshot=FILE -e discard_live_data=true";

pub fn check(health: &Health) -> Option<Finding> {
    let inconsistency = health.inconsistency.as_ref()?;
    let hosts = inconsistency.minority.clone();
    let mut evidence = format!("{}.", inconsistency.describe());
    let next = if hosts.is_empty() {
        Next::Person(NO_MAJORITY.to_owned())
    } else {
        let minority = text::list(&hosts);
        evidence += &format!("\nA repair keeps the majority's data, and drops what is only on {minority}.");
        repair_member(health, &hosts)
    };
    Some(Finding { hosts, ..Finding::new(Condition::DataDiffers, evidence, next) })
}
