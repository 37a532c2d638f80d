//! All that a diagnosis goes by, gathered side by side. A part that cannot be had does not hold up the others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use tokio::time::Instant;

use super::api_answers::{self, Answers};
use super::health::{self, Health};
use super::{
    admission, controller_manager, endpoints, heartbeats, installations, pod_evidence, ports, restore_tools, rke1,
    rke2, scheduling, storage,
};
use crate::cluster::Cluster;
use crate::decide::controller_manager::Instance;
use crate::decide::endpoint::references::Endpoints;
use crate::decide::etcd::restore_tool::RestoreTools;
use crate::decide::health::admission::Admission;
use crate::decide::health::heartbeats::Heartbeats;
use crate::decide::health::pods::PodEvidence;
use crate::decide::health::ports::{Connection, needed};
use crate::decide::rbd;
use crate::decide::rke1::NginxProxy;
use crate::decide::rke2::Rke2;
use crate::decide::scheduling::SchedulingState;
use crate::formats::version::Version;
use crate::layout::distribution::Distribution;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

const SURVEY_TIMEOUT: Duration = Duration::from_secs(7);
const TIMEOUT: Duration = Duration::from_secs(45);

/// `None` where it has no bearing on this cluster.
pub type Checked<T> = Option<Result<T, Gap>>;

/// Why a check has nothing to go by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// It was tried.
    NoAnswer(Fault),
    /// There is no such check for this layout, or for this way in.
    NotOffered(String),
}

impl From<Fault> for Gap {
    fn from(fault: Fault) -> Self {
        Self::NoAnswer(fault)
    }
}

pub struct DiagnosticData {
    /// The hosts that do not let us in.
    pub closed: BTreeMap<HostName, Fault>,
    /// The hosts of a layout that no check knows, beside those of one that is known.
    pub unsupported: BTreeMap<HostName, Fault>,
    pub api: Result<(), Gap>,
    pub is_through_kubeconfig: bool,
    pub health: Checked<Health>,
    pub closed_ports: Checked<Vec<Connection>>,
    /// Of the API servers that are ready.
    pub api_answers: Checked<BTreeMap<HostName, Answers>>,
    pub heartbeats: Result<Heartbeats, Gap>,
    pub admission: Result<Admission, Gap>,
    pub api_services: Result<Vec<Value>, Gap>,
    pub pod_evidence: Result<PodEvidence, Gap>,
    /// Of the members that the survey has reached.
    pub restore_tools: Checked<RestoreToolsByHost>,
    pub endpoints: Checked<Endpoints>,
    pub scheduling: Result<Arc<SchedulingState>, Gap>,
    /// Looked into only if a claim waits for it.
    pub rbd: Checked<Provisioner>,
    pub proxies: Checked<BTreeMap<HostName, Result<NginxProxy>>>,
    pub rke2: Checked<Rke2>,
}

pub struct Provisioner {
    pub version: Version,
    pub failures: Vec<Event>,
    pub instances: BTreeMap<HostName, Instance>,
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work)
        .await
        .map_err(|_| Fault::new(format!("no answer in {} s", TIMEOUT.as_secs())))?
}

