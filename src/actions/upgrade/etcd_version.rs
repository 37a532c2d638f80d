//! `upgrade.etcd_version`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::etcd::versions::{self, EtcdUpgrade, StackedMember};
use crate::decide::hand_edits::etcd::configured_flags;
use crate::formats::version::Version;
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that a stacked etcd can go to the version that kubeadm will install: no minor version is skipped, every
/// member has the patch that the step needs, and no flag would stop the new etcd.
#[derive(Deserialize, JsonSchema)]
pub struct EtcdVersion {
    /// The version of Kubernetes.
    version: String,
    /// A kubeadm patch directory on the nodes.
    patches: Option<String>,
}

impl Query for EtcdVersion {
    const NAME: &str = "upgrade.etcd_version";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let target = Version::parse(&self.version)?;
        let (membership, config) = futures::try_join!(cx.cluster.membership(), cx.cluster.configuration())?;
        if !membership.topology.is_stacked() || config["etcd"]["external"].is_object() {
            return Ok(Output::new("kubeadm does not upgrade an external etcd"));
        }
        let mut members = Vec::new();
        for (host, status) in membership.healthy() {
            let facts = cx.cluster.facts(host).await?;
            let etcd = facts.member(host)?;
            let version = Version::find(&etcd.version).or(Version::find(&status.version));
            members.push(StackedMember {
                host: host.clone(),
                version: version.ok_or_else(|| {
                    Fault::new(format!("etcd on {host} does not report a version")).hint("upgrade this cluster by hand")
                })?,
                image: etcd.image.clone().unwrap_or_default(),
                patches: super::patches_for(cx, host, self.patches.as_deref(), "etcd").await?,
            });
        }
        let pinned = versions::pinned(&config);
        Fault::all(EtcdUpgrade { target, pinned, extra_args: configured_flags(&config), members }.objections())?;
        Ok(Output::new(format!("{target} comes with etcd {}", versions::installed_by(target, pinned))))
    }
}
