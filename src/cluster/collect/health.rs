//! All that `status` goes by. `diagnose` starts from the same.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::host_state::Purpose;
use super::{heartbeats, host_health, survey};
use crate::cluster::Cluster;
use crate::decide::etcd::host_state::HostState;
use crate::decide::etcd::inconsistency::Inconsistency;
use crate::decide::etcd::quorum::{DataRole, Quorum, QuorumAssessment};
use crate::decide::etcd::survey::Survey;
use crate::decide::health::heartbeats::Heartbeats;
use crate::decide::health::host::HostHealth;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// What the hosts' components and the API get after the survey's deadline.
const EXTRA_TIME: Duration = Duration::from_millis(2600);
/// The survey matters most, so it has a busy host to itself until this long before its deadline.
const OVERLAP: Duration = Duration::from_secs(2);

pub struct Health {
    pub survey: Survey,
    pub assessment: QuorumAssessment,
    pub inconsistency: Option<Inconsistency>,
    /// Of the hosts that the survey has reached.
    pub hosts: BTreeMap<HostName, Result<HostHealth>>,
    /// `None` if no API server of the cluster is ready.
    pub heartbeats: Option<Result<Heartbeats>>,
    /// The hosts that the inventory lists for etcd.
    pub expected_members: Vec<HostName>,
}

impl Health {
    pub fn host(&self, host: &HostName) -> Option<&HostHealth> {
        self.hosts.get(host)?.as_ref().ok()
    }

    pub fn seen_hosts(&self) -> impl Iterator<Item = (&HostName, &HostHealth)> {
        self.hosts.iter().filter_map(|(host, health)| Some((host, health.as_ref().ok()?)))
    }

    /// Without the hosts whose etcd is another cluster's.
    pub fn own_hosts(&self) -> Vec<(&HostName, &HostHealth)> {
        self.seen_hosts().filter(|(host, _)| !is_outsider(&self.assessment, host)).collect()
    }

    /// Whether every reachable host, and the API if it is ready, could be read.
    pub fn is_complete(&self) -> bool {
        self.hosts.values().all(Result::is_ok) && self.heartbeats.iter().all(Result::is_ok)
    }

    /// Each host's Node. It is empty while the API is down.
    pub fn nodes(&self) -> BTreeMap<HostName, &Node> {
        let identities = self.survey.hosts.values().map(|probe| &probe.identity);
        self.heartbeats.iter().flatten().next().map(|it| it.by_host(identities)).unwrap_or_default()
    }

    pub fn ready_api_hosts(&self) -> Vec<HostName> {
        ready_api_hosts(&self.survey, &self.assessment)
    }
}

fn is_outsider(assessment: &QuorumAssessment, host: &HostName) -> bool {
    assessment.roles.get(host).is_some_and(|role| !matches!(role, DataRole::Member | DataRole::Unreadable(_)))
}

fn ready_api_hosts(survey: &Survey, assessment: &QuorumAssessment) -> Vec<HostName> {
    let ready = survey.states().filter(|(_, state)| assessment.quorum == Quorum::Held && state.api == Some(Ok(())));
    ready.map(|(host, _)| host.clone()).filter(|host| !is_outsider(assessment, host)).collect()
}

/// A host that has not answered by the deadline counts as silent.
pub async fn read(cluster: &Cluster, deadline: Instant) -> Result<Health> {
    let late = |what: &str| Fault::new(format!("{what} did not answer in time"));
    let surveyed = CancellationToken::new();
    let of_cluster = async {
        let mut survey = survey::read(cluster, Purpose::Triage { deadline }).await?;
        surveyed.cancel();
        let early = survey.assess(&[])?;
        let api_host = ready_api_hosts(&survey, &early).into_iter().next();
        // The others have findings of their own, and a read without quorum would outlast the deadline.
        let mut serving = early.intact();
        serving.retain(|(host, _)| survey.state(host).is_some_and(HostState::has_quorum) && !is_outsider(&early, host));
        let inconsistency = cluster.inconsistency(serving.into_iter());
        let heartbeats = async {
            let host = api_host?;
            let read = async {
                cluster.use_api_on(&host).await?;
                heartbeats::read(cluster).await
            };
            Some(timeout_at(deadline + EXTRA_TIME, read).await.unwrap_or_else(|_| Err(late("the API"))))
        };
        let ((), inconsistency, heartbeats) =
            futures::join!(survey::ask_peers(cluster, &mut survey), inconsistency, heartbeats);
        survey.assess(&[]).map(|assessment| (survey, assessment, inconsistency, heartbeats))
    };
    let of_host = async |host: HostName| {
        timeout_at(deadline - OVERLAP, surveyed.cancelled()).await.ok();
        let Ok(Ok(_)) = timeout_at(deadline, cluster.facts(&host)).await else { return None };
        let health =
            timeout_at(deadline + EXTRA_TIME, host_health::read(cluster, &host, Some(deadline + EXTRA_TIME))).await;
        let health = health.unwrap_or_else(|_| Err(late(&host)));
        Some((host, health))
    };
    let (of_cluster, hosts) = futures::join!(of_cluster, join_all(cluster.hosts().into_iter().map(of_host)));
    let (survey, assessment, inconsistency, heartbeats) = of_cluster?;
    let inventory = &cluster.fleet.inventory;
    let expected_members =
        if survey.has_external_etcd() { inventory.etcd_hosts() } else { Vec::from_iter(inventory.control_hosts()) };
    let hosts = hosts.into_iter().flatten().filter(|(host, _)| survey.state(host).is_some()).collect();
    Ok(Health { survey, assessment, inconsistency, hosts, heartbeats, expected_members })
}
