//! The control-plane node to copy from, and the CA that it must hold.

use std::sync::Arc;

use super::Cluster;
use crate::decide::ca;
use crate::decide::etcd::membership::Membership;
use crate::formats::certificate;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

impl Cluster {
    /// A control plane to read the cluster's CA and settings from; one of `without` only if there is no other.
    pub async fn donor(&self, without: &[HostName]) -> Result<(HostName, Arc<HostFacts>)> {
        self.donor_among(&self.membership().await?, without).await
    }

    pub async fn donor_among(
        &self,
        membership: &Membership,
        without: &[HostName],
    ) -> Result<(HostName, Arc<HostFacts>)> {
        let ca = self.trusted_ca(&membership.api_hosts).await.unwrap_or_default();
        let mut fault = Fault::new("no healthy control-plane node is reachable").hint("bring one back first");
        for host in self.staying(membership.api_hosts.clone(), without) {
            let facts = self.facts(&host).await?;
            if ca::holds(&facts, &ca) {
                return Ok((host, facts));
            }
            fault = ca::foreign(&host, &facts);
        }
        Err(fault)
    }

    /// The pin of the cluster's CA, given the hosts that hold its data.
    pub async fn trusted_ca(&self, holders: &[HostName]) -> Option<String> {
        let reachable = self.reachable(self.hosts()).await;
        let known = || reachable.iter().map(|(host, facts)| (host, &**facts));
        let holding: Vec<_> = known().filter(|(host, _)| holders.contains(host)).map(|(_, facts)| facts).collect();
        ca::cluster_ca(&holding, &known().map(|(_, facts)| facts).collect::<Vec<_>>())
    }

    /// Whether the host has a CA, and it is not this cluster's.
    pub async fn is_foreign(&self, host: &HostName) -> Result<bool> {
        let facts = self.facts(host).await?;
        let own = [&facts.ca, &facts.kubelet_ca].map(|pem| certificate::key_pins(pem)).concat();
        let ours = certificate::key_pins(&self.donor(&[host.to_owned()]).await?.1.ca);
        Ok(!own.is_empty() && !own.iter().any(|pin| ours.contains(pin)))
    }
}
