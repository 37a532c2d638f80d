//! The known causes of "Waiting for Node Ref", the servers' side first. All of it is pure.

pub mod identity;
pub mod machines;
pub mod rancher;
pub mod servers;
#[cfg(test)]
pub mod tests;

use super::Rke2;
use crate::model::fault::Fault;
use crate::model::name::{HostName, NodeName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Check {
    #[serde(rename = "rke2_roles")]
    Roles,
    #[serde(rename = "rke2_cluster_agent")]
    ClusterAgent,
    #[serde(rename = "rke2_server_url")]
    ServerUrl,
    #[serde(rename = "rke2_ca_checksum")]
    CaChecksum,
    #[serde(rename = "rke2_ports")]
    Ports,
    #[serde(rename = "rke2_duplicate_name")]
    DuplicateName,
    #[serde(rename = "rke2_duplicate_id")]
    DuplicateId,
    #[serde(rename = "rke2_node_password")]
    NodePassword,
    #[serde(rename = "rke2_clock")]
    Clock,
    #[serde(rename = "rke2_units")]
    Units,
}

type Rule = fn(&Rke2) -> Vec<CheckResult>;

const RULES: [(Check, &str, Rule); 10] = [
    (Check::Roles, "missing roles", servers::roles),
    (Check::ClusterAgent, "cattle-cluster-agent not connected", servers::cluster_agent),
    (Check::ServerUrl, "server URL", rancher::server_url),
    (Check::CaChecksum, "CA checksum", rancher::ca_checksum),
    (Check::Ports, "ports 9345 and 6443", machines::ports),
    (Check::DuplicateName, "duplicate name", identity::duplicate_name),
    (Check::DuplicateId, "duplicate cattle-id", identity::duplicate_id),
    (Check::NodePassword, "node password", identity::node_password),
    (Check::Clock, "clock", machines::clock),
    (Check::Units, "stopped units", machines::units),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Start { unit: &'static str },
    ForgetPassword { node: NodeName },
    Person(String),
}

#[derive(Clone, Debug)]
pub struct Cause {
    pub check: Check,
    /// `None` if it is the whole cluster's.
    pub host: Option<HostName>,
    pub evidence: String,
    pub remedy: Remedy,
}

/// What a rule has to say of a host, or of the cluster: evidence and its remedy, or why it cannot tell.
pub struct CheckResult(Option<HostName>, Result<(String, Remedy), Fault>);

impl CheckResult {
    fn for_a_person(host: Option<&HostName>, evidence: String, advice: impl Into<String>) -> Self {
        Self(host.cloned(), Ok((evidence, Remedy::Person(advice.into()))))
    }

    fn blind(host: Option<&HostName>, why: &Fault) -> Self {
        Self(host.cloned(), Err(why.clone()))
    }
}

#[derive(Default)]
pub struct CheckResults {
    pub causes: Vec<Cause>,
    pub ruled_out: Vec<&'static str>,
    /// Each with the reason.
    pub unchecked: Vec<(&'static str, String)>,
}

impl Check {
    pub fn words(self) -> &'static str {
        RULES.iter().find(|(check, ..)| *check == self).map_or("", |(_, words, _)| words)
    }
}

impl Rke2 {
    /// With a host, only what can hold that one back: its own causes, the servers' and the cluster's.
    pub fn check(&self, only: Option<&str>) -> CheckResults {
        let bears = |CheckResult(host, _): &CheckResult| match host.as_deref().zip(only) {
            Some((host, only)) => host == only || self.machines.get(host).is_some_and(|machine| machine.is_server()),
            None => true,
        };
        let mut results = CheckResults::default();
        for (check, words, rule) in RULES {
            let found: Vec<CheckResult> = rule(self).into_iter().filter(bears).collect();
            if found.is_empty() {
                results.ruled_out.push(words);
            }
            for CheckResult(host, result) in found {
                match result {
                    Ok((evidence, remedy)) => results.causes.push(Cause { check, host, evidence, remedy }),
                    Err(why) => results.unchecked.push((words, why.message)),
                }
            }
        }
        results.unchecked.dedup();
        results
    }
}
