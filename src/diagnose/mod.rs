//! Turns a survey into findings, each with the command that mends it. All of it is pure.

mod alarms;
mod certificates;
mod hosts;
mod quorum;
mod split_brain;
mod unfinished_restore;

use serde::Serialize;

use crate::cluster::survey::Survey;
use crate::cluster::survey::standing::Standing;

/// Those that explain or outweigh others come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    CertificatesExpired,
    CannotSee,
    RestoreUnfinished,
    QuorumLost,
    StoppedIntact,
    Election,
    SplitBrain,
    NoSpace,
    Corrupt,
    QuorumHeld,
    MemberDown,
    ApiDown,
    HostOutOfReach,
    CertificatesExpiring,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// A built-in runbook, with its parameters.
    Apply(&'static str, Vec<String>),
    Status,
    Resume(String),
    /// What no command of ours can do.
    Person(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub condition: Condition,
    pub evidence: String,
    pub next: Next,
}

impl Condition {
    pub fn words(self) -> &'static str {
        match self {
            Self::CertificatesExpired => "expired certificates",
            Self::CannotSee => "cannot see it from here",
            Self::RestoreUnfinished => "restore unfinished",
            Self::QuorumLost => "quorum lost",
            Self::StoppedIntact => "members stopped but intact",
            Self::Election => "election under way",
            Self::SplitBrain => "split brain",
            Self::NoSpace => "NOSPACE alarm",
            Self::Corrupt => "CORRUPT alarm",
            Self::QuorumHeld => "quorum held",
            Self::MemberDown => "member down",
            Self::ApiDown => "API server not ready",
            Self::HostOutOfReach => "host out of reach",
            Self::CertificatesExpiring => "certificates expire soon",
        }
    }
}

/// The weightiest first.
pub fn findings(survey: &Survey, standing: &Standing) -> Vec<Finding> {
    let rules = [
        unfinished_restore::check,
        quorum::check,
        split_brain::check,
        alarms::check,
        certificates::check,
        hosts::check,
    ];
    let mut findings: Vec<Finding> = rules.iter().flat_map(|rule| rule(survey, standing)).collect();
    findings.sort_by_key(|finding| finding.condition);
    findings
}

/// The cluster's state in one word. Every lack of quorum is a finding that outweighs `QuorumHeld`.
pub fn state(findings: &[Finding]) -> Condition {
    findings.iter().map(|finding| finding.condition).fold(Condition::QuorumHeld, Condition::min)
}

#[cfg(test)]
mod tests;
