//! `runbook inventory`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::exit::{Exit, Outcome};
use super::options::{self, Reading};
use crate::inventory::Inventory;
use crate::model::{Fields, Value};
use crate::report::terminal;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("view").required(true).args(["list", "hosts"]))]
pub struct Arguments {
    /// The inventory
    #[arg(short, long, value_name = "FILE", value_parser = options::path)]
    inventory: PathBuf,
    /// Print it whole, passwords included, as `ansible-inventory --list` does
    #[arg(long)]
    list: bool,
    /// Print the hosts that a pattern names
    #[arg(long, value_name = "PATTERN")]
    hosts: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let inventory = Inventory::load(&arguments.inventory)?;
    match arguments.hosts.as_deref().map(|pattern| inventory.select(pattern)).transpose()? {
        Some(hosts) if arguments.reading.is_json() => terminal::json(&hosts.into(), true),
        Some(hosts) => terminal::out(&hosts.iter().map(|host| format!("{host}\n")).collect::<String>()),
        None => terminal::json(&listing(&inventory), true),
    }
    Ok(Exit::Done)
}

/// Ansible leaves out whatever is empty.
fn listing(inventory: &Inventory) -> Value {
    let hostvars: Fields = inventory
        .hosts
        .iter()
        .filter(|(_, vars)| !vars.is_empty())
        .map(|(host, vars)| (host.clone(), vars.clone().into()))
        .collect();
    let groups = inventory.groups.iter().filter_map(|(name, group)| {
        let lists = [("hosts", &group.hosts), ("children", &group.children)].into_iter();
        let shown = lists.filter(|(key, list)| !(list.is_empty() || name == "all" && *key == "hosts"));
        let fields: Fields = shown.map(|(key, list)| (key.to_owned(), json!(list))).collect();
        (!fields.is_empty()).then(|| (name.clone(), fields.into()))
    });
    std::iter::once(("_meta".to_owned(), json!({"hostvars": hostvars}))).chain(groups).collect()
}
