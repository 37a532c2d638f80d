//! All that a diagnosis goes by, gathered side by side. A part that cannot be had does not hold up the others.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Event;
use tokio::time::Instant;

use super::controller_manager::Instance;
use super::distribution::Distribution;
use super::endpoints::Endpoints;
use super::manifest::{self, Definition};
use super::release::Version;
use super::rke::Proxy;
use super::rke2::Rke2;
use super::scheduling::Scene;
use super::survey::standing::Standing;
use super::survey::{Purpose, Survey};
use super::{Cluster, rbd};
use crate::model::fault::{Fault, Result};

const SURVEY_PATIENCE: Duration = Duration::from_secs(7);
const PATIENCE: Duration = Duration::from_secs(45);

/// `None` where it has no bearing on this cluster.
pub type Part<T> = Option<Result<T>>;

pub struct Examination {
    /// Whether there is an inventory.
    pub has_hosts: bool,
    /// The hosts that do not let us in.
    pub closed: BTreeMap<String, Fault>,
    pub api: Part<()>,
    pub is_through_kubeconfig: bool,
    pub etcd: Part<(Survey, Standing)>,
    pub endpoints: Part<Endpoints>,
    pub manifests: Part<BTreeMap<String, Result<Vec<Definition>>>>,
    pub scene: Result<Scene>,
    /// Looked into only if a claim waits for it.
    pub rbd: Part<Provisioner>,
    pub proxies: Part<BTreeMap<String, Result<Proxy>>>,
    pub rke2: Part<Rke2>,
}

pub struct Provisioner {
    pub version: Version,
    pub failures: Vec<Event>,
    pub instances: BTreeMap<String, Instance>,
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work)
        .await
        .map_err(|_| Fault::new(format!("no answer in {} s", PATIENCE.as_secs())))?
}

impl Cluster {
    pub async fn examine(&self) -> Examination {
        let (started, has_hosts) = (Instant::now(), self.fleet.inventory.is_given());
        let distributions = self.distributions(SURVEY_PATIENCE).await;
        let has = |wanted| distributions.values().flatten().any(|found| *found == wanted);
        let (is_rke, is_rke2) = (self.fleet.inventory.is_rke || has(Distribution::Rke), has(Distribution::Rke2));
        let is_kubeadm = has(Distribution::Kubeadm) || !is_rke && !is_rke2;
        let no_hosts = || Fault::new("a kubeconfig gives no way into the hosts; add -i INVENTORY");
        let of_hosts = |applies: bool| applies.then(|| if has_hosts { Ok(()) } else { Err(no_hosts()) });

        // Each request would look for a server anew, so the API is tried once for all of them.
        let api = futures::FutureExt::shared(async {
            if !is_kubeadm && !is_rke2 && self.fleet.kubeconfig.is_none() {
                return None;
            }
            Some(in_time(self.api()).await.map(drop))
        });
        let answers = async || {
            api.clone().await.unwrap_or_else(|| {
                Err(Fault::new("RKE leaves no admin's credentials on its hosts; add --kubeconfig FILE"))
            })
        };
        let workloads = async {
            let scene = async { answers().await.map(|()| in_time(self.scene()))?.await }.await;
            let waits = scene.as_ref().map(|scene| !rbd::pending(&scene.storage).is_empty()).map_err(Fault::clone);
            let rbd = part(waits.map(|waits| waits.then_some(())).transpose(), self.provisioner()).await;
            (scene, rbd)
        };
        let (etcd, (scene, rbd), endpoints, manifests, proxies, rke2) = futures::join!(
            part(of_hosts(is_kubeadm), self.triage(started + 2 * SURVEY_PATIENCE)),
            workloads,
            part(of_hosts(is_kubeadm), async { answers().await.map(|()| self.endpoints())?.await }),
            part(of_hosts(is_kubeadm), async { Ok(self.definitions().await) }),
            part(of_hosts(is_rke || !has_hosts), async { Ok(self.rke_proxies().await) }),
            part(of_hosts(is_rke2 || !has_hosts), async { Ok(self.rke2().await) }),
        );
        let closed = distributions.into_iter().filter_map(|(host, found)| Some((host, found.err()?))).collect();
        let is_through_kubeconfig = self.fleet.kubeconfig.is_some()
            && in_time(async { Ok(self.kubeconfig().await.is_some()) }).await == Ok(true);
        Examination {
            has_hosts,
            closed,
            api: api.await,
            is_through_kubeconfig,
            etcd,
            endpoints,
            manifests,
            scene,
            rbd,
            proxies,
            rke2,
        }
    }

    /// A survey in which what has not answered by the deadline counts as silent, and its verdict.
    pub async fn triage(&self, deadline: Instant) -> Result<(Survey, Standing)> {
        let mut survey = self.survey(Purpose::Triage { deadline }).await?;
        self.ask_around(&mut survey).await;
        survey.standing(&[]).map(|standing| (survey, standing))
    }

    async fn provisioner(&self) -> Result<Provisioner> {
        let (version, failures) = futures::try_join!(self.version(), self.provisioning_failures())?;
        Ok(Provisioner { version, failures, instances: self.controller_managers().await })
    }

    async fn definitions(&self) -> BTreeMap<String, Result<Vec<Definition>>> {
        let read =
            async |host: String| (host.clone(), async { manifest::definitions(&*self.fleet.host(&host)?).await }.await);
        join_all(self.hosts().into_iter().map(read)).await.into_iter().collect()
    }
}

/// Does the work if it applies and what it needs is at hand.
async fn part<T>(needs: Part<()>, work: impl Future<Output = Result<T>>) -> Part<T> {
    Some(match needs? {
        Ok(()) => in_time(Box::pin(work)).await,
        Err(fault) => Err(fault),
    })
}
