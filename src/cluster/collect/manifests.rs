//! Reads a host's static pod manifests, and the files that they name.

use std::collections::BTreeMap;

use super::files;
use crate::cluster::Cluster;
use crate::decide::node::customizations::{Manifests, SharedFiles};
use crate::formats::manifest;
use crate::formats::sections::Sections;
use crate::layout::kubeadm::{PODS, manifest_patches};
use crate::layout::paths::{MANIFESTS_DIR, PATCHES_DIR};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::script;
use crate::transport::host::Host;

/// A configuration names a plugin's, which names a kubeconfig, which names certificates.
const DEEPEST_REFERENCE: usize = 4;

async fn read_files(host: &Host) -> Result<Sections> {
    host.sections(script!("scripts/manifests.sh")).await
}

pub async fn read(cluster: &Cluster, host: &HostName) -> Result<Manifests> {
    let mut manifests = Manifests::default();
    for (path, text) in read_files(&*cluster.fleet.host(host)?).await?.iter() {
        let name = path.rsplit('/').next().unwrap_or(path);
        match name.strip_suffix(".yaml").filter(|pod| PODS.contains(pod)) {
            Some(pod) => drop(manifests.own.insert(pod.to_owned(), text.to_owned())),
            None => manifests.extra.push(name.to_owned()),
        }
    }
    Ok(manifests)
}

/// The files that the host's manifests refer to and that a join does not bring, and the patches kept for upgrades.
pub async fn shared_files(cluster: &Cluster, host: &HostName, manifests: &Manifests) -> Result<SharedFiles> {
    let mut shared = SharedFiles::default();
    for (pod, spec) in manifests.specs() {
        let mut wanted: Vec<String> = manifest_patches::inputs(&spec).into_iter().map(str::to_owned).collect();
        for _ in 0..DEEPEST_REFERENCE {
            let on_host = |inside: String| Some((manifest::host_path(&manifests.own[pod], &inside)?, inside));
            let mut new: BTreeMap<String, String> = wanted.drain(..).filter_map(on_host).collect();
            new.retain(|path, _| !manifest_patches::is_provided(path) && !shared.hashes.contains_key(path));
            if new.is_empty() {
                break;
            }
            for (path, (hash, content)) in
                files::contents(cluster, host, &new.keys().map(String::as_str).collect::<Vec<_>>()).await?
            {
                wanted.extend(manifest_patches::mentioned_in(new.get(&path).unwrap_or(&path), &content));
                let words = content.split(|c: char| c.is_whitespace() || "\"',}".contains(c));
                shared.sockets.extend(words.filter_map(|word| word.strip_prefix("unix://")).map(str::to_owned));
                shared.hashes.insert(path, hash);
            }
        }
    }
    shared.hosts_own.extend(shared.hashes.keys().filter(|path| manifest_patches::is_systems(path)).cloned());
    let specs: Vec<Value> = manifests.specs().map(|(_, spec)| spec).collect();
    let sockets = specs.iter().flat_map(manifest_patches::host_paths).filter(|(_, kind)| *kind == "Socket");
    shared.sockets.extend(sockets.map(|(path, _)| path.to_owned()));
    let mut mounted: Vec<&str> = specs.iter().flat_map(manifest_patches::read_only_mounts).collect();
    mounted.retain(|path| !manifest_patches::is_provided(path) && !shared.hashes.contains_key(*path));
    let (mounted, patches) =
        futures::try_join!(files::hashes(cluster, host, &mounted), files::hashes(cluster, host, &[PATCHES_DIR]))?;
    shared.hosts_own.extend(mounted.keys().cloned());
    shared.hashes.extend(mounted.into_iter().chain(patches));
    let is_stacked = cluster.facts(host).await?.layout.topology.is_stacked();
    let needed: Vec<&str> = PODS.into_iter().filter(|pod| is_stacked || *pod != "etcd").collect();
    if needed.iter().all(|pod| manifests.specs().any(|(found, _)| found == *pod)) {
        Ok(shared)
    } else {
        Err(Fault::new(format!("{host} does not have a readable manifest for one of {}", needed.join(", ")))
            .hint(format!("restore the manifest to {MANIFESTS_DIR} on that host")))
    }
}
