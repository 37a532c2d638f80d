//! Packs files on a host.

use super::context::{Reader, require};
use crate::formats::sections::from_base64;
use crate::model::fault::Result;
use crate::model::shell::quote;
use crate::transport::host::Command;

/// A tar archive of these files or folders of a host, with links followed. It passes through memory only.
pub async fn pack(cx: &Reader<'_>, host: &str, paths: &[String]) -> Result<Vec<u8>> {
    let paths: Vec<String> = paths.iter().map(|path| quote(path.trim_start_matches('/'))).collect();
    // A pipe would hide tar's failure, so success is told in words.
    let script = format!("{{ tar -C / -chf - -- {} && echo packed >&2; }} | base64", paths.join(" "));
    let packed = cx.cluster.fleet.host(host)?.probe(&Command::script(&script, &[])).await?;
    let archive = from_base64(&packed.stdout);
    require(!archive.is_empty() && packed.stderr.trim_end().ends_with("packed"), || {
        format!("{} cannot be packed on {host}: {}", paths.join(", "), packed.stderr.trim())
    })
    .map_err(|fault| fault.hint("they must be readable, and under 700 kB together"))
    .map(|()| archive)
}
