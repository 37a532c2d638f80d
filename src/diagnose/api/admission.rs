//! Writes that fail, and webhooks that nothing serves.

use crate::decide::health::admission::Admission;
use crate::diagnose::{Condition, Finding};

pub fn check(admission: &Admission) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        admission.broken_webhooks().map(|it| Finding::of_fault(Condition::WebhookDown, &it.fault())).collect();
    // The webhooks of one configuration have one fix.
    findings.dedup_by(|one, other| one.next == other.next);
    let failed = Admission::write_fault(&Vec::from_iter(&admission.failed_writes));
    findings.extend(failed.map(|fault| Finding::of_fault(Condition::WriteFails, &fault)));
    findings
}
