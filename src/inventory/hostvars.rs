//! Variables as they are used: decrypted and rendered one at a time, so that one which is never used cannot fail.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object};

use super::yaml::{UNSAFE, VAULTED};
use super::{Inventory, lookups};
use crate::model::fault::{Fault, Result};
use crate::model::secrets::sources::{self, Source};
use crate::model::template::{self, Context};
use crate::model::traced::Traced;
use crate::model::{Value, locked};

const DEEPEST_REFERENCE: usize = 16;

/// The variables that every host has.
pub const MAGIC_NAMES: [&str; 7] = [
    "ansible_host",
    "group_names",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
    "playbook_dir",
];

thread_local! {
    /// The hosts' variables that are being rendered, outermost first.
    static RENDERING: RefCell<Vec<Variable>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variable {
    /// `None` for one of the group `all`.
    host: Option<String>,
    name: String,
    reader: Reader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Reader {
    /// It gets what Ansible gets.
    Connection,
    /// It gets no number that has lost its meaning.
    Runbook,
}

/// The text inside one of Ansible's wrappers.
pub fn wrapped<'a>(value: &'a Value, wrapper: &str) -> Option<&'a str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get(wrapper)?.as_str()
}

impl Inventory {
    /// A host's variable or, with no host, one of the group `all`.
    pub fn value(self: &Arc<Self>, host: Option<&str>, name: &str) -> Result<Option<Value>> {
        Ok(self.read(host, name, Reader::Connection)?.map(|traced| traced.value))
    }

    /// The same, as a runbook sees it.
    pub fn traced(self: &Arc<Self>, host: Option<&str>, name: &str) -> Result<Option<Traced>> {
        self.read(host, name, Reader::Runbook)
    }

    /// Whether an encrypted file sets it. The cluster knows its hosts by their addresses, so those are in every plan.
    pub fn is_vaulted(&self, name: &str) -> bool {
        self.vaulted.contains(name) && !matches!(name, "ansible_host" | "ansible_ssh_host" | "ip" | "access_ip")
    }

    fn read(self: &Arc<Self>, host: Option<&str>, name: &str, reader: Reader) -> Result<Option<Traced>> {
        let vars = host.map_or(Ok(self.shared_vars()), |host| self.vars_of_step_host(host).map(Some))?;
        let Some(written) = vars.and_then(|vars| vars.get(name)) else { return Ok(None) };
        let variable = Variable { host: host.map(str::to_owned), name: name.to_owned(), reader };
        if let Some(known) = locked(&self.local.rendered.0).get(&variable) {
            return Ok(Some(known.clone()));
        }
        if RENDERING.with_borrow(|outer| outer.contains(&variable) || outer.len() >= DEEPEST_REFERENCE) {
            return Err(Fault::new(format!(
                "`{name}` refers to itself, or through more than {DEEPEST_REFERENCE} others"
            ))
            .hint("give one of them a plain value"));
        }
        RENDERING.with_borrow_mut(|outer| outer.push(variable.clone()));
        let scope = Vars { inventory: self.clone(), host: variable.host.clone(), in_inventory: true, reader };
        let rendered = self.resolve(&variable, written, &Context::from_object(scope));
        RENDERING.with_borrow_mut(Vec::pop);
        let traced = rendered.map_err(|fault| fault.within(format!("{}: {name}", host.unwrap_or("all"))))?;
        let traced = if self.is_vaulted(name) { Traced::secret(traced.value) } else { traced.named(name) };
        if traced.value != *written {
            locked(&self.local.rendered.0).insert(variable, traced.clone());
        }
        Ok(Some(traced))
    }

    fn resolve(&self, variable: &Variable, value: &Value, scope: &Context) -> Result<Traced> {
        match (value, wrapped(value, VAULTED), wrapped(value, UNSAFE)) {
            (_, Some(envelope), _) => self.local.vault.reveal(envelope).map(|text| Traced::secret(text.into())),
            (_, _, Some(text)) => Ok(Value::from(text).into()),
            (Value::Number(_), ..) if variable.reader == Reader::Runbook => {
                self.spellings.for_runbook(&variable.name, value).map(Traced::from)
            }
            (Value::Array(items), ..) => items.iter().map(|item| self.resolve(variable, item, scope)).collect(),
            (Value::Object(fields), ..) => fields
                .iter()
                .map(|(key, it)| Ok((key.clone(), self.resolve(variable, it, scope)?.named(key))))
                .collect(),
            _ => template::render_variable(&lookups::ENVIRONMENT, value, scope),
        }
    }

