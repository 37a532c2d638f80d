//! etcd's own alarms.

use super::{Condition, Finding, Next};
use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::survey::Survey;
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
    let finding = |alarm| match alarm {
        Alarm::NoSpace => Finding {
            condition: Condition::NoSpace,
            evidence: format!(
                "etcd is over its quota, and accepts only reads and deletes.{}",
                sizes.clone().unwrap_or_default()
            ),
            next: Next::Apply("etcd-defrag", Vec::new()),
        },
        Alarm::Corrupt => Finding {
            condition: Condition::Corrupt,
            evidence: "etcd has found that its members' data differs.".to_owned(),
            next: Next::Person(
                "replace the member that `etcdctl alarm list` names, then run `etcdctl alarm disarm`".to_owned(),
            ),
        },
    };
    assessment.membership.iter().flat_map(|membership| membership.alarms()).map(finding).collect()
}
