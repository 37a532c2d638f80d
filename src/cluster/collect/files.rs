//! Reads the hashes and the text of files on a host.

use std::collections::BTreeMap;

use crate::cluster::Cluster;
use crate::layout::paths::PATCHES_DIR;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::text;
use crate::shell::{one_liner, script};

/// The hash and the first text of each of these files that the host has.
pub async fn contents(
    cluster: &Cluster,
    host: &HostName,
    paths: &[&str],
) -> Result<BTreeMap<String, (String, String)>> {
    let script = script!("scripts/files.sh", PATHS = paths.join("\n"), DIRECTORY = PATCHES_DIR);
    let split = |(path, text): (&str, &str)| {
        let (hash, content) = text.split_once('\n').unwrap_or((text, ""));
        (path.to_owned(), (hash.to_owned(), content.to_owned()))
    };
    Ok(cluster.fleet.host(host)?.sections(script).await?.iter().map(split).collect())
}

/// The hash of each of these files that the host has.
pub async fn hashes(cluster: &Cluster, host: &HostName, paths: &[&str]) -> Result<BTreeMap<String, String>> {
    Ok(contents(cluster, host, paths).await?.into_iter().map(|(path, (hash, _))| (path, hash)).collect())
}

/// Those of these files or directories that the host lacks.
pub async fn missing<S: AsRef<str>>(
    cluster: &Cluster,
    host: &HostName,
    paths: impl IntoIterator<Item = S>,
) -> Result<Vec<String>> {
    let script = one_liner!(
        r#"printf '%s\n' "$PATHS" | while read -r path; do [ -z "$path" ] || [ -e "$path" ] || echo "$path"; done"#,
        PATHS = text::join(&Vec::from_iter(paths), "\n")
    );
    let listed = cluster.fleet.host(host)?.inspect(script).await?.ok("looking for files")?;
    Ok(listed.lines().map(str::to_owned).collect())
}
