//! `upgrade.cgroups`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::cgroups;
use crate::decide::node::cgroups::{KubeletSettings, SYSTEM_CHECK, rejects_v1};
use crate::formats::flags::Flags;
use crate::formats::version::Version;
use crate::layout::kubeadm::config_maps::kubelet_config_path;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// From 1.35, requires that a node uses cgroup v2, or that its new kubelet will have `failCgroupV1: false`.
#[derive(Deserialize, JsonSchema)]
pub struct Cgroups {
    /// The version of Kubernetes.
    version: String,
    /// A kubeadm patch directory on the node.
    patches: Option<String>,
}

impl Query for Cgroups {
    const NAME: &str = "upgrade.cgroups";
    const SCOPE: Scope = Scope::Node;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = &cx.host()?.name;
        let target = Version::parse(&self.version)?;
        if !rejects_v1(target) {
            return Ok(Output::new(format!("kubelet {target} runs on cgroup v1 and v2")));
        }
        if !cgroups::is_v1(cx.cluster, host).await? {
            return Ok(Output::new(format!("{host} uses cgroup v2")));
        }
        // kubeadm writes the node's file afresh, so what that says now does not count.
        let config = cx.cluster.config_document(&kubelet_config_path(target), "kubelet").await?;
        let patches = super::patches_for(cx, host, self.patches.as_deref(), "kubeletconfiguration").await?;
        let flags = Flags::of_command(&cx.facts().await?.kubelet_command);
        let settings = KubeletSettings { config: &config, flags: &flags, patches: &patches };
        settings.require_start(host, target, "for all nodes: kubectl -n kube-system edit cm kubelet-config")?;
        Ok(Output::new(format!("{host} uses cgroup v1, which kubelet allows; kubeadm will skip {SYSTEM_CHECK} there")))
    }
}
