//! Reads the hashes and the text of files on a host.

use std::collections::BTreeMap;

use crate::cluster::Cluster;
use crate::cluster::sections::read_sections;
use crate::layout::paths::KUBERNETES_DIR;
use crate::model::fault::Result;

/// Prints the hash of each file among `$paths`, and the start of its text. A folder stands for its files.
const FILES: &str = r#"printf '%s\n' "$paths" | while read -r top; do
  [ ! -e "$top" ] || find -L "$top" -maxdepth "$([ "$top" = "$folder" ] && echo 1 || echo 0)" -type f
done | while read -r path; do
  printf '\n%s %s\n' "$mark" "$path"; sha256sum < "$path" | cut -c1-64; head -c 65536 "$path"
done"#;

/// The hash and the first text of each of these files that the host has.
pub async fn contents(cluster: &Cluster, host: &str, paths: &[&str]) -> Result<BTreeMap<String, (String, String)>> {
    let variables = [("paths", &*paths.join("\n")), ("folder", &format!("{KUBERNETES_DIR}/patches"))];
    let split = |(path, text): (String, String)| {
        let (hash, content) = text.split_once('\n').unwrap_or((&text, ""));
        (path, (hash.to_owned(), content.to_owned()))
    };
    Ok(read_sections(&*cluster.fleet.host(host)?, FILES, &variables).await?.into_iter().map(split).collect())
}

/// The hash of each of these files that the host has.
pub async fn hashes(cluster: &Cluster, host: &str, paths: &[&str]) -> Result<BTreeMap<String, String>> {
    Ok(contents(cluster, host, paths).await?.into_iter().map(|(path, (hash, _))| (path, hash)).collect())
}
