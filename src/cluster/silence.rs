//! Ends the wait for a silent host early, if its peers and its Lease agree that it is gone.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use k8s_openapi::api::coordination::v1::Lease;

use super::{Cluster, peers};
use crate::formats::leases::{self, NODE_LEASES};
use crate::formats::objects::escape;
use crate::layout::facts::host::HostFacts;
use crate::model::locked;
use crate::model::name::HostName;
use crate::transport::host::Host;

const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(250);

impl Cluster {
    /// Never ends: it runs beside the first connection to the host.
    pub fn give_up_if_gone<'a>(&'a self, host: &'a Host) -> LocalBoxFuture<'a, Infallible> {
        let watch = async move {
            while let Some(route) = host.route() {
                tokio::time::sleep(PAUSE_BETWEEN_LOOKS).await;
                if route.has_answered.get().is_some() {
                    break;
                }
                if self.is_gone(&host.name).await == Some(true) {
                    route.give_up.notify_one();
                    break;
                }
            }
            std::future::pending().await
        };
        watch.boxed_local()
    }

    /// The control planes whose facts are at hand. Asking for any other's could wait on the silent host itself.
    fn witnesses(&self) -> Vec<(HostName, Arc<HostFacts>)> {
        let control = self.control_hosts();
        let facts = locked(&self.facts);
        let known = control.into_iter().filter_map(|host| Some((facts.get(&host)?.get()?.clone().ok()?, host)));
        known
            .filter(|(facts, _)| facts.etcd.is_some() || facts.api.is_some())
            .map(|(facts, host)| (host, facts))
            .collect()
    }

    async fn is_gone(&self, host: &HostName) -> Option<bool> {
        let identity = self.declared_identity(host).await.ok()?;
        let witnesses = self.witnesses();
        let peers: Vec<HostName> = witnesses.iter().map(|(peer, _)| peer.clone()).collect();
        if peers.is_empty() || identity.addresses.is_empty() {
            return None;
        }
        let is_overdue = async || {
            let (peer, facts) = witnesses.iter().find(|(_, facts)| facts.admin_access.is_some())?;
            let api = self.api_on(peer).await.ok()?;
            for name in &identity.names {
                let reply = api.get(&format!("{NODE_LEASES}/{}", escape(name))).await.ok()?;
                if let Some(lease) = reply.object::<Lease>().ok()? {
                    let silence = facts.clock() - leases::renewed_at(&lease)?;
                    return Some(silence > leases::renewal_interval(&lease) + leases::LEASE_SLACK);
                }
            }
            None
        };
        // With the API down there is no Lease to ask, and the operator's word stands for it.
        let is_off = self.fenced.contains(host) || is_overdue().await?;
        Some(is_off && peers::reached_by(self, &peers, &identity.addresses).await.ok()?.is_empty())
    }
}
