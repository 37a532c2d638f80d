//! Puts causes before their effects, and makes one finding of the same finding on many hosts.

use indexmap::IndexMap;

use super::Condition::{self, *};
use super::{Finding, Next};
use crate::cluster::collect::health::Health;
use crate::decide::etcd::quorum::Quorum;
use crate::decide::health::admission::Object;
use crate::decide::health::ports::{Connection, Service};

/// The details of findings on which it depends whether a runbook refuses.
#[derive(Default)]
pub struct Obstacles {
    /// The objects whose dry-run writes have failed.
    pub unwritable: Vec<Object>,
    pub closed: Vec<Connection>,
}

/// Following the result from the top never meets a command that would refuse because of another finding.
pub fn arrange(mut findings: Vec<Finding>, health: Option<&Health>, obstacles: &Obstacles) -> Vec<Finding> {
    findings.sort_by_key(|finding| (rank(finding, health), finding.condition));
    let causes = causes(&findings, obstacles);
    let advice = |cause: usize| format!("fix \"{}\" first, then check again", findings[cause].condition.words());
    let mut placed: Vec<((usize, bool), Finding)> = Vec::new();
    for (at, (finding, cause)) in findings.iter().zip(&causes).enumerate() {
        let next = cause.map_or(finding.next.clone(), |cause| Next::Person(advice(cause)));
        placed.push(((cause.unwrap_or(at), cause.is_some()), Finding { next, ..finding.clone() }));
    }
    placed.sort_by_key(|(place, _)| *place);
    merge(placed.into_iter().map(|(_, finding)| finding))
}

fn rank(finding: &Finding, health: Option<&Health>) -> Condition {
    let has_stopped_etcd = |health: &Health| {
        let has_member = |host| health.survey.state(host).is_some_and(|state| state.facts.etcd.is_some());
        health.assessment.quorum != Quorum::Held && finding.hosts.iter().any(has_member)
    };
    match finding.condition {
        // Fixing it may bring the quorum back without a restore.
        condition if condition.is_of_the_host() && health.is_some_and(has_stopped_etcd) => CertificatesExpired,
        // A machine that has not joined comes before its Node and the pods that wait for it.
        Rke2(_) => RkeProxyDown,
        condition => condition,
    }
}

/// For each finding, the one that must be fixed before it, and that waits for no other itself.
fn causes(findings: &[Finding], obstacles: &Obstacles) -> Vec<Option<usize>> {
    let mut causes: Vec<Option<usize>> = Vec::new();
    for finding in findings {
        let earlier = (0..causes.len()).find(|at| may_cause(&findings[*at], finding));
        causes.push(earlier.map(|at| causes[at].unwrap_or(at)));
    }
    for (at, finding) in findings.iter().enumerate() {
        let blockers =
            (0..findings.len()).filter(|other| causes[at].is_none() && blocks(&findings[*other], finding, obstacles));
        let Some(first) = blockers.map(|other| causes[other].unwrap_or(other)).find(|first| *first != at) else {
            continue;
        };
        causes.iter_mut().filter(|cause| **cause == Some(at)).for_each(|cause| *cause = Some(first));
        causes[at] = Some(first);
    }
    causes
}

fn share_a_host(one: &Finding, other: &Finding) -> bool {
    one.hosts.iter().any(|host| other.hosts.contains(host))
}

fn may_cause(cause: &Finding, effect: &Finding) -> bool {
    let is_on_its_host = match effect.condition {
        CertificatesExpired => cause.condition == ClockSkew,
        KubeletFailing | KubeletStopped => !matches!(cause.condition, InvalidManifest | CertificateWrong | PortClosed),
        MemberDown if matches!(effect.next, Next::Person(_)) => true,
        // These neither lose data nor stand in the way of a repair.
        MemberDown => !matches!(cause.condition, KubeletStopped | InvalidManifest | ClockSkew | HostnameChanged),
        ApiDown | ComponentDown | TooFewVoters | NodePressure | SandboxFails => true,
        NodeNotReady => !matches!(cause.condition, ComponentDown | DuplicateManifest),
        _ => false,
    };
    let anywhere: &[Condition] = match effect.condition {
        StaleEndpoint => &[EtcdServersWrong, AddressChanged],
        WriteFails => &[DataDiffers, WebhookDown],
        ApiServersDiffer => &[DataDiffers, ControlPlanesDiffer, WebhookDown],
        LeaseStale | PodUnscheduled => &[DataDiffers, WriteFails, StaleEndpoint, ComponentDown, LeaseStale],
        NodeNotReady | SystemPodFailing | ApiServiceDown => {
            &[DataDiffers, WriteFails, StaleEndpoint, MemberDown, ApiDown]
        }
        _ => &[],
    };
    cause.condition != effect.condition
        && (is_on_its_host && share_a_host(cause, effect) || anywhere.contains(&cause.condition))
}

