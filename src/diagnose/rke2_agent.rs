//! RKE2 machines that Rancher waits for.

use super::{Condition, Finding, Next};
use crate::decide::rke2::Rke2;
use crate::decide::rke2::causes::{Cause, CheckResults, Remedy};
use crate::layout::rke2::AGENT_LOGS;

pub fn check(rke2: &Rke2, results: &CheckResults) -> Vec<Finding> {
    let known = |cause: &Cause| {
        Finding::new(
            Condition::Rke2(cause.check),
            cause.evidence.clone(),
            match &cause.remedy {
                Remedy::Person(advice) => Next::Person(advice.clone()),
                _ => Next::Apply("fix-rke2-agent", cause.host.iter().map(|host| format!("host={host}")).collect()),
            },
        )
    };
    let waiting = rke2
        .machines
        .iter()
        .filter(|(_, machine)| !rke2.has_joined(machine) && (rke2.nodes.is_ok() || machine.plan.is_none()));
    let unexplained = waiting.filter_map(|(host, machine)| {
        let own = Some(rke2.check(Some(host))).filter(|own| own.causes.is_empty())?;
        let state = if machine.plan.is_some() && machine.registration.is_none() {
            "is not a Ready Node"
        } else if machine.plan.is_some() {
            "has its plan from Rancher, but is not a Ready Node"
        } else {
            "has no plan from Rancher"
        };
        Some(Finding::new(
            Condition::Rke2Unexplained,
            format!("{host} {state}. No known cause was found.\nRuled out: {}.", own.ruled_out.join("; ")),
            Next::Person(format!("read the machine's page in Rancher, and {AGENT_LOGS} on {host}")),
        ))
    });
    results.causes.iter().map(known).chain(unexplained).collect()
}
