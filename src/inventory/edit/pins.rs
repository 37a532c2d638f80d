//! Pins the names of etcd's members, which Kubespray otherwise takes from the hosts' positions.

use std::path::Path;

use indexmap::IndexMap;

use super::{Lines, MEMBER_NAME, ini, yaml};
use crate::inventory::{Format, Inventory};
use crate::model::fault::{Fault, Result};

/// The file's text with each of these hosts given its name.
pub fn pin_members(path: &Path, text: &str, names: &IndexMap<String, String>) -> Result<String> {
    let (mut wanted, mut lines) = (Inventory::parse(path, text)?, Lines::of(text));
    for (host, name) in names {
        if wanted.setting(host, &[MEMBER_NAME])?.as_ref() == Some(name) {
            continue;
        }
        match Format::of(path, text) {
            Format::Ini => ini::set(&mut lines, host, MEMBER_NAME, name),
            Format::Yaml => yaml::set(&mut lines, host, MEMBER_NAME, name),
        }
        wanted.hosts[host].insert(MEMBER_NAME.to_owned(), name.as_str().into());
    }
    let edited = lines.lines.concat();
    match Inventory::parse(path, &edited) {
        Ok(after) if after == wanted => Ok(edited),
        _ => Err(Fault::new(format!("{MEMBER_NAME} cannot be set safely in it"))),
    }
}

/// The same as a part of a sentence, for a person to follow.
pub fn describe_pins(names: &IndexMap<String, String>) -> String {
    names.iter().map(|(host, name)| format!("set {MEMBER_NAME}={name} on {host}, ")).collect()
}
