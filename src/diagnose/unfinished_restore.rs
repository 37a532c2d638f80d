//! A restore that has swapped its data in, and has not come to its end.

use super::{Condition, Finding, Next};
use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::survey::Survey;
use crate::model::name::HostName;

pub fn check(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let finding = |(host, run): (&HostName, &String)| Finding {
        condition: Condition::RestoreUnfinished,
        evidence: format!(
            "Restore {run} has replaced the etcd data on {host}, and is either still running or stopped part-way.\n\
             If the run's directory is lost, run: runbook apply restore-etcd-quorum -i INVENTORY -e redo={run} \
             --take-over {run}"
        ),
        next: Next::Resume(run.clone()),
    };
    survey.unfinished_restore(assessment).map(finding).into_iter().collect()
}