/// Whether the preconditions of the finding's runbook would refuse because of `other`.
fn blocks(other: &Finding, finding: &Finding, obstacles: &Obstacles) -> bool {
    let runbook = match (&finding.next, finding.condition) {
        (Next::Apply(runbook, _) | Next::ApplyToApi(runbook, _) | Next::ApplyToHosts(runbook, _), _) => *runbook,
        (_, AddressChanged) => "remove-node",
        _ => return false,
    };
    let (blockers, writes): (&[Condition], &[Object]) = match (runbook, finding.condition) {
        ("replace-master" | "add-control-plane" | "remove-node", _) => (
            &[SplitBrain, NoSpace, Corrupt, DataDiffers, StrayMember, MemberDown, ControlPlanesDiffer],
            &Object::OF_A_JOIN,
        ),
        ("renew-certificates", CertificatesExpiring) => {
            (&[SplitBrain, DataDiffers, MemberDown, KubeletFailing], &[Object::Lease, Object::Node])
        }
        ("renew-certificates", _) => (&[], &[Object::Lease, Object::Node]),
        ("repoint-endpoint", _) => (&[SplitBrain], &[Object::ConfigMap]),
        ("controller-manager-on-host", _) => (&[SplitBrain], &[Object::Lease]),
        ("repair-member", _) => {
            let is_to_a_peer = |it: &Connection| {
                it.service == Service::EtcdPeer && finding.hosts.contains(&it.from) && other.hosts.contains(&it.to)
            };
            return other.condition == PortClosed && obstacles.closed.iter().any(is_to_a_peer);
        }
        ("repair-node" | "change-address" | "etcd-defrag" | "unblock-pending-pod", _) => (&[SplitBrain], &[]),
        _ => (&[], &[]),
    };
    blockers.contains(&other.condition) && !share_a_host(other, finding)
        || other.condition == WriteFails && writes.iter().any(|object| obstacles.unwritable.contains(object))
}

fn merge(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut merged = IndexMap::<String, (Finding, bool)>::new();
    for (at, finding) in findings.enumerate() {
        let key = match &finding.hosts[..] {
            // Names, addresses, sizes and times differ from host to host.
            [host] => {
                let words = finding.evidence.replace(host.as_str(), "").replace(|it: char| it.is_ascii_digit(), "");
                format!("{:?} {:?} {words}", finding.condition, finding.next)
            }
            _ => at.to_string(),
        };
        match merged.get_mut(&key) {
            Some((first, _)) if share_a_host(first, &finding) => drop(merged.insert(at.to_string(), (finding, false))),
            Some((first, differs)) => {
                *differs |= first.evidence != finding.evidence;
                first.hosts.extend(finding.hosts);
            }
            None => drop(merged.insert(key, (finding, false))),
        }
    }
    let with_source = |(mut finding, differs): (Finding, bool)| {
        let source = finding.hosts.first().filter(|_| differs);
        finding.evidence.extend(source.map(|host| format!("\nThe details are those of {host}.")));
        finding
    };
    merged.into_values().map(with_source).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::name::HostName;

    fn on(host: &str, condition: Condition) -> Finding {
        Finding::advise(condition, format!("{host} has {} MiB", host.len()), "own").on(&host.into())
    }

    /// Each finding's condition, its number of hosts, and whether it has its own next step.
    fn arranged(findings: Vec<Finding>) -> Vec<(Condition, usize, bool)> {
        let is_own = |finding: &Finding| !matches!(&finding.next, Next::Person(words) if words != "own");
        let obstacles = Obstacles { unwritable: vec![Object::Secret], closed: Vec::new() };
        arrange(findings, None, &obstacles).iter().map(|it| (it.condition, it.hosts.len(), is_own(it))).collect()
    }

    #[test]
    fn forty_nodes_with_one_cause_are_one_finding_before_its_effects() {
        let hosts = (1..=40).map(|n| format!("w{n}"));
        let mut findings: Vec<Finding> =
            hosts.flat_map(|host| [NodeNotReady, KubeletFailing, DiskFull].map(|it| on(&host, it))).collect();
        findings.push(on("other", NodeNotReady));
        let expected =
            [(DiskFull, 40, true), (KubeletFailing, 40, false), (NodeNotReady, 40, false), (NodeNotReady, 1, true)];
        assert_eq!(arranged(findings), expected);
    }

    #[test]
    fn a_command_that_would_refuse_waits_for_what_is_in_its_way() {
        let dead =
            Finding::new(MemberDown, "dead", Next::Apply("replace-master", Vec::new())).on(&HostName::new("cp1"));
        let everywhere = |condition| Finding::advise(condition, "", "own");
        assert_eq!(arranged(vec![dead.clone(), on("cp1", ControlPlanesDiffer)])[0], (MemberDown, 1, true));
        assert_eq!(
            arranged(vec![dead.clone(), on("cp1", NodeNotReady), everywhere(WriteFails), everywhere(WebhookDown)]),
            [(WebhookDown, 0, true), (MemberDown, 1, false), (WriteFails, 0, false), (NodeNotReady, 1, false)]
        );
        let stale = Finding::new(StaleEndpoint, "", Next::Apply("repoint-endpoint", Vec::new()));
        assert_eq!(arranged(vec![everywhere(WriteFails), dead.clone(), stale])[0], (StaleEndpoint, 0, true));
        assert_eq!(arranged(vec![dead, on("cp2", MemberDown)]), [(MemberDown, 1, true), (MemberDown, 1, false)]);
    }

    #[test]
    fn only_a_closed_peer_port_holds_up_the_repair_of_a_member() {
        let is_offered = |service| {
            let damaged = Finding::new(MemberDown, "", Next::Apply("repair-member", Vec::new())).on(&"cp1".into());
            let address = crate::formats::address::Address { host: "10.0.0.2".into(), port: 1 };
            let closed = vec![Connection { from: "cp1".into(), to: "cp2".into(), address, service }];
            let all = arrange(vec![damaged, on("cp2", PortClosed)], None, &Obstacles { closed, ..Default::default() });
            all.iter().any(|it| matches!(it.next, Next::Apply(..)))
        };
        assert_eq!([Service::Kubelet, Service::EtcdPeer].map(is_offered), [true, false]);
    }
}
