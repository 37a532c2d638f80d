//! Packs files on a host.

use super::context::Reader;
use crate::formats::sections::from_base64;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::script;

/// A tar archive of these files or directories of a host, with links followed. It passes through memory only.
pub async fn pack(cx: &Reader<'_>, host: &HostName, paths: &[String]) -> Result<Vec<u8>> {
    let script = script!("scripts/pack.sh", PATHS = paths.join("\n"));
    let (sections, exit) = cx.cluster.fleet.host(host)?.try_sections(script).await?;
    let archive = from_base64(sections.text("archive"));
    if archive.is_empty() || !sections.has("packed") {
        let fault = Fault::new(format!("{} cannot be archived on {host}: {}", paths.join(", "), exit.stderr.trim()));
        return Err(fault.hint("they must be readable, and under 700 kB together"));
    }
    Ok(archive)
}
