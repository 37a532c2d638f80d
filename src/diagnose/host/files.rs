//! Files that a manifest or kubelet names, and that are not there.

use indexmap::IndexMap;

use super::Subject;
use crate::decide::health::host::FileReference;
use crate::diagnose::{Condition, Finding};
use crate::layout::paths::{ADMIN_KUBECONFIG, manifest_path};

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let health = host.health;
    let mut lines = IndexMap::<String, String>::new();
    let mut require = |path: &str, user: String| {
        let state = match health.files.get(path) {
            Some(file) if !file.is_empty => return,
            Some(_) => "is empty",
            None => "is missing",
        };
        lines.entry(path.to_owned()).or_insert(format!("{path} {state}, and {user} needs it."));
    };
    let references = health.all_references();
    for FileReference { pod, flag, host_path, .. } in &references {
        host_path.iter().for_each(|path| require(path, format!("--{flag} of {pod}")));
    }
    if health.facts.is_control_plane() {
        require(ADMIN_KUBECONFIG, "kubeadm".to_owned());
    }
    if let Some(kubelet) = &health.kubelet {
        // A missing kubeconfig has a rule of its own.
        let flagged = kubelet.missing_files.iter().filter(|_| kubelet.server.is_some());
        flagged.chain(&kubelet.missing_inputs).for_each(|path| require(path, "kubelet".to_owned()));
    }
    let advice = "put it back from a backup, or correct the setting that names it. If kubeadm made it, \
                  `kubeadm init phase` makes it again; never make a new CA or sa.key, but copy those from another node";
    let missing = (!lines.is_empty())
        .then(|| Finding::advise(Condition::FileMissing, Vec::from_iter(lines.into_values()).join("\n"), advice));

    // A running component shows that the file is in its image.
    let unmounted = references.iter().filter(|it| it.host_path.is_none() && !health.running.contains(it.pod));
    let unmounted = unmounted.map(|FileReference { pod, flag, path, .. }| {
        let evidence = format!("--{flag} of {pod} names {path}, but no hostPath volume is mounted there.");
        let advice = format!("add a volume and a volumeMount for it to {}", manifest_path(pod));
        Finding::advise(Condition::FileMissing, evidence, advice)
    });
    missing.into_iter().chain(unmounted).collect()
}
