//! Hosts and an API that do not answer, where no survey has told why.

use super::{Condition, Finding, Next};
use crate::cluster::examination::Examination;
use crate::model::fault::Fault;

pub fn check(seen: &Examination) -> Vec<Finding> {
    let finding = |condition, fault: &Fault| Finding {
        condition,
        evidence: fault.message.clone(),
        next: Next::Person(fault.hint.clone().unwrap_or("mend that, then look again".to_owned())),
    };
    let is_surveyed = matches!(seen.etcd, Some(Ok(_)));
    let of_survey = seen.etcd.iter().filter_map(|part| part.as_ref().err()).filter(|_| seen.has_hosts);
    let of_hosts = seen.closed.values().filter(|_| !is_surveyed).map(|fault| finding(Condition::HostOutOfReach, fault));
    // Before its first plan, a cluster of Rancher's has no API to be down.
    let is_unborn = seen.rke2.iter().flatten().any(|rke2| rke2.machines.values().all(|machine| machine.plan.is_none()));
    let of_api = seen
        .api
        .iter()
        .filter_map(|api| api.as_ref().err())
        .filter(|_| seen.is_through_kubeconfig || !is_surveyed && !is_unborn);
    of_survey
        .map(|fault| finding(Condition::CannotSee, fault))
        .chain(of_hosts)
        .chain(of_api.map(|fault| finding(Condition::ApiDown, fault)))
        .collect()
}
