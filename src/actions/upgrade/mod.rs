//! Upgrading a kubeadm cluster by one release.

pub mod done;
pub mod etcd_members;
pub mod etcd_storage;
pub mod hand_edits;
pub mod install;
pub mod kubeadm;
#[cfg(test)]
mod package_tests;
pub mod path;
pub mod running;
pub mod stage;

use crate::model::Value;
use crate::model::fault::Result;
use crate::operations::context::{Reader, Writer};
use crate::operations::live_output;
use crate::shell::Script;

/// kubeadm's preflight checks to pass over: those that are named, and those of CoreDNS in a cluster that has none.
async fn ignored_checks(cx: &Reader<'_>, named: Option<&str>) -> Result<String> {
    let dns = "/apis/apps/v1/namespaces/kube-system/deployments?labelSelector=k8s-app%3Dkube-dns";
    let is_absent = cx.cluster.list::<Value>(dns).await?.is_empty();
    let of_dns = is_absent.then_some("CoreDNSUnsupportedPlugins,CoreDNSMigration").filter(|_| named != Some("all"));
    Ok(named.into_iter().chain(of_dns).collect::<Vec<_>>().join(","))
}

/// Runs this try's job. Downloads and kubeadm's own waits take long.
async fn change(cx: &Writer<'_>, doing: &str, script: Script) -> Result<String> {
    live_output::change(cx, doing, script.timeout(cx.timeout(1800))).await
}
