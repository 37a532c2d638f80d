//! Ansible inventories: hosts, groups and their variables.

pub mod connection;
pub mod edit;
mod host_pattern;
mod ini;
mod literal;
mod pattern;
mod rke;
pub mod roles;
mod variable_files;
mod yaml;

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::model::Fields;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// Only those listed directly.
    pub hosts: IndexSet<String>,
    pub children: IndexSet<String>,
    pub vars: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    pub path: PathBuf,
    pub groups: IndexMap<String, Group>,
    /// Each host's variables, with its groups' merged in once loading is done.
    pub hosts: IndexMap<String, Fields>,
    /// Whether the file is RKE's cluster.yml.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rke: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Ini,
    Yaml,
}

impl Format {
    fn of(path: &Path, text: &str) -> Self {
        let looks_like_yaml = || crate::model::yaml::parse("", text).is_ok_and(|root| root.value().is_object());
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml" | "yml" | "json") => Self::Yaml,
            Some("ini") => Self::Ini,
            _ if looks_like_yaml() => Self::Yaml,
            _ => Self::Ini,
        }
    }
}

impl Inventory {
    pub fn load(path: &Path) -> Result<Self> {
        let mut inventory = Self::parse(path, &Document::read(path)?.text)?;
        inventory.path = std::path::absolute(path).map_err(|error| Fault::io("find", path, &error))?;
        Ok(inventory)
    }

    /// The inventory of a command that was given none.
    pub fn none() -> Self {
        let mut inventory = Self::default();
        inventory.group("all").children.insert("ungrouped".to_owned());
        inventory.group("ungrouped");
        inventory
    }

    pub fn is_given(&self) -> bool {
        !self.path.as_os_str().is_empty()
    }

    /// Reads `text` as the file at `path`, with the variable files beside it.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut inventory = Self { path: path.to_owned(), ..Self::none() };
        let file = path.display().to_string();
        match Format::of(path, text) {
            Format::Ini => ini::read(&mut inventory, &file, text)?,
            Format::Yaml => yaml::read(&mut inventory, &file, text)?,
        }
        inventory.adopt_orphans();
        inventory.merge_variables()?;
        Ok(inventory)
    }

    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    fn add_host(&mut self, group: &str, name: &str, port: Option<u16>, vars: &Fields) {
        let first_mention = || port.map(|port| ("ansible_port".to_owned(), port.into())).into_iter().collect();
        self.hosts.entry(name.to_owned()).or_insert_with(first_mention).extend(vars.clone());
        self.group(group).hosts.insert(name.to_owned());
    }

    fn add_child(&mut self, parent: &str, child: &str) -> Result<()> {
        if child == "all" || self.family(child).contains(parent) {
            return Err(Fault::new(format!(
                "`{child}` cannot be a child of `{parent}`: the groups would form a cycle"
            ))
            .hint("remove one of the two from the other's children"));
        }
        self.group(parent).children.insert(child.to_owned());
        Ok(())
    }

    fn adopt_orphans(&mut self) {
        let named = || self.groups.iter().filter(|(name, _)| !matches!(name.as_str(), "all" | "ungrouped"));
        let adopted: IndexSet<&String> = self.groups.values().flat_map(|group| &group.children).collect();
        let orphans: Vec<String> =
            named().map(|(name, _)| name).filter(|name| !adopted.contains(name)).cloned().collect();
        let grouped: IndexSet<String> = named().flat_map(|(_, group)| group.hosts.clone()).collect();
        let loose: Vec<String> = self.hosts.keys().filter(|host| !grouped.contains(*host)).cloned().collect();
        self.group("all").children.extend(orphans);
        let ungrouped = &mut self.group("ungrouped").hosts;
        ungrouped.retain(|host| !grouped.contains(host));
        ungrouped.extend(loose);
    }

    /// Applies Ansible's precedence: inline group variables, `group_vars`, inline host variables, `host_vars`.
    fn merge_variables(&mut self) -> Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("")).to_owned();
        let depths = self.depths();
        let mut order = Vec::new();
        for (name, group) in &mut self.groups {
            let priority = group.vars.shift_remove("ansible_group_priority");
            let priority = priority.and_then(|value| value.as_i64().or_else(|| value.as_str()?.parse().ok()));
            order.push((depths.get(name).copied(), priority.unwrap_or(1), name.clone()));
        }
        order.sort();
        let mut layers: Vec<(&str, Fields)> =
            order.iter().map(|(.., name)| (name.as_str(), self.groups[name].vars.clone())).collect();
        for (.., name) in &order {
            let from_files = variable_files::read(&folder.join("group_vars"), name)?;
            self.groups[name].vars.extend(from_files.clone());
            layers.push((name, from_files));
        }
        let mut merged: IndexMap<String, Fields> =
            self.hosts.keys().map(|host| (host.clone(), Fields::new())).collect();
        for (group, vars) in layers.iter().filter(|(_, vars)| !vars.is_empty()) {
            self.members(group).iter().for_each(|host| merged[host].extend(vars.clone()));
        }
        for (host, inline) in std::mem::take(&mut self.hosts) {
            merged[&host].extend(inline.into_iter().chain(variable_files::read(&folder.join("host_vars"), &host)?));
        }
        self.hosts = merged;
        Ok(())
    }

    /// Each group's longest distance from `all`.
    fn depths(&self) -> IndexMap<String, usize> {
        let (mut depths, mut level, mut depth) = (IndexMap::new(), IndexSet::from(["all"]), 0);
        while !level.is_empty() {
            depths.extend(level.iter().map(|name| ((*name).to_owned(), depth)));
            level = level
                .iter()
                .filter_map(|name| self.groups.get(*name))
                .flat_map(|group| &group.children)
                .map(String::as_str)
                .collect();
            depth += 1;
        }
        depths
    }

    /// A group and all below it, breadth first.
    pub fn family<'a>(&'a self, group: &'a str) -> IndexSet<&'a str> {
        let (mut family, mut next) = (IndexSet::from([group]), 0);
        while let Some(name) = family.get_index(next).copied() {
            family.extend(self.groups.get(name).iter().flat_map(|group| &group.children).map(String::as_str));
            next += 1;
        }
        family
    }

    /// The hosts of a group and of all below it.
    pub fn members(&self, group: &str) -> Vec<String> {
        let groups = self.family(group).into_iter().filter_map(|name| self.groups.get(name));
        groups.flat_map(|group| &group.hosts).collect::<IndexSet<_>>().into_iter().cloned().collect()
    }

    pub fn vars(&self, host: &str) -> Result<&Fields> {
        self.hosts.get(host).ok_or_else(|| {
            if !self.is_given() {
                return Fault::new(format!("`{host}` cannot be reached with a kubeconfig alone"))
                    .hint("add -i INVENTORY");
            }
            let unknown = Fault::unknown("host", host, self.hosts.keys());
            Fault { message: format!("{}: it is not in {}", unknown.message, self.path.display()), ..unknown }
        })
    }

    /// The variables of the group `all`, from which parameters may come.
    pub fn shared_vars(&self) -> Option<&Fields> {
        self.groups.get("all").map(|group| &group.vars)
    }
}

#[cfg(test)]
mod tests;