/// Refuses a cluster whose layout no check knows.
pub async fn read(cluster: &Cluster) -> Result<DiagnosticData> {
    let started = Instant::now();
    let has_hosts = cluster.fleet.inventory.is_given();
    let installations = installations::read(cluster, cluster.hosts(), SURVEY_TIMEOUT).await;
    installations.require_known()?;
    let is_rke = cluster.fleet.inventory.is_rke || installations.has(Distribution::Rke1);
    let is_rke2 = installations.has_rke2();
    // Where no host has shown its layout, the survey tells why each could not be seen.
    let is_kubeadm = installations.has_kubeadm() || !is_rke && !is_rke2;
    let no_hosts = || Gap::NotOffered("a kubeconfig gives no SSH access to the hosts; add -i INVENTORY".to_owned());
    let of_hosts = |applies: bool| applies.then(|| if has_hosts { Ok(()) } else { Err(no_hosts()) });

    // Each request would look for a server anew, so the API is tried once for all of them.
    let api = futures::FutureExt::shared(async {
        if !is_kubeadm && !is_rke2 && cluster.fleet.kubeconfig.is_none() {
            let why = "RKE keeps no admin credentials on its hosts; add --kubeconfig FILE";
            return Err(Gap::NotOffered(why.to_owned()));
        }
        in_time(cluster.api()).await.map(drop).map_err(Gap::NoAnswer)
    });
    let workloads = async {
        let scheduling = through_api(api.clone(), scheduling::read(cluster)).await;
        let waits =
            scheduling.as_ref().map(|scheduling| !rbd::pending(&scheduling.storage).is_empty()).map_err(Gap::clone);
        let rbd = check_if(waits.map(|waits| waits.then_some(())).transpose(), provisioner(cluster)).await;
        (scheduling, rbd)
    };
    let endpoints = async {
        let answers = api.clone().await;
        check_if(of_hosts(is_kubeadm).map(|hosts| hosts.and(answers)), endpoints::read(cluster)).await
    };
    let hosts = async {
        let health = check_if(of_hosts(is_kubeadm), health::read(cluster, started + 2 * SURVEY_TIMEOUT)).await;
        let seen = health.as_ref().and_then(|health| health.as_ref().ok());
        let heartbeats = match seen.and_then(|health| health.heartbeats.clone()) {
            Some(read) => read.map_err(Gap::NoAnswer),
            None => through_api(api.clone(), heartbeats::read(cluster)).await,
        };
        let further = futures::future::OptionFuture::from(seen.map(|health| between_hosts(cluster, health))).await;
        (health, heartbeats, further.unwrap_or_default())
    };
    let (hosts, (scheduling, rbd), endpoints, admission, api_services, proxies, rke2) = futures::join!(
        hosts,
        workloads,
        endpoints,
        through_api(api.clone(), admission::read(cluster)),
        through_api(api.clone(), cluster.list("/apis/apiregistration.k8s.io/v1/apiservices")),
        check_if(of_hosts(is_rke || !has_hosts), async { Ok(rke1::read_proxies(cluster).await) }),
        check_if(of_hosts(is_rke2 || !has_hosts), async { Ok(rke2::read(cluster).await) }),
    );
    let (health, heartbeats, (restore_tools, closed_ports, api_answers)) = hosts;
    let pod_evidence = match (&scheduling, &heartbeats) {
        (Ok(scheduling), Ok(heartbeats)) => {
            through_api(api.clone(), pod_evidence::read(cluster, &scheduling.pods, heartbeats.now)).await
        }
        (Err(gap), _) | (_, Err(gap)) => Err(gap.clone()),
    };
    let unsupported = installations.found().filter(|(_, it)| !it.distribution.is_supported());
    let unsupported = unsupported.map(|(host, it)| (host.clone(), it.refusal(host))).collect();
    let closed = installations.hosts.into_iter().filter_map(|(host, found)| Some((host, found.err()?))).collect();
    let is_through_kubeconfig = cluster.fleet.kubeconfig.is_some()
        && in_time(async { Ok(cluster.kubeconfig().await.is_some()) }).await == Ok(true);
    Ok(DiagnosticData {
        closed,
        unsupported,
        api: api.await,
        is_through_kubeconfig,
        health,
        closed_ports,
        api_answers,
        heartbeats,
        admission,
        api_services,
        pod_evidence,
        restore_tools,
        endpoints,
        scheduling,
        rbd,
        proxies,
        rke2,
    })
}

type RestoreToolsByHost = BTreeMap<HostName, Result<RestoreTools>>;

/// The checks that need to know which hosts are reachable, and what runs on them.
async fn between_hosts(
    cluster: &Cluster,
    health: &Health,
) -> (Checked<RestoreToolsByHost>, Checked<Vec<Connection>>, Checked<BTreeMap<HostName, Answers>>) {
    let reached: Vec<_> = health.survey.states().map(|(host, state)| (host.clone(), state.facts.clone())).collect();

    let api_hosts = health.ready_api_hosts();
    let any_reached = (!reached.is_empty()).then_some(Ok(()));
    futures::join!(
        check_if(any_reached.clone(), async { Ok(restore_tools::read_all(cluster, reached).await) }),
        check_if(any_reached, ports::closed_among(cluster, needed(&health.own_hosts(), &health.nodes()))),
        check_if((!api_hosts.is_empty()).then_some(Ok(())), api_answers::read_all(cluster, &api_hosts)),
    )
}

async fn through_api<T>(
    api: impl Future<Output = Result<(), Gap>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T, Gap> {
    api.await?;
    in_time(Box::pin(work)).await.map_err(Gap::NoAnswer)
}

pub async fn provisioner(cluster: &Cluster) -> Result<Provisioner> {
    let (version, failures) = futures::try_join!(cluster.version(), storage::provisioning_failures(cluster))?;
    Ok(Provisioner { version, failures, instances: controller_manager::read_all(cluster).await })
}

/// Does the work if it applies and what it needs is at hand.
async fn check_if<T>(needs: Checked<()>, work: impl Future<Output = Result<T>>) -> Checked<T> {
    Some(match needs? {
        Ok(()) => in_time(Box::pin(work)).await.map_err(Gap::NoAnswer),
        Err(gap) => Err(gap),
    })
}
