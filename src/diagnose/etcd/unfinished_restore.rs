//! A restore that has swapped its data in, and has not come to its end.

use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::survey::Survey;
use crate::diagnose::{Condition, Finding, Next};
use crate::model::name::HostName;

pub fn check(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let finding = |(host, run): (&HostName, &String)| {
        Finding::new(
            Condition::RestoreUnfinished,
            format!(
                "Restore {run} has replaced the etcd data on {host}, and is either still running or stopped part-way.\n\
             If the run's directory is lost, run: runbook apply restore-etcd-quorum -i INVENTORY -e redo={run} \
             --take-over {run}"
            ),
            Next::Resume(run.clone()),
        )
    };
    survey.unfinished_restore(assessment).map(finding).into_iter().collect()
}
