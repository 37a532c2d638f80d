//! Turns what was seen into findings, each with the command that mends it. One file a rule, and all of it is pure.

pub mod access;
pub mod alarms;
pub mod certificates;
pub mod checks;
pub mod duplicate_manifests;
pub mod hosts;
pub mod pending_pods;
pub mod quorum;
pub mod rbd;
pub mod restore_tools;
pub mod rke2_agent;
pub mod rke_proxy;
pub mod split_brain;
pub mod stale_endpoints;
pub mod stray_members;
#[cfg(test)]
pub mod tests;
pub mod unfinished_restore;

use serde::Serialize;

use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::survey::Survey;
use crate::decide::rke2::causes::Check;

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
    StrayMember,
    ApiDown,
    HostOutOfReach,
    StaleEndpoint,
    DuplicateManifest,
    RkeWrongConfd,
    RkeProxyDown,
    Rke2Unexplained,
    RbdMissing,
    RbdRemoved,
    RbdFailing,
    PodPending,
    NoRestoreTool,
    CertificatesExpiring,
    #[serde(untagged)]
    Rke2(Check),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// A built-in runbook, with its parameters.
    Apply(&'static str, Vec<String>),
    /// The same for one that needs only the API.
    ApplyToApi(&'static str, Vec<String>),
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
            Self::CannotSee => "cannot check the cluster from here",
            Self::RestoreUnfinished => "restore unfinished",
            Self::QuorumLost => "quorum lost",
            Self::StoppedIntact => "members stopped but intact",
            Self::Election => "leader election in progress",
            Self::SplitBrain => "split brain",
            Self::NoSpace => "NOSPACE alarm",
            Self::Corrupt => "CORRUPT alarm",
            Self::QuorumHeld => "quorum held",
            Self::MemberDown => "member down",
            Self::ApiDown => "API server not ready",
            Self::HostOutOfReach => "host unreachable",
            Self::StrayMember => "stray etcd member",
            Self::StaleEndpoint => "stale endpoint",
            Self::DuplicateManifest => "duplicate static-pod manifest",
            Self::RkeWrongConfd => "nginx-proxy has a confd of the wrong architecture",
            Self::RkeProxyDown => "nginx-proxy is not responding",
            Self::Rke2(check) => check.words(),
            Self::Rke2Unexplained => "RKE2 machine has not joined",
            Self::RbdMissing => "PVCs Pending: the rbd binary is missing",
            Self::RbdRemoved => "PVCs Pending: their provisioner was removed from Kubernetes",
            Self::RbdFailing => "rbd provisioning fails",
            Self::PodPending => "pod Pending",
            Self::NoRestoreTool => "no tool to restore etcd",
            Self::CertificatesExpiring => "certificates expire soon",
        }
    }
}

/// What `status` finds, the weightiest first. To it, a stray member is one that is down.
pub fn findings(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let plain = |finding: Finding| match finding.condition {
        Condition::StrayMember => Finding { condition: Condition::MemberDown, ..finding },
        _ => finding,
    };
    all_of_a_survey(survey, assessment).into_iter().map(plain).collect()
}

pub fn all_of_a_survey(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let rules = [
        unfinished_restore::check,
        quorum::check,
        split_brain::check,
        alarms::check,
        certificates::check,
        hosts::check,
        stray_members::check,
    ];
    let mut findings: Vec<Finding> = rules.iter().flat_map(|rule| rule(survey, assessment)).collect();
    findings.sort_by_key(|finding| finding.condition);
    findings
}

/// The cluster's state in one word. Every lack of quorum is a finding that outweighs `QuorumHeld`.
pub fn state(findings: &[Finding]) -> Condition {
    findings.iter().map(|finding| finding.condition).fold(Condition::QuorumHeld, Condition::min)
}
