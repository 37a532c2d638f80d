//! `ca.rotatable`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::decide::rotation::{files, obstacles};
use crate::layout::kubeadm::CONTROLLER_MANAGER;
use crate::layout::kubeadm::certificates::Authority;
use crate::layout::paths::manifest_path;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::archive::read_texts;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Requires that each control-plane node is reachable, has the CAs' keys, and uses kubeadm's own files for them.
#[derive(Deserialize, JsonSchema)]
pub struct Rotatable {
    /// All control-plane nodes.
    hosts: Vec<HostName>,
    /// Leave etcd's CA as it is. An external etcd requires it.
    #[serde(default)]
    keep_etcd_ca: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The node that makes and keeps the new CAs.
    issuer: HostName,
}

impl Query for Rotatable {
    const NAME: &str = "ca.rotatable";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let issuer = self.hosts.iter().min().ok_or_else(|| Fault::new("no control-plane node is known"))?.clone();
        let authorities = Authority::ALL.into_iter().filter(|it| *it != Authority::Etcd || !self.keep_etcd_ca);
        let authorities: Vec<Authority> = authorities.collect();
        let mut faults = Vec::new();
        for host in &self.hosts {
            let facts = cx.cluster.facts(host).await.map_err(|fault| {
                fault.hint(format!("bring {host} back, or take it out first with replace-master or remove-node"))
            })?;
            require(self.keep_etcd_ca || facts.layout.topology.is_stacked(), || {
                "etcd is not kubeadm's stacked one, so its CA cannot be rotated".to_owned()
            })
            .map_err(|fault| {
                fault.hint("to rotate all else, add -e keep_etcd_ca=true; etcd's certificates then stay valid")
            })?;
            let own = read_texts(cx, host, &files::paths(facts.layout.pki_dir)).await?;
            require(own.contains_key(&manifest_path(CONTROLLER_MANAGER)), || {
                format!("{CONTROLLER_MANAGER} is no static pod on {host}, so it could not be restarted")
            })
            .map_err(|fault| fault.hint("if it runs on the host, apply controller-manager-on-host to bring it back"))?;
            let found = obstacles::of_control_plane(&own, facts.layout.pki_dir, &authorities);
            faults.extend(found.into_iter().map(|fault| fault.within(host)));
        }
        Fault::all(faults)?;
        let kept = "etcd's CA is not rotated, so whoever has a certificate from it can still read and write all data";
        Ok(Output::new("each control-plane node has the CAs' keys")
            .with(Outputs { issuer })
            .leaving(self.keep_etcd_ca.then(|| kept.to_owned())))
    }
}
