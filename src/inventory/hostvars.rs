//! Variables as they are used: decrypted and rendered one at a time, so that one which is never used cannot fail.

use std::cell::RefCell;
use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::ErrorKind;
use minijinja::value::{Enumerator, Object};

use super::connection::is_secret_name;
use super::yaml::{UNSAFE, VAULTED};
use super::{Inventory, filters};
use crate::model::fault::{Fault, Result};
use crate::model::template::{self, Context};
use crate::model::{Value, locked, secrets};

const DEEPEST_REFERENCE: usize = 16;

thread_local! {
    /// The hosts' variables that are being rendered, outermost first.
    static RENDERING: RefCell<Vec<(Option<String>, String)>> = const { RefCell::new(Vec::new()) };
}

/// The text inside one of Ansible's wrappers.
pub fn wrapped<'a>(value: &'a Value, wrapper: &str) -> Option<&'a str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get(wrapper)?.as_str()
}

impl Inventory {
    /// A host's variable or, with no host, one of the group `all`.
    pub fn value(self: &Arc<Self>, host: Option<&str>, name: &str) -> Result<Option<Value>> {
        let vars = host.map_or(Ok(self.shared_vars()), |host| self.vars(host).map(Some))?;
        let Some(written) = vars.and_then(|vars| vars.get(name)) else { return Ok(None) };
        if !written.is_object() && !written.is_array() && !written.as_str().is_some_and(template::is_template) {
            return Ok(Some(written.clone()));
        }
        let key = (host.map(str::to_owned), name.to_owned());
        if let Some(known) = locked(&self.local.rendered.0).get(&key) {
            return Ok(Some(known.clone()));
        }
        if RENDERING.with_borrow(|outer| outer.contains(&key) || outer.len() >= DEEPEST_REFERENCE) {
            return Err(Fault::new(format!(
                "`{name}` refers to itself, or through more than {DEEPEST_REFERENCE} others"
            ))
            .hint("give one of them a plain value"));
        }
        RENDERING.with_borrow_mut(|outer| outer.push(key.clone()));
        let rendered = self.resolve(
            written,
            &Context::from_object(Vars { inventory: self.clone(), host: key.0.clone(), in_inventory: true }),
        );
        RENDERING.with_borrow_mut(Vec::pop);
        let value = rendered.map_err(|fault| fault.within(format!("{}: {name}", host.unwrap_or("all"))))?;
        if is_secret_name(name) {
            secrets::remember_value(&value);
        }
        locked(&self.local.rendered.0).insert(key, value.clone());
        Ok(Some(value))
    }

    fn resolve(&self, value: &Value, scope: &Context) -> Result<Value> {
        match (value, wrapped(value, VAULTED), wrapped(value, UNSAFE)) {
            (_, Some(envelope), _) => self.local.vault.reveal(envelope).map(Value::from),
            (_, _, Some(text)) => Ok(text.into()),
            (Value::Array(items), ..) => items.iter().map(|item| self.resolve(item, scope)).collect(),
            (Value::Object(fields), ..) => {
                fields.iter().map(|(key, it)| Ok((key.clone(), self.resolve(it, scope)?))).collect()
            }
            _ => template::render_in(&filters::ANSIBLE, value, scope),
        }
    }

    /// `hostvars`, for a template.
    pub fn hostvars(self: &Arc<Self>) -> Context {
        Context::from_object(Hosts(self.clone()))
    }

    /// `groups`, for a template.
    pub fn groups_context(&self) -> Context {
        let members = || self.group_names().into_iter().map(|group| (group.clone(), self.members(&group)));
        self.local.rendered.1.get_or_init(|| template::context(members().collect::<IndexMap<_, _>>())).clone()
    }
}

#[derive(Debug)]
struct Hosts(Arc<Inventory>);

impl Object for Hosts {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        let (host, _) = self.0.hosts.get_key_value(key.as_str()?)?;
        Some(Context::from_object(Vars { inventory: self.0.clone(), host: Some(host.clone()), in_inventory: false }))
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
}

impl Vars {
    /// The variables that Ansible sets itself.
    fn magic(&self, name: &str) -> Option<Context> {
        let (inventory, host) = (&self.inventory, self.host.as_deref());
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
            "hostvars" if self.in_inventory => inventory.hostvars(),
            "omit" if self.in_inventory => Context::from(()),
            _ => return None,
        })
    }
}

impl Object for Vars {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        match self.inventory.value(self.host.as_deref(), key.as_str()?) {
            Ok(Some(value)) => Some(template::context(value)),
            Ok(None) => self.magic(key.as_str()?),
            // The engine raises it where the value is used.
            Err(fault) => {
                let error = minijinja::Error::new(ErrorKind::InvalidOperation, fault.to_string());
                Some(error.with_source(fault).into())
            }
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let vars = self.host.as_ref().map_or(self.inventory.shared_vars(), |host| self.inventory.hosts.get(host));
        Enumerator::Values(vars.into_iter().flatten().map(|(name, _)| Context::from(name.as_str())).collect())
    }
}
