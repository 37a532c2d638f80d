//! Makes sure that a node has the files which a new manifest names.

use std::collections::BTreeSet;

use super::context::Reader;
use crate::cluster::collect::{files, manifests};
use crate::decide::host_change::{HostChange, NewFile};
use crate::decide::reconfigure::manifests::spec;
use crate::formats::manifest;
use crate::layout::kubeadm::manifest_patches::{host_paths, inputs};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// The paths on the host that the pod cannot start without, and that `own` does not name.
fn newly_needed(pod: &str, own: &str, new: &str) -> Result<BTreeSet<String>> {
    let (before, after) = (spec(own), spec(new));
    let mut paths = BTreeSet::new();
    for input in inputs(&after).into_iter().filter(|path| !inputs(&before).contains(path)) {
        // A list of URL paths, as in --authorization-always-allow-paths, names no file.
        let flags = manifest::flags(new).unwrap_or_default().0;
        if flags.iter().any(|(name, value)| name.ends_with("-paths") && value.contains(input)) {
            continue;
        }
        paths.insert(manifest::host_path(new, input).ok_or_else(|| {
            Fault::new(format!("a flag of {pod} names {input}, which no volume mounts into the pod"))
                .hint("add its directory to `extraVolumes` in the patch")
        })?);
    }
    let must_exist = host_paths(&after).filter(|(_, kind)| ["File", "Directory", "Socket"].contains(kind));
    let is_new = |mount: &(&str, &str)| host_paths(&before).all(|old| old != *mount);
    paths.extend(must_exist.filter(is_new).map(|(path, _)| path.to_owned()));
    Ok(paths)
}

/// Adds to `change` the files that this node lacks and another control-plane node has, with those that they name.
pub async fn provide(cx: &Reader<'_>, pod: &str, own: &str, new: &str, change: &mut HostChange) -> Result<()> {
    let host = &cx.host()?.name;
    let needed = newly_needed(pod, own, new)?;
    if needed.is_empty() {
        return Ok(());
    }
    let cluster = cx.cluster;
    let named_on = async |peer: &HostName, text: &str| {
        let mut all = manifests::read(cluster, peer).await?;
        all.own.insert(pod.to_owned(), text.to_owned());
        manifests::shared_files(cluster, peer, &all).await
    };
    let here = named_on(host, new).await?.hashes;
    for peer in cluster.membership().await?.api_hosts.iter().filter(|peer| *peer != host) {
        let (before, after) = futures::try_join!(named_on(peer, own), named_on(peer, new))?;
        for (path, hash) in after.hashes.iter().filter(|(path, _)| !before.hashes.contains_key(*path)) {
            match here.get(path) {
                Some(own) if own != hash && !after.hosts_own.contains(path) => {
                    return Err(Fault::new(format!("{path} differs between {host} and {peer}"))
                        .hint("keep it on one control-plane node, from which it is copied to the others"));
                }
                Some(_) => {}
                None => {
                    let content = cluster.fleet.host(peer)?.download(path, hash).await?;
                    change.files.insert(path.clone(), NewFile::Content(content));
                }
            }
        }
    }
    let is_brought = |path: &String| change.files.keys().any(|it| it == path || it.starts_with(&format!("{path}/")));
    Fault::all(files::missing(cluster, host, &needed).await?.iter().filter(|path| !is_brought(path)).map(|path| {
        Fault::new(format!("{pod} would need {path}, which {host} does not have"))
            .hint("put a file on one control-plane node, and a directory or socket on each")
    }))
}
