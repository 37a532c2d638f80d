//! Ansible inventories: hosts, groups and their variables.

pub mod ansible_cfg;
#[cfg(test)]
mod ansible_tests;
pub mod connection;
pub mod edit;
mod host_pattern;
pub mod hostvars;
mod ini;
mod localhost;
mod lookups;
mod pattern;
pub mod precedence;
mod rke;
pub mod roles;
mod script;
pub mod sources;
mod spelling;
mod variable_files;
pub mod vault;
mod yaml;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
pub use yaml::{UNSAFE, VAULTED};

use crate::model::fault::{Fault, Location, Result};
use crate::model::template::Context;
use crate::model::traced::Traced;
use crate::model::{Fields, Value};

const MOST_HOSTS: usize = 100_000;
const DEEPEST_GROUP: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// Only those listed directly.
    pub hosts: IndexSet<String>,
    pub children: IndexSet<String>,
    pub vars: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    /// The first `-i`.
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_paths: Vec<PathBuf>,
    pub groups: IndexMap<String, Group>,
    /// Each host's variables as they are written, with its groups' merged in once loading is done.
    pub hosts: IndexMap<String, Fields>,
    /// The file that first names a host, where that is not `path`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    origins: BTreeMap<String, PathBuf>,
    /// Whether the file is RKE's cluster.yml.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rke: bool,
    #[serde(default = "default_true")]
    has_implied_groups: bool,
    /// The names of the variables that encrypted files set.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub vaulted: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "spelling::Spellings::is_empty")]
    spellings: spelling::Spellings,
    #[serde(default, skip_serializing_if = "ansible_cfg::Defaults::is_empty")]
    pub defaults: ansible_cfg::Defaults,
    #[serde(skip)]
    pub local: Local,
}

/// What belongs to this process, and is neither stored nor compared.
#[derive(Clone, Default)]
pub struct Local {
    pub vault: vault::Vault,
    rendered: Rendered,
    /// Whether the file that is being read was encrypted.
    is_decrypting: bool,
    /// How many variables the hosts have been given so far.
    settings: usize,
    forward_references: Vec<ini::ForwardReference>,
    explained: Option<String>,
    explanation: Vec<precedence::Setting>,
}

/// Variables by host and name, and `groups`. A copy starts empty, as it is made to be changed.
#[derive(Default)]
struct Rendered(Mutex<HashMap<hostvars::Variable, Traced>>, OnceLock<Context>);

impl Clone for Rendered {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Local {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for Local {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

/// Whose variable is being set.
#[derive(Clone, Copy)]
enum Owner<'a> {
    Group(&'a str),
    Host(&'a str),
}

fn default_true() -> bool {
    true
}

fn too_deep(group: &str) -> Fault {
    Fault::new(format!("the groups around `{group}` are nested more than {DEEPEST_GROUP} deep")).hint("flatten them")
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Ini,
    Yaml,
}

impl Format {
    fn of(path: &Path, text: &str) -> Self {
        let looks_like_yaml = || crate::model::yaml::parse("", text).is_ok_and(|root| root.value().is_object());
        let is_section = |line: &str| line.starts_with('[') && matches!(ini::header(line), Ok(Some(_)));
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml" | "yml") if text.lines().any(is_section) && !looks_like_yaml() => Self::Ini,
            Some("yaml" | "yml" | "json") => Self::Yaml,
            Some("ini") => Self::Ini,
            _ if looks_like_yaml() => Self::Yaml,
            _ => Self::Ini,
        }
    }
}

impl Inventory {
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

    /// Each `-i`.
    pub fn paths(&self) -> Vec<PathBuf> {
        std::iter::once(&self.path).filter(|_| self.is_given()).chain(&self.more_paths).cloned().collect()
    }

