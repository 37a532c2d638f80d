//! Surveys every host. It works with etcd and the API down.

use futures::future::join_all;
use tokio::time::Instant;

use super::host_state::{self, Purpose};
use crate::cluster::{Cluster, peers};
use crate::decide::etcd::host_state::EtcdProcessState;
use crate::decide::etcd::survey::{ProbeResult, Survey};
use crate::decide::node::identity::Identity;
use crate::model::etcd::Member;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;

/// Looks at every host afresh.
pub async fn read(cluster: &Cluster, purpose: Purpose) -> Result<Survey> {
    cluster.forget_all().await;
    let mut survey = Survey::default();
    // A second round takes in members whose hosts stand outside the cluster's groups.
    for _ in 0..2 {
        let new = cluster.hosts().into_iter().filter(|host| !survey.hosts.contains_key(host));
        let probes = join_all(new.map(async |host| (probe_host(cluster, &host, purpose).await, host))).await;
        for (probe, host) in probes {
            survey.hosts.insert(host, probe?);
        }
        let known: Vec<Identity> = survey.hosts.values().map(|probe| probe.identity.clone()).collect();
        cluster.discover_members(&survey.members().cloned().collect::<Vec<_>>(), &known);
    }
    confirm_leaders(cluster, &mut survey).await;
    survey.drop_ghosts();
    let control = cluster.control_hosts();
    let listed: Vec<Member> = survey.members().cloned().collect();
    for (host, probe) in &mut survey.hosts {
        probe.is_control = control.contains(host)
            || probe.state.as_ref().is_ok_and(|state| state.facts.etcd.is_some())
            || listed.iter().any(|member| probe.identity.is(member));
    }
    Ok(survey)
}

/// An election between two hosts' answers looks like two leaders, so they are asked once more.
pub async fn confirm_leaders(cluster: &Cluster, survey: &mut Survey) {
    let serving = || survey.states().filter(|(_, state)| state.has_quorum()).map(|(host, _)| host);
    let in_doubt = serving().filter(|host| serving().any(|other| survey.follow_two_leaders(host, other)));
    let answers = join_all(in_doubt.map(async |host| (host.clone(), host_state::ask_etcd(cluster, host).await))).await;
    for (host, answer) in answers {
        let state = survey.hosts.get_mut(&host).and_then(|probe| probe.state.as_mut().ok());
        if let (Some(state), Some(Ok((status, has_quorum)))) = (state, answer) {
            state.etcd_process = EtcdProcessState::Serving { has_quorum };
            state.store = Some(Ok(status));
        }
    }
}

/// Asks the reachable control planes about the unreachable ones.
pub async fn ask_peers(cluster: &Cluster, survey: &mut Survey) {
    let mut witnesses = survey.witnesses();
    if witnesses.is_empty() {
        witnesses = survey.other_witnesses();
    }
    let absent = survey.hosts.iter().filter(|(_, probe)| probe.is_control && probe.is_unreachable());
    let ask =
        async |host: &HostName| (host.clone(), peers::reached_by(cluster, &witnesses, &survey.addresses(host)).await);
    for (host, answer) in join_all(absent.map(|(host, _)| ask(host))).await {
        survey.hosts.entry(host).and_modify(|probe| probe.reached_by = answer);
    }
}

pub async fn probe_host(cluster: &Cluster, host: &HostName, purpose: Purpose) -> Result<ProbeResult> {
    let deadline = if let Purpose::Triage { deadline } = purpose { Some(deadline) } else { None };
    let silent = || Fault::new(format!("{host} does not answer in time")).kind(FaultKind::Unreachable);
    let (identity, facts) = futures::join!(cluster.declared_identity(host), by(deadline, cluster.facts(host)));
    let (identity, state) = match facts.unwrap_or_else(|| Err(silent())) {
        Ok(facts) => {
            let slow = || Err(Fault::new(format!("{host} accepts SSH connections, but checking it timed out")));
            (
                identity?.with_facts(&facts),
                by(deadline, host_state::read(cluster, host, facts, purpose)).await.unwrap_or_else(slow),
            )
        }
        Err(fault) => (identity?, Err(fault)),
    };
    match state {
        Err(fault) if fault.kind == FaultKind::LinkLost && deadline.is_none() => Err(fault),
        state => Ok(ProbeResult { identity, is_control: false, state, reached_by: Ok(Vec::new()) }),
    }
}

async fn by<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, work).await.ok(),
        None => Some(work.await),
    }
}
