//! Upgrading a kubeadm cluster by one release.

pub mod hand_edits;
pub mod install;
pub mod kubeadm;
pub mod path;
pub mod stage;

use crate::actions::context::Reader;
use crate::cluster::skew::Release;
use crate::model::fault::Result;
use crate::transport::host::Command;

/// Shell code that sets `$stage`, the folder in which a release's programs wait.
fn stage_dir(cx: &Reader<'_>, release: Release) -> Result<String> {
    Ok(format!("{}stage=$state/upgrade/{release}\n", cx.host()?.state_dir()))
}

/// A script that has `$stage`, `$release` and the functions of upgrade.sh. Downloads and kubeadm's own waits take long.
fn script(cx: &Reader<'_>, release: Release, script: &str, variables: &[(&str, &str)]) -> Result<Command> {
    let (text, name) = ([&stage_dir(cx, release)?, include_str!("upgrade.sh"), script].concat(), release.to_string());
    Ok(cx.script(&text, &[&[("release", &*name)], variables].concat()).timeout(cx.timeout(1800)))
}
