//! Two files that define one static pod. kubelet loads a `.bak` too, and either may win.

use std::collections::BTreeMap;

use super::Subject;
use crate::diagnose::{Condition, Finding};
use crate::formats::manifest::Definition;
use crate::model::shell::quote;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let mut by_pod = BTreeMap::<String, Vec<String>>::new();
    for definition in host.health.manifests.iter().filter_map(|(path, text)| Definition::parse(path, text)) {
        by_pod.entry(definition.pod).or_default().push(definition.path);
    }
    let finding = |(pod, mut paths): (String, Vec<String>)| {
        // A copy's name is the longer.
        paths.sort_by_key(|path| (!path.ends_with(".yaml") && !path.ends_with(".yml"), path.len()));
        let copies: Vec<String> = paths[1..].iter().map(|path| quote(path)).collect();
        let evidence = format!(
            "The static pod {pod} is defined by {}.\nkubelet loads them all, so an edit of one may have no effect.",
            paths.join(" and ")
        );
        let advice = format!(
            "compare them; if {} is the right one, run this there, which restarts the pod: mv -i {} /root/",
            paths[0],
            copies.join(" ")
        );
        Finding::advise(Condition::DuplicateManifest, evidence, advice)
    };
    by_pod.into_iter().filter(|(_, paths)| paths.len() > 1).map(finding).collect()
}
