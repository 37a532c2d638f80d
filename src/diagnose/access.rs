//! Hosts and an API that do not answer, where no survey has told why.

use super::{Condition, Finding};
use crate::cluster::collect::diagnostic_data::{DiagnosticData, Gap};
use crate::model::fault::Fault;

fn silence<T>(check_if: &Result<T, Gap>) -> Option<&Fault> {
    match check_if {
        Err(Gap::NoAnswer(fault)) => Some(fault),
        Err(Gap::NotOffered(_)) | Ok(_) => None,
    }
}

pub fn check(seen: &DiagnosticData) -> Vec<Finding> {
    let finding = Finding::of_fault;
    let is_surveyed = matches!(seen.health, Some(Ok(_)));
    let of_survey = seen.health.iter().filter_map(silence);
    let of_hosts = seen.closed.values().filter(|_| !is_surveyed).map(|fault| finding(Condition::HostOutOfReach, fault));
    // Before its first plan, a cluster of Rancher's has no API to be down.
    let is_unborn = seen.rke2.iter().flatten().any(|rke2| rke2.machines.values().all(|machine| machine.plan.is_none()));
    let of_api = silence(&seen.api).filter(|_| seen.is_through_kubeconfig || !is_surveyed && !is_unborn);
    of_survey
        .map(|fault| finding(Condition::CannotSee, fault))
        .chain(of_hosts)
        .chain(of_api.map(|fault| finding(Condition::ApiDown, fault)))
        .collect()
}
