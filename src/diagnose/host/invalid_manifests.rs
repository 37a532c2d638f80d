//! Manifests that kubelet cannot load.

use super::Subject;
use crate::diagnose::{Condition, Finding};
use crate::formats::manifest;
use crate::model::yaml;

/// A larger file is read only in part.
const LONGEST_BYTES: usize = 99_000;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let is_manifest = |(path, text): &(&String, &String)| {
        [".yaml", ".yml", ".json"].iter().any(|end| path.ends_with(end)) && text.len() < LONGEST_BYTES
    };
    let finding = |(path, text): (&String, &String)| {
        let evidence = match yaml::parse(path, text) {
            Err(fault) => fault.to_string(),
            Ok(_) if manifest::container(text).is_none() => format!("{path} defines no Pod with containers."),
            Ok(_) => return None,
        };
        let advice = "correct the file. kubelet then starts its pod by itself";
        Some(Finding::advise(Condition::InvalidManifest, evidence, advice))
    };
    host.health.manifests.iter().filter(is_manifest).filter_map(finding).collect()
}