    /// Reads `text` as the file at `path`, with the variable files beside it.
    #[cfg(test)]
    pub fn parse(path: &Path, text: &str) -> Result<std::sync::Arc<Self>> {
        sources::Sources::of(path, text).inventory(sources::View::Run).map(std::sync::Arc::new)
    }

    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    fn set(&mut self, owner: Owner, name: &str, value: Value, place: &Location) {
        self.record_setting(owner, name, &value, place);
        let vars = match owner {
            Owner::Group(group) => &mut self.group(group).vars,
            Owner::Host(host) => self.hosts.entry(host.to_owned()).or_default(),
        };
        vars.insert(name.to_owned(), value);
    }

    fn add_host(&mut self, group: &str, name: &str, port: Option<u16>, vars: &Fields, place: &Location) -> Result<()> {
        if !self.hosts.contains_key(name) {
            if self.hosts.len() == MOST_HOSTS {
                return Err(Fault::new(format!("there are more than {MOST_HOSTS} hosts"))
                    .hint("check the ranges")
                    .at(place));
            }
            self.hosts.insert(name.to_owned(), Fields::new());
            if let Some(port) = port {
                self.set(Owner::Host(name), "ansible_port", port.into(), place);
            }
        }
        self.count_variables(1 + vars.len())?;
        vars.iter().for_each(|(key, value)| self.set(Owner::Host(name), key, value.clone(), place));
        self.group(group).hosts.insert(name.to_owned());
        Ok(())
    }

    fn add_child(&mut self, parent: &str, child: &str) -> Result<()> {
        let mut level = IndexSet::from([child]);
        for _ in 0..DEEPEST_GROUP {
            if child == "all" || level.contains(parent) {
                return Err(Fault::new(format!(
                    "`{child}` cannot be a child of `{parent}`: the groups would form a cycle"
                ))
                .hint("remove one of the two from the other's children"));
            }
            level = self.children_of(&level);
        }
        if !level.is_empty() {
            return Err(too_deep(child));
        }
        self.group(parent).children.insert(child.to_owned());
        Ok(())
    }

    fn children_of<'a>(&'a self, groups: &IndexSet<&str>) -> IndexSet<&'a str> {
        groups
            .iter()
            .filter_map(|name| self.groups.get(*name))
            .flat_map(|it| &it.children)
            .map(String::as_str)
            .collect()
    }

    fn fill_default_groups(&mut self) {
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

    /// The groups that are declared, then those that are implied.
    pub fn group_names(&self) -> Vec<String> {
        let implied = roles::kubespray_groups().filter(|name| !self.groups.contains_key(*name) && self.has_group(name));
        self.groups.keys().map(String::as_str).chain(implied).map(str::to_owned).collect()
    }

    fn has_group(&self, name: &str) -> bool {
        self.with_descendants(name).iter().any(|group| self.groups.contains_key(*group))
    }

    /// As Ansible's `group_names`: sorted, and without `all`.
    pub fn groups_of(&self, host: &str) -> Vec<String> {
        let lists = |group: &&str| self.groups.get(*group).is_some_and(|group| group.hosts.contains(host));
        let mut names = self.group_names();
        names.retain(|name| name != "all" && self.with_descendants(name).iter().any(lists));
        names.sort();
        names
    }

    /// A group and all below it, breadth first.
    pub fn with_descendants<'a>(&'a self, group: &'a str) -> IndexSet<&'a str> {
        let mut groups = IndexSet::from([group]);
        let mut next = 0;
        while let Some(name) = groups.get_index(next).copied() {
            groups.extend(self.groups.get(name).iter().flat_map(|group| &group.children).map(String::as_str));
            groups.extend(roles::implied_children(name).filter(|_| self.has_implied_groups));
            next += 1;
        }
        groups
    }

    /// The hosts of a group and of all below it.
    pub fn members(&self, group: &str) -> Vec<String> {
        let groups = self.with_descendants(group).into_iter().filter_map(|name| self.groups.get(name));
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
mod properties;
#[cfg(test)]
mod tests;
