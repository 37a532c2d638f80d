//! What a control plane has beyond kubeadm's defaults, read from its host.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::{KUBERNETES_DIR, read_sections};
use super::likeness::{self, PODS};
use super::{Cluster, manifest};
use crate::model::fault::{Fault, Result};
use crate::model::{Value, yaml};

const MANIFESTS: &str = r#"for path in /etc/kubernetes/manifests/*; do
  [ ! -f "$path" ] || { printf '\n%s %s\n' "$mark" "${path##*/}"; cat "$path"; }
done"#;

/// Prints the hash of each file among `$paths`, and the start of its text. A folder stands for its files.
const FILES: &str = r#"printf '%s\n' "$paths" | while read -r top; do
  [ ! -e "$top" ] || find -L "$top" -maxdepth "$([ "$top" = "$folder" ] && echo 1 || echo 0)" -type f
done | while read -r path; do
  printf '\n%s %s\n' "$mark" "$path"; sha256sum < "$path" | cut -c1-64; head -c 65536 "$path"
done"#;

/// A configuration names a plugin's, which names a kubeconfig, which names certificates.
const DEEPEST_REFERENCE: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Manifests {
    /// The text of each of the control plane's own, by pod.
    pub own: BTreeMap<String, String>,
    /// The file names of all others.
    pub extra: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SharedFiles {
    /// The hash of each, by its path on the host.
    pub hashes: BTreeMap<String, String>,
    /// Those of them, such as /etc/localtime or a CA bundle, that a host may have its own version of.
    pub hosts_own: BTreeSet<String>,
    /// The sockets of programs that they count on, such as a KMS plugin.
    pub sockets: BTreeSet<String>,
}

impl Manifests {
    pub fn specs(&self) -> impl Iterator<Item = (&str, Value)> {
        let spec = |text| yaml::parse("", text).ok().map(|pod| pod.value()["spec"].clone());
        self.own.iter().filter_map(move |(pod, text)| Some((pod.as_str(), spec(text).filter(Value::is_object)?)))
    }

    /// What these have that a host made in the likeness of `donor` will lack.
    pub fn beyond(&self, donor: &Self) -> Vec<String> {
        let theirs: BTreeMap<&str, Value> = donor.specs().collect();
        let lacking = self.specs().flat_map(|(pod, spec)| {
            let carried = theirs.get(pod).map(likeness::traits).unwrap_or_default();
            likeness::traits(&spec)
                .into_iter()
                .filter(move |it| !carried.contains(it))
                .map(move |it| format!("{pod} has {it}"))
        });
        lacking.chain(self.extra.iter().map(|name| format!("there is the static pod {name}"))).collect()
    }
}

impl Cluster {
    pub async fn manifests(&self, host: &str) -> Result<Manifests> {
        let mut manifests = Manifests::default();
        for (name, text) in BTreeMap::from_iter(read_sections(&*self.fleet.host(host)?, MANIFESTS, &[]).await?) {
            match name.strip_suffix(".yaml").filter(|pod| PODS.contains(pod)) {
                Some(pod) => drop(manifests.own.insert(pod.to_owned(), text)),
                None => manifests.extra.push(name),
            }
        }
        Ok(manifests)
    }

    /// The hash and the first text of each of these files that the host has.
    pub async fn files(&self, host: &str, paths: &[&str]) -> Result<BTreeMap<String, (String, String)>> {
        let variables = [("paths", &*paths.join("\n")), ("folder", &format!("{KUBERNETES_DIR}/patches"))];
        let split = |(path, text): (String, String)| {
            let (hash, content) = text.split_once('\n').unwrap_or((&text, ""));
            (path, (hash.to_owned(), content.to_owned()))
        };
        Ok(read_sections(&*self.fleet.host(host)?, FILES, &variables).await?.into_iter().map(split).collect())
    }

    /// The hash of each of these files that the host has.
    pub async fn hashes(&self, host: &str, paths: &[&str]) -> Result<BTreeMap<String, String>> {
        Ok(self.files(host, paths).await?.into_iter().map(|(path, (hash, _))| (path, hash)).collect())
    }

    /// The files that the host's manifests refer to and that a join does not bring, and the patches kept for upgrades.
    pub async fn shared_files(&self, host: &str, manifests: &Manifests) -> Result<SharedFiles> {
        let mut shared = SharedFiles::default();
        for (pod, spec) in manifests.specs() {
            let mut wanted: Vec<String> = likeness::inputs(&spec).into_iter().map(str::to_owned).collect();
            for _ in 0..DEEPEST_REFERENCE {
                let on_host = |inside: String| Some((manifest::host_path(&manifests.own[pod], &inside)?, inside));
                let mut new: BTreeMap<String, String> = wanted.drain(..).filter_map(on_host).collect();
                new.retain(|path, _| !likeness::is_provided(path) && !shared.hashes.contains_key(path));
                if new.is_empty() {
                    break;
                }
                for (path, (hash, content)) in
                    self.files(host, &new.keys().map(String::as_str).collect::<Vec<_>>()).await?
                {
                    wanted.extend(likeness::mentioned_in(new.get(&path).unwrap_or(&path), &content));
                    let words = content.split(|c: char| c.is_whitespace() || "\"',}".contains(c));
                    shared.sockets.extend(words.filter_map(|word| word.strip_prefix("unix://")).map(str::to_owned));
                    shared.hashes.insert(path, hash);
                }
            }
        }
        shared.hosts_own.extend(shared.hashes.keys().filter(|path| likeness::is_systems(path)).cloned());
        let specs: Vec<Value> = manifests.specs().map(|(_, spec)| spec).collect();
        let sockets = specs.iter().flat_map(likeness::host_paths).filter(|(_, kind)| *kind == "Socket");
        shared.sockets.extend(sockets.map(|(path, _)| path.to_owned()));
        let mut mounted: Vec<&str> = specs.iter().flat_map(likeness::read_only_mounts).collect();
        mounted.retain(|path| !likeness::is_provided(path) && !shared.hashes.contains_key(*path));
        for (path, (hash, _)) in self.files(host, &mounted).await? {
            shared.hosts_own.insert(path.clone());
            shared.hashes.insert(path, hash);
        }
        shared.hashes.extend(self.hashes(host, &[&format!("{KUBERNETES_DIR}/patches")]).await?);
        let is_stacked = self.facts(host).await?.is_stacked();
        let needed: Vec<&str> = PODS.into_iter().filter(|pod| is_stacked || *pod != "etcd").collect();
        match needed.iter().all(|pod| manifests.specs().any(|(found, _)| found == *pod)) {
            true => Ok(shared),
            false => Err(Fault::new(format!("{host} lacks a readable manifest for one of {}", needed.join(", ")))
                .hint(format!("put it back in {KUBERNETES_DIR}/manifests there"))),
        }
    }
}
