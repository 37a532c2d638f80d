//! Which of a variable's settings wins, and where each was made.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::{DEEPEST_GROUP, Inventory, Owner, too_deep, variable_files};
use crate::model::fault::{Fault, Location, Result};
use crate::model::{Fields, Value};

/// Bounds the memory that a long range with many variables could take.
const MOST_SETTINGS: usize = 5_000_000;

/// One place that gives a variable a value.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    pub value: Value,
    pub place: Location,
    /// `None` if it is the host's own.
    pub group: Option<String>,
}

impl Inventory {
    /// Every setting that reaches the host that was to be explained, weakest first.
    pub fn settings(&self) -> &[Setting] {
        &self.local.explanation
    }

    /// Notes a setting, for `vaulted` and for an explanation.
    pub(super) fn record_setting(&mut self, owner: Owner, name: &str, value: &Value, place: &Location) {
        if self.local.is_decrypting {
            self.vaulted.insert(name.to_owned());
        }
        let group = match (owner, &self.local.explained) {
            (Owner::Group(group), Some(_)) => Some(group.to_owned()),
            (Owner::Host(host), Some(explained)) if host == explained => None,
            _ => return,
        };
        self.local.explanation.push(Setting {
            name: name.to_owned(),
            value: value.clone(),
            place: place.clone(),
            group,
        });
    }

    pub(super) fn count_variables(&mut self, settings: usize) -> Result<()> {
        self.local.settings = self.local.settings.saturating_add(settings);
        if self.local.settings <= MOST_SETTINGS {
            return Ok(());
        }
        Err(Fault::new(format!("the hosts have more than {MOST_SETTINGS} variables in total"))
            .hint("name only this cluster's inventory"))
    }

    /// Weakest first: groups' inline variables, `group_vars/all`, other `group_vars`, hosts' inline variables,
    /// `host_vars`.
    pub(super) fn merge_variables(&mut self, directories: IndexSet<PathBuf>) -> Result<()> {
        let order = self.groups_weakest_first()?;
        let inline = std::mem::take(&mut self.local.explanation);
        let mut layers: Vec<(&String, Fields)> = Vec::new();
        for name in &order {
            layers.extend(self.groups.get(name).map(|group| (name, group.vars.clone())));
            self.local.explanation.extend(inline.iter().filter(|it| it.group.as_ref() == Some(name)).cloned());
        }
        let (all, others) = order.split_at(1);
        for (groups, directory) in
            [all, others].into_iter().flat_map(|groups| directories.iter().map(move |it| (groups, it)))
        {
            let Some(directory) = variable_files::Directory::open(&directory.join("group_vars"))? else { continue };
            for name in groups {
                let vars = directory.read(self, Owner::Group(name))?;
                self.groups.get_mut(name).into_iter().for_each(|group| group.vars.extend(vars.clone()));
                layers.push((name, vars));
            }
        }
        let mut merged: IndexMap<String, Fields> =
            self.hosts.keys().map(|host| (host.clone(), Fields::new())).collect();
        for (group, vars) in layers.iter().filter(|(_, vars)| !vars.is_empty()) {
            let members = self.members(group);
            self.count_variables(members.len().saturating_mul(vars.len()))?;
            members.iter().for_each(|host| merged[host].extend(vars.clone()));
        }
        std::mem::take(&mut self.hosts).into_iter().for_each(|(host, inline)| merged[&host].extend(inline));
        self.local.explanation.extend(inline.into_iter().filter(|it| it.group.is_none()));
        for directory in &directories {
            let Some(directory) = variable_files::Directory::open(&directory.join("host_vars"))? else { continue };
            for (host, vars) in &mut merged {
                vars.extend(directory.read(self, Owner::Host(host))?);
            }
        }
        self.hosts = merged;
        if let Some(host) = self.local.explained.clone() {
            let groups = self.groups_of(&host);
            self.local
                .explanation
                .retain(|it| it.group.as_ref().is_none_or(|group| group == "all" || groups.contains(group)));
        }
        Ok(())
    }

    /// By depth, then priority, then name. `all` is first.
    fn groups_weakest_first(&mut self) -> Result<Vec<String>> {
        let depths = self.depths()?;
        let mut order = Vec::new();
        for name in self.group_names() {
            let priority = self.groups.get_mut(&name).and_then(|it| it.vars.shift_remove("ansible_group_priority"));
            let priority = priority.and_then(|value| value.as_i64().or_else(|| value.as_str()?.parse().ok()));
            order.push((depths.get(&name).copied().unwrap_or(1), priority.unwrap_or(1), name));
        }
        order.sort();
        Ok(order.into_iter().map(|(.., name)| name).collect())
    }

    /// Each group's longest distance from `all`.
    fn depths(&self) -> Result<IndexMap<String, usize>> {
        let mut depths = IndexMap::new();
        let mut level = IndexSet::from(["all"]);
        for depth in 0..=DEEPEST_GROUP {
            depths.extend(level.iter().map(|name| ((*name).to_owned(), depth)));
            level = self.children_of(&level);
        }
        level.first().map_or(Ok(depths), |group| Err(too_deep(group).within(self.path.display())))
    }
}
