//! The preflight checks that kubeadm skips in a join.

use super::joining_node::JoiningNode;
use super::preparation::{NodeRole, peers};
use crate::cluster::collect::{cgroups, node_setup};
use crate::decide::node::cgroups::{KubeletSettings, SYSTEM_CHECK, rejects_v1};
use crate::decide::node::ignored_checks::combine;
use crate::decide::node::setup::kubelet;
use crate::layout::paths::KUBELET_CONFIG;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::context::Reader;

/// Those that are `named`, and the one that fails on cgroup v1. It refuses a host on which kubelet would not start.
pub async fn for_join(
    cx: &Reader<'_>,
    host: &HostName,
    joining: &JoiningNode,
    role: NodeRole,
    leaving: &[HostName],
    named: Option<&str>,
) -> Result<Vec<String>> {
    let Some(version) = joining.preflight.kubelet.filter(|version| rejects_v1(*version)) else {
        return Ok(combine(named, &[]));
    };
    if !cgroups::is_v1(cx.cluster, host).await? {
        return Ok(combine(named, &[]));
    }
    // The new kubelet gets this peer's settings, whatever the ConfigMap says.
    let peer = peers(cx, host, role, leaving).await?.first().map_or(&joining.donor, |(peer, _)| peer).clone();
    let setup = node_setup::read(cx.cluster, &peer, None).await?;
    let flags = setup.kubelet_flags();
    let path = flags.get("config").unwrap_or(KUBELET_CONFIG);
    let place = format!(
        "in the ConfigMap kubelet-config and in {path} on {peer}, whose settings {host} gets, and restart kubelet there"
    );
    let config = kubelet::config(&setup);
    KubeletSettings { config: &config, flags: &flags, patches: "" }.require_start(host, version, &place)?;
    Ok(combine(named, &[SYSTEM_CHECK]))
}
