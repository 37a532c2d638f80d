//! How a blank host becomes a member of an external etcd that kubeadm has set up.

use std::sync::Arc;

use super::etcd_certificates;
use super::joining_node::JoiningNode;
use super::preparation::{NodeRole, Preparation};
use crate::cluster::collect::files;
use crate::decide::node::etcd_host;
use crate::formats::manifest;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::peer_manifest;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_ca::{EtcdCa, MEMBER_CERTIFICATES, Subject};
use crate::shell::{Script, script};

pub struct NewEtcdHost {
    host: HostName,
    pub joining: JoiningNode,
    pub preparation: Preparation,
    /// Those of the member that it is set up like.
    pub peer_facts: Arc<HostFacts>,
}

impl NewEtcdHost {
    pub async fn look(cx: &Reader<'_>, host: &HostName, leaving: &[HostName]) -> Result<Self> {
        let joining = JoiningNode::look(cx, host, leaving).await?;
        let preparation = Preparation::look(cx, host, &joining, NodeRole::EtcdHost, leaving).await?;
        let peer_facts = cx.cluster.facts(&preparation.peer).await?;
        Ok(Self { host: host.clone(), joining, preparation, peer_facts })
    }

    pub fn peer(&self) -> Result<&EtcdFacts> {
        self.peer_facts.member(&self.preparation.peer)
    }

    /// Its manifest, which still has the peer's list of members.
    pub fn manifest(&self) -> Result<String> {
        peer_manifest::etcd(&self.peer()?.settings, &self.host, &self.joining.address)
            .map_err(|fault| fault.within(&self.preparation.peer))
    }

    pub async fn ca(&self, cx: &Reader<'_>, leaving: &[HostName]) -> Result<EtcdCa> {
        EtcdCa::find(cx, &self.peer()?.credentials.ca, leaving).await
    }

    /// All that stands in the way of its join.
    pub async fn faults(&self, cx: &Reader<'_>, leaving: &[HostName]) -> Result<Vec<Fault>> {
        let Self { host, preparation: Preparation { peer, .. }, .. } = self;
        let mut faults = etcd_host::missing_programs(host, &self.joining.preflight);
        if self.joining.preflight.swaps && !self.preparation.plan.allows_swap {
            faults.push(
                Fault::new(format!(
                    "{host} has swap enabled, which the kubelet configuration of {peer} does not allow"
                ))
                .hint("run `swapoff -a`, and remove swap from /etc/fstab"),
            );
        }
        faults.extend(self.manifest().err());
        faults.extend(self.ca(cx, leaving).await.err());
        let settings = &self.peer()?.settings;
        for path in etcd_host::own_files(settings).iter().filter_map(|path| manifest::host_path(settings, path)) {
            if files::hashes(cx.cluster, host, &[&path]).await?.is_empty() {
                faults.push(
                    Fault::new(format!("etcd on {peer} reads {path}, which kubeadm does not make"))
                        .hint(format!("put the right file for {host} at that path on {host}")),
                );
            }
        }
        Ok(faults)
    }

    /// Sends the peer's settings, and gives the script that starts kubelet with them and pulls etcd's image.
    pub async fn set_up(&self, cx: &Writer<'_>) -> Result<Script> {
        let start = script!("scripts/start-kubelet.sh" for self.peer_facts, IMAGE = self.peer()?.image);
        Ok(self.preparation.send(cx).await?.then(start))
    }

    /// The script that gives it its certificates. It also gets the CA's key if no member that stays has that.
    pub async fn certificates(&self, cx: &Reader<'_>, leaving: &[HostName]) -> Result<Script> {
        let ca = self.ca(cx, leaving).await?;
        let peer = self.peer()?;
        let mut other_names = etcd_certificates::shared_names(cx, &self.preparation.peer, peer).await?;
        other_names.retain(|name| *name != peer.name);
        let subject = Subject {
            name: Some(self.joining.name.to_string()),
            address: Some(self.joining.address.clone()),
            other_names,
        };
        let script = ca.issue(cx, &self.host, &MEMBER_CERTIFICATES, &subject).await?;
        Ok(if leaving.contains(&ca.host) { script.then(ca.install_key()) } else { script })
    }
}
