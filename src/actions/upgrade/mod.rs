//! Upgrading a kubeadm cluster by one release.

pub mod cgroups;
pub mod done;
pub mod etcd_members;
pub mod etcd_storage;
pub mod etcd_version;
pub mod hand_edits;
pub mod install;
pub mod kubeadm;
#[cfg(test)]
mod package_tests;
pub mod path;
pub mod running;
pub mod stage;

use crate::cluster::collect::cgroups::is_v1;
use crate::decide::node::cgroups::{SYSTEM_CHECK, rejects_v1};
use crate::decide::node::ignored_checks::combine;
use crate::formats::version::Version;
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::context::{Reader, Writer};
use crate::operations::live_output;
use crate::shell::{Script, one_liner};

/// kubeadm's preflight checks to pass over on the step's host: those that are named, those of CoreDNS in a cluster that
/// has none, and the one that fails on cgroup v1. `upgrade.cgroups` has made sure that kubelet starts there.
async fn ignored_checks(cx: &Reader<'_>, target: Version, named: Option<&str>) -> Result<String> {
    let mut needed = Vec::new();
    let dns = "/apis/apps/v1/namespaces/kube-system/deployments?labelSelector=k8s-app%3Dkube-dns";
    if cx.cluster.list::<Value>(dns).await?.is_empty() {
        needed.extend(["CoreDNSUnsupportedPlugins", "CoreDNSMigration"]);
    }
    if rejects_v1(target) && is_v1(cx.cluster, &cx.host()?.name).await? {
        needed.push(SYSTEM_CHECK);
    }
    Ok(combine(named, &needed).join(","))
}

/// The text of the host's patches for one of kubeadm's targets, with whose name their files start.
async fn patches_for(cx: &Reader<'_>, host: &HostName, directory: Option<&str>, target: &str) -> Result<String> {
    let Some(directory) = directory else { return Ok(String::new()) };
    let read = one_liner!(
        r#"for file in "$PREFIX"*.yaml "$PREFIX"*.json; do [ ! -f "$file" ] || awk 1 "$file"; done"#,
        PREFIX = format!("{directory}/{target}")
    );
    cx.cluster.fleet.host(host)?.inspect(read).await?.ok(&format!("{host}: reading the patches in {directory}"))
}

/// Runs this try's job. Downloads and kubeadm's own waits take long.
async fn change(cx: &Writer<'_>, doing: &str, script: Script) -> Result<String> {
    live_output::change(cx, doing, script.timeout(cx.timeout(1800))).await
}
