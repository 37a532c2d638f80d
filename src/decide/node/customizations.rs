//! What a control plane has beyond kubeadm's defaults, read from its host.

use std::collections::{BTreeMap, BTreeSet};

use crate::layout::kubeadm::manifest_patches;
use crate::model::{Value, yaml};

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
            let carried = theirs.get(pod).map(manifest_patches::settings).unwrap_or_default();
            manifest_patches::settings(&spec)
                .into_iter()
                .filter(move |it| !carried.contains(it))
                .map(move |it| format!("{pod} has {it}"))
        });
        lacking.chain(self.extra.iter().map(|name| format!("there is an extra static pod, {name}"))).collect()
    }
}
