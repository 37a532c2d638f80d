//! A restore that has swapped its data in, and has not come to its end.

use super::{Condition, Finding, Next};
use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::survey::Survey;
use crate::model::name::HostName;

pub fn check(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let finding = |(host, run): (&HostName, &String)| Finding {
        condition: Condition::RestoreUnfinished,
        evidence: format!(
            "Restore {run} has swapped its data in on {host}, and is still going or has stopped part-way.\n\
             If its run folder is lost, apply restore-etcd-quorum with -e redo={run} --take-over {run}."
        ),
        next: Next::Resume(run.clone()),
    };
    survey.unfinished_restore(assessment).map(finding).into_iter().collect()
}
