//! Upgrading a kubeadm cluster by one release.

pub mod done;
pub mod etcd_members;
pub mod etcd_storage;
pub mod hand_edits;
pub mod install;
pub mod kubeadm;
pub mod path;
pub mod running;
pub mod stage;

use crate::formats::version::Release;
use crate::model::Value;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::transport::host::Command;

/// kubeadm's preflight checks to pass over: those that are named, and those of CoreDNS in a cluster that has none.
async fn ignored_checks(cx: &Reader<'_>, named: Option<&str>) -> Result<String> {
    let dns = "/apis/apps/v1/namespaces/kube-system/deployments?labelSelector=k8s-app%3Dkube-dns";
    let is_absent = cx.cluster.list::<Value>(dns).await?.is_empty();
    let of_dns = is_absent.then_some("CoreDNSUnsupportedPlugins,CoreDNSMigration").filter(|_| named != Some("all"));
    Ok(named.into_iter().chain(of_dns).collect::<Vec<_>>().join(","))
}

/// Shell code that sets `$stage`, the folder in which a release's programs wait.
fn stage_dir(cx: &Reader<'_>, release: Release) -> Result<String> {
    Ok(format!("{}stage=$state/upgrade/{release}\n", cx.host()?.state_dir()))
}

/// A script that has `$stage`, `$release` and the functions of upgrade.sh. Downloads and kubeadm's own waits take long.
fn script(cx: &Reader<'_>, release: Release, script: &str, variables: &[(&str, &str)]) -> Result<Command> {
    let (text, name) = ([&stage_dir(cx, release)?, include_str!("upgrade.sh"), script].concat(), release.to_string());
    Ok(cx.script(&text, &[&[("release", &*name)], variables].concat()).timeout(cx.timeout(1800)))
}
