//! Turns what was seen into findings, each with the command that fixes it. Each rule has one file, and all are pure.

pub mod access;
pub mod api;
pub mod checks;
pub mod condition;
pub mod etcd;
pub mod host;
pub mod order;
pub mod pending_pods;
pub mod rbd;
pub mod rke2_agent;
pub mod rke_proxy;
pub mod stale_endpoints;
#[cfg(test)]
pub mod tests;

pub use condition::Condition;

use crate::cluster::collect::health::Health;
use crate::model::fault::Fault;
use crate::model::name::HostName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// A built-in runbook, with its parameters.
    Apply(&'static str, Vec<String>),
    /// The same for one that needs only the API.
    ApplyToApi(&'static str, Vec<String>),
    /// A built-in runbook, and the parameter that takes the finding's hosts.
    ApplyToHosts(&'static str, &'static str),
    Status,
    Resume(String),
    /// What no command of ours can do.
    Person(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub condition: Condition,
    /// Where it was found. Findings that differ in nothing else become one.
    pub hosts: Vec<HostName>,
    pub evidence: String,
    pub next: Next,
}

impl Finding {
    pub fn new(condition: Condition, evidence: impl Into<String>, next: Next) -> Self {
        Self { condition, hosts: Vec::new(), evidence: evidence.into(), next }
    }

    /// One that a person must fix.
    pub fn advise(condition: Condition, evidence: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(condition, evidence, Next::Person(advice.into()))
    }

    /// What a precondition refuses with, as a finding.
    pub fn of_fault(condition: Condition, fault: &Fault) -> Self {
        let advice = fault.hint.as_deref().unwrap_or("fix that, then check again");
        Self::advise(condition, &fault.message, advice)
    }

    pub fn on(self, host: &HostName) -> Self {
        Self { hosts: vec![host.clone()], ..self }
    }

    /// Adds a line from a component's log, if there is one.
    pub fn quoting(mut self, component: &str, line: Option<String>) -> Self {
        self.evidence.extend(line.map(|line| format!("\nThe last error of {component}: {line}")));
        self
    }
}

/// What `status` finds, in the order in which to fix it. To it, a stray member is one that is down.
pub fn findings(health: &Health) -> Vec<Finding> {
    let of_api = health.heartbeats.iter().flatten().flat_map(|it| api::check_heartbeats(it, Some(health)));
    let all = etcd::check(health).into_iter().chain(host::check(health)).chain(of_api);
    let mut findings = order::arrange(all.collect(), Some(health), &order::Obstacles::default());
    for finding in findings.iter_mut().filter(|finding| finding.condition == Condition::StrayMember) {
        finding.condition = Condition::MemberDown;
    }
    findings
}

/// The state of etcd in one word.
pub fn state(findings: &[Finding]) -> Condition {
    let states = findings.iter().map(|finding| finding.condition).filter(|it| *it >= Condition::CertificatesExpired);
    states.fold(Condition::QuorumHeld, Condition::min)
}

/// `runbook` is the one that adds such a node.
fn remove_and_add_again(host: &HostName, runbook: &str) -> String {
    format!(
        "remove the node and add it again:\n  \
         runbook apply remove-node -i INVENTORY -e node={host} -e update_inventory=false\n  \
         runbook apply {runbook} -i INVENTORY -e new={host}"
    )
}
