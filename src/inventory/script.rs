//! An executable inventory, and the JSON that it prints.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::{Inventory, Owner};
use crate::local::program;
use crate::model::fault::{Fault, Location, Result};
use crate::model::{Fields, Value, to_value};

pub(super) const THROUGH_ANSIBLE: &str =
    "save `ansible-inventory -i FILE --list` as a .json file, and pass that file with -i";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
    #[serde(flatten)]
    groups: Fields,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(default)]
    hostvars: IndexMap<String, Fields>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    hosts: Vec<String>,
    vars: Fields,
    children: Vec<String>,
}

fn bad(file: &str, error: impl std::fmt::Display) -> Fault {
    Fault::new(format!("{file} does not output an inventory as JSON: {error}"))
        .hint("it must print the same format as `ansible-inventory --list`")
}

fn groups(file: &str, listed: Fields) -> Result<Vec<(String, Group)>> {
    let read = |(name, body): (String, Value)| {
        let body = match body {
            Value::Object(vars)
                if !vars.is_empty() && !["hosts", "vars", "children"].iter().any(|it| vars.contains_key(*it)) =>
            {
                serde_json::json!({"hosts": [name], "vars": vars})
            }
            Value::Object(_) => body,
            hosts => serde_json::json!({"hosts": hosts}),
        };
        let group = serde_json::from_value(body).map_err(|error| bad(file, format!("the group `{name}`: {error}")))?;
        Ok((name, group))
    };
    listed.into_iter().map(read).collect()
}

/// The program's listing. One that has no `_meta` is asked about each host, and gets one.
pub(super) fn run(path: &Path) -> Result<String> {
    let file = path.display().to_string();
    let ask = |arguments: &[&str]| -> Result<Fields> {
        let printed = program::output(program::at(path).args(arguments), &file)?;
        let is_silent = arguments[0] == "--host" && printed.trim().is_empty();
        serde_json::from_str(if is_silent { "{}" } else { &printed }).map_err(|error| bad(&file, error))
    };
    let mut listing = ask(&["--list"])?;
    if !listing.contains_key("_meta") {
        let hosts: IndexSet<String> =
            groups(&file, listing.clone())?.into_iter().flat_map(|(_, it)| it.hosts).collect();
        let hostvars: Result<Fields> =
            hosts.iter().map(|host| Ok((host.clone(), ask(&["--host", host])?.into()))).collect();
        listing.insert("_meta".to_owned(), serde_json::json!({"hostvars": hostvars?}));
    }
    Ok(to_value(listing).to_string())
}

pub(super) fn read(inventory: &mut Inventory, file: &str, text: &str) -> Result<()> {
    let Listing { meta, groups: listed } = serde_json::from_str(text).map_err(|error| bad(file, error))?;
    let mut hostvars = meta.map(|meta| meta.hostvars).unwrap_or_default();
    let place = Location::new(file, 1, 1);
    for (name, group) in groups(file, listed)? {
        inventory.group(&name);
        for host in &group.hosts {
            inventory.add_host(&name, host, None, &hostvars.swap_remove(host).unwrap_or_default(), &place)?;
        }
        group.vars.into_iter().for_each(|(key, value)| inventory.set(Owner::Group(&name), &key, value, &place));
        for child in &group.children {
            inventory.group(child);
            inventory.add_child(&name, child).map_err(|fault| fault.within(file))?;
        }
    }
    Ok(())
}
