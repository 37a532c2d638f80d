//! etcd's own alarms.

use crate::decide::etcd::membership::CORRUPT_ADVICE;
use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::survey::Survey;
use crate::diagnose::{Condition, Finding, Next};
use crate::model::etcd::Alarm;
use crate::model::text::mebibytes;

pub fn check(_: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let largest = assessment.intact().into_iter().max_by_key(|(_, status)| status.db_bytes);
    let sizes = largest.map(|(host, status)| {
        format!(
            " The database file on {host} is {}, with {} in use.",
            mebibytes(status.db_bytes),
            mebibytes(status.db_bytes_in_use)
        )
    });
    // etcd-defrag needs every member, and replace-master refuses while there is an alarm.
    let defragment = match assessment.members().find(|entry| entry.status.is_err()) {
        Some(down) => Next::Person(format!(
            "bring {} back, or run `etcdctl member remove {}`; then check again",
            down.label(),
            down.member.id
        )),
        None => Next::Apply("etcd-defrag", Vec::new()),
    };
    let finding = |alarm| match alarm {
        Alarm::NoSpace => Finding::new(
            Condition::NoSpace,
            format!("etcd is over its quota, and accepts only reads and deletes.{}", sizes.clone().unwrap_or_default()),
            defragment.clone(),
        ),
        Alarm::Corrupt => Finding::new(
            Condition::Corrupt,
            "etcd has found that its members' data differs.".to_owned(),
            Next::Person(CORRUPT_ADVICE.to_owned()),
        ),
    };
    assessment.membership.iter().flat_map(|membership| membership.alarms()).map(finding).collect()
}