    /// `hostvars`, for a runbook's template.
    pub fn hostvars(self: &Arc<Self>) -> Context {
        Context::from_object(Hosts(self.clone(), Reader::Runbook))
    }

    /// One host's variables, for a runbook's template.
    pub fn host_context(self: &Arc<Self>, host: &str) -> Option<Context> {
        Arc::new(Hosts(self.clone(), Reader::Runbook)).get_value(&host.into())
    }

    /// The name of each variable that some host has.
    pub fn variable_names(&self) -> BTreeSet<&str> {
        self.hosts
            .values()
            .chain(self.shared_vars())
            .flat_map(|vars| vars.keys())
            .map(String::as_str)
            .chain(MAGIC_NAMES)
            .collect()
    }

    /// `groups`, for a template.
    pub fn groups_context(&self) -> Context {
        let members = || self.group_names().into_iter().map(|group| (group.clone(), self.members(&group)));
        self.local.rendered.1.get_or_init(|| template::context(members().collect::<IndexMap<_, _>>())).clone()
    }
}

#[derive(Debug)]
struct Hosts(Arc<Inventory>, Reader);

impl Object for Hosts {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        let host = key.as_str().filter(|host| self.0.hosts.contains_key(*host) || self.0.is_implicit(host))?;
        Some(Context::from_object(Vars {
            inventory: self.0.clone(),
            host: Some(host.to_owned()),
            in_inventory: false,
            reader: self.1,
        }))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.hosts.keys().map(|host| Context::from(host.as_str())).collect())
    }
}

#[derive(Debug)]
struct Vars {
    inventory: Arc<Inventory>,
    host: Option<String>,
    /// Whether this is the whole scope of one of the inventory's own templates.
    in_inventory: bool,
    reader: Reader,
}

impl Vars {
    /// The variables that Ansible sets itself.
    fn magic(&self, name: &str) -> Option<Context> {
        let inventory = &self.inventory;
        let host = self.host.as_deref();
        let file = host.and_then(|host| inventory.origins.get(host)).unwrap_or(&inventory.path);
        Some(match name {
            "inventory_hostname" | "ansible_host" => host?.into(),
            "inventory_hostname_short" => host?.split('.').next()?.into(),
            "group_names" => template::context(inventory.groups_of(host?)),
            "inventory_dir" => if file.is_dir() { file } else { file.parent()? }.to_str()?.into(),
            "inventory_file" => file.to_str()?.into(),
            // As with `ansible`, which has no playbook either.
            "playbook_dir" => std::env::current_dir().ok()?.to_str()?.into(),
            "groups" if self.in_inventory => inventory.groups_context(),
            "hostvars" if self.in_inventory => Context::from_object(Hosts(inventory.clone(), self.reader)),
            "omit" if self.in_inventory => Context::from(()),
            _ => return None,
        })
    }
}

impl Object for Vars {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        let name = key.as_str()?;
        match self.inventory.read(self.host.as_deref(), name, self.reader) {
            Ok(Some(traced)) => {
                if let Some(host) = self.host.clone().filter(|_| self.reader == Reader::Runbook && traced.is_secret()) {
                    sources::note(Source::Variable { host, name: name.to_owned() }, &traced.value);
                }
                Some(traced.context())
            }
            Ok(None) => self.magic(name),
            // The engine raises it where the value is used.
            Err(fault) => Some(template::raise(fault).into()),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let vars =
            self.host.as_ref().map_or(self.inventory.shared_vars(), |host| self.inventory.vars_of_step_host(host).ok());
        Enumerator::Values(vars.into_iter().flatten().map(|(name, _)| Context::from(name.as_str())).collect())
    }
}
