//! Pins the names of etcd's members, which Kubespray otherwise takes from the hosts' positions.

use indexmap::IndexMap;

use super::{File, Lines, MEMBER_NAME, ini, yaml};
use crate::inventory::Format;
use crate::model::fault::{Fault, Result};

/// The file's text with each of these hosts given its name.
pub fn pin_members(file: &File, text: &str, names: &IndexMap<String, String>) -> Result<String> {
    let (before, mut lines) = (std::sync::Arc::new(file.read(text)?), Lines::of(text));
    let mut wanted = (*before).clone();
    for (host, name) in names {
        if before.setting(host, &[MEMBER_NAME])?.as_ref() == Some(name) {
            continue;
        }
        match Format::of(file.path(), text) {
            Format::Ini => ini::set(&mut lines, host, MEMBER_NAME, name),
            Format::Yaml => yaml::set(&mut lines, host, MEMBER_NAME, name),
        }
        wanted.hosts[host].insert(MEMBER_NAME.to_owned(), name.as_str().into());
    }
    let edited = lines.lines.concat();
    match file.read(&edited) {
        Ok(after) if after == wanted => Ok(edited),
        _ => Err(Fault::new(format!("{MEMBER_NAME} cannot be set safely in it"))),
    }
}

/// The same as a part of a sentence, for a person to follow.
pub fn describe_pins(names: &IndexMap<String, String>) -> String {
    names.iter().map(|(host, name)| format!("set {MEMBER_NAME}={name} on {host}, ")).collect()
}
