//! Finds the program that restores on the step's host, and uploads it if it is the operator's.

use crate::cluster::collect::restore_tools;
use crate::decide::etcd::restore_tool::{Place, RestoreTool};
use crate::layout::facts::host::HostFacts;
use crate::model::digest::sha256;
use crate::model::fault::Result;
use crate::operations::context::{Reader, Writer};
use crate::shell::script;

/// `etcdutl` is the operator's file.
pub async fn find(cx: &Reader<'_>, facts: &HostFacts, etcdutl: Option<&str>) -> Result<RestoreTool> {
    restore_tools::choose(cx.cluster, &cx.host()?.name, facts, etcdutl).await
}

/// Gives the place from which the tool runs. An upload goes to the staging directory, and is removed with it.
pub async fn provide(cx: &Writer<'_>, tool: RestoreTool, staging: &str) -> Result<Place> {
    let path = match tool {
        RestoreTool::Own(place) | RestoreTool::Other(place) => return Ok(place),
        RestoreTool::Upload(path) => path,
    };
    let host = cx.host()?;
    let program = restore_tools::read_program(&path)?;
    let script = script!("scripts/receive-etcdutl.sh", STAGING = staging, SHA256 = sha256(&program));
    let what = format!("uploading {path} to {}", host.name);
    let exit = host.upload(cx.permit, script, cx.with_progress(&what, program.len() as u64, &program[..])).await?;
    exit.ok(&what).map_err(|fault| {
        fault.hint("check the file and the free space; if etcd's disk is mounted noexec, put etcdutl in /usr/local/bin")
    })?;
    Ok(Place::Directory(staging.to_owned()))
}
