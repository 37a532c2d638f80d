//! Pins the names of etcd's members, which Kubespray otherwise takes from the hosts' positions.

use indexmap::IndexMap;

use super::{File, MEMBER_NAME, ini, yaml};
use crate::inventory::Format;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// The file's text with each of these hosts given its name.
pub fn set_member_names(file: &File, text: &str, names: &IndexMap<HostName, String>) -> Result<String> {
    let refusal = || Fault::new(format!("{MEMBER_NAME} cannot be set safely in it"));
    let before = std::sync::Arc::new(file.read(text)?);
    let mut edited = text.to_owned();
    let mut wanted = (*before).clone();
    for (host, name) in names {
        if before.setting(host, &[MEMBER_NAME])?.as_ref() == Some(name) {
            continue;
        }
        edited = match Format::of(file.path(), text) {
            Format::Ini => ini::set(&edited, host, MEMBER_NAME, name),
            Format::Yaml => yaml::set(&edited, host, MEMBER_NAME, name).map_err(|_| refusal())?,
        };
        wanted.hosts[host.as_str()].insert(MEMBER_NAME.to_owned(), name.as_str().into());
    }
    match file.read(&edited) {
        Ok(after) if after == wanted => Ok(edited),
        _ => Err(refusal()),
    }
}

/// The same as a part of a sentence, for a person to follow.
pub fn describe_member_names(names: &IndexMap<HostName, String>) -> String {
    names.iter().map(|(host, name)| format!("set {MEMBER_NAME}={name} on {host}, ")).collect()
}
