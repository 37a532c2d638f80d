//! What keeps Rancher from sending a worker its plan.

use super::CheckResult;
use crate::decide::rke2::Rke2;
use crate::decide::rke2::cluster_agent::Link;
use crate::decide::rke2::machine::{Machine, Plan, UnitState};
use crate::decide::rke2::rancher::Answer;
use crate::formats::nodes::is_control_plane;
use crate::layout::rke2::{CLUSTER_AGENT_MANIFEST, SERVER};
use crate::model::fault::Fault;
use crate::model::text;

const LOG: &str = "kubectl -n cattle-system logs -l app=cattle-cluster-agent";

/// A machine does not record the roles that it was registered with. They show only in its plan.
pub fn roles(rke2: &Rke2) -> Vec<CheckResult> {
    let (planned, waiting): (Vec<_>, Vec<_>) = rke2.machines.iter().partition(|(_, machine)| machine.plan.is_some());
    let has = |role: fn(&Plan) -> bool| planned.iter().filter_map(|(_, machine)| machine.plan.as_ref()).any(role);
    if waiting.is_empty()
        || has(|plan| plan.is_etcd) && has(|plan| plan.is_control_plane)
        || rke2.nodes.iter().flatten().any(is_control_plane)
    {
        return Vec::new();
    }
    if let Some((host, fault)) = rke2.unseen.iter().next() {
        return vec![CheckResult::blind(None, &fault.clone().within(format!("{host} may have the missing roles")))];
    }
    let listens = |machine: &Machine| {
        matches!(machine.answer, Some(Ok(Answer::Pong { distrust: None, .. })))
            && machine.units.iter().all(|unit| unit.state == UnitState::Running)
    };
    if let Some((host, _)) = rke2.machines.iter().find(|(_, machine)| !listens(machine)) {
        return vec![CheckResult::blind(
            None,
            &Fault::new(format!("{host} cannot receive a plan from Rancher in its current state")),
        )];
    }
    let names = text::list(&waiting.iter().map(|(host, _)| host).collect::<Vec<_>>());
    let lack = match () {
        () if planned.is_empty() => {
            "No machine has a plan. Rancher sends no plans until the etcd, control plane and worker roles are all \
             registered"
        }
        () if has(|plan| plan.is_etcd) => "No machine with a plan has the control plane role",
        () => "No machine with a plan has the role etcd",
    };
    let evidence =
        format!("The agents on {names} are running and can reach Rancher, but have not received a plan.\n{lack}.");
    let advice = "check that the inventory lists every machine; compare their roles in Rancher, and register a machine \
        for each missing role (--etcd, --controlplane, --worker). Registering a machine again does not change its \
        roles";
    vec![CheckResult::for_a_person(None, evidence, advice)]
}

fn advice(line: &str) -> String {
    let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
    match () {
        () if has(&["Could not resolve", "Resolving timed out"]) => {
            "make Rancher's name resolve in the cluster's DNS: a pod does not read its node's /etc/hosts".to_owned()
        }
        () if has(&["/ping is not accessible"]) => {
            "correct Rancher's server-url, or let the pod network reach it".to_owned()
        }
        () if has(&["checksum", "CHECKSUM"]) => "make CATTLE_CA_CHECKSUM the SHA-256 of Rancher's /cacerts".to_owned(),
        () if has(&["x509", "ertificate"]) => {
            "fix Rancher's certificate chain, names or validity dates, as that log line indicates".to_owned()
        }
        () if has(&["proxy"]) => {
            "let WebSocket upgrades of /v3/connect through every proxy in front of Rancher".to_owned()
        }
        () => format!("read the full log with `{LOG}`"),
    }
}

pub fn cluster_agent(rke2: &Rke2) -> Vec<CheckResult> {
    let found = |evidence: String, advice: String| vec![CheckResult::for_a_person(None, evidence, advice)];
    let agent = match &rke2.agent {
        Err(fault) => return vec![CheckResult::blind(None, fault)],
        // RKE2 without Rancher has none.
        Ok(None) if rke2.machines.values().all(|machine| machine.registration.is_none()) => return Vec::new(),
        Ok(None) => {
            let advice = format!("read `journalctl -u {SERVER}`; it applies {CLUSTER_AGENT_MANIFEST}");
            return found("There is no Deployment cattle-system/cattle-cluster-agent.".to_owned(), advice);
        }
        Ok(Some(agent)) if agent.pods.iter().any(|(_, link)| *link == Ok(Link::Connected)) => return Vec::new(),
        Ok(Some(agent)) => agent,
    };
    match agent.pods.iter().min_by_key(|(_, link)| (link.is_ok(), !matches!(link, Ok(Link::Failing(_))))) {
        None => found(
            "The Deployment has no pod.".to_owned(),
            "read `kubectl -n cattle-system describe deploy cattle-cluster-agent`".into(),
        ),
        Some((_, Err(fault))) => vec![CheckResult::blind(None, &fault.clone().within("its log cannot be read"))],
        Some((pod, Ok(Link::Failing(line)))) => found(format!("{pod} says: {line}"), advice(line)),
        Some((pod, Ok(Link::Unscheduled(table)))) => found(
            format!("{pod} is not scheduled on any node.\n{table}"),
            format!(
                "make a node available for it: runbook apply unblock-pending-pod -i INVENTORY -e \
                 namespace=cattle-system -e pod={pod}"
            ),
        ),
        Some((pod, Ok(Link::NotStarted(why)))) => found(
            format!("{pod} has not started: {why}"),
            "the pod needs its image and a working CNI; check with `kubectl -n kube-system get pods`".into(),
        ),
        Some((_, Ok(Link::Connected))) => Vec::new(),
    }
}
