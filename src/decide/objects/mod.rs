//! Brings objects from a backup into a running cluster.

pub mod cleaning;
pub mod controllers;
pub mod kind;
pub mod plan;
pub mod rollback;
pub mod selection;
#[cfg(test)]
mod tests;
pub mod volumes;

use std::collections::BTreeMap;

use crate::model::{Value, text};
use kind::Kind;

/// The annotation that names the run which has created an object.
pub const RESTORED_BY: &str = "runbook/restored-by";

/// It has no `Debug`, because it may be a Secret.
#[derive(Clone)]
pub struct Object {
    pub kind: Kind,
    pub value: Value,
}

impl Object {
    /// The items of a list have no `kind` of their own.
    pub fn new(kind: &Kind, mut value: Value) -> Self {
        if let Some(fields) = value.as_object_mut() {
            fields.insert("apiVersion".to_owned(), kind.api_version().into());
            fields.insert("kind".to_owned(), kind.name.clone().into());
        }
        Self { kind: kind.clone(), value }
    }

    /// The text at a JSON pointer; empty if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        self.value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    pub fn path(&self) -> String {
        self.kind.path(self.namespace(), self.name())
    }

    /// As kubectl takes it.
    pub fn label(&self) -> String {
        let group = if self.kind.is_custom { format!(".{}", self.kind.group) } else { String::new() };
        format!("{}{group}/{}", self.kind.name.to_lowercase(), self.name())
    }

    pub fn is(&self, built_in_kind: &str) -> bool {
        self.kind.built_in() == built_in_kind
    }

    pub fn owners(&self) -> &[Value] {
        self.value["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    pub fn is_restored_by(&self, run: &str) -> bool {
        self.value["metadata"]["annotations"][RESTORED_BY] == run
    }
}

/// An object of a namespace that is restored whole.
pub enum Listed {
    Whole(Box<Object>),
    /// Most of a large namespace is pods, so only the names of such objects are kept.
    LeftToController(String),
}

impl Listed {
    pub fn new(kind: &Kind, value: Value) -> Self {
        let object = Object::new(kind, value);
        if controllers::is_derived(&object, &[]) {
            Self::LeftToController(object.name().to_owned())
        } else {
            Self::Whole(Box::new(object))
        }
    }
}

/// What was read from a backup.
#[derive(Default)]
pub struct SavedObjects {
    /// Those that were asked for.
    pub selected: Vec<Object>,
    /// The rest of their namespace, which controllers make again.
    pub left_to_controllers: NamesByKind,
    /// Their Namespace, the CustomResourceDefinitions of their kinds, and their claims' PersistentVolumes.
    pub dependencies: Vec<Object>,
    /// Whether each was named. Then none is left to a controller.
    pub are_named: bool,
    /// The kinds that cannot be read without their conversion webhook.
    pub unreadable: Vec<String>,
}

impl SavedObjects {
    pub fn add_listed(&mut self, kind: &Kind, items: Vec<Listed>) {
        for item in items {
            match item {
                Listed::Whole(object) => self.selected.push(*object),
                Listed::LeftToController(name) => self.left_to_controllers.add(kind, &name),
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct NamesByKind(BTreeMap<String, Vec<String>>);

impl NamesByKind {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut names = Self::default();
        objects.into_iter().for_each(|object| names.add(&object.kind, object.name()));
        names
    }

    pub fn add(&mut self, kind: &Kind, name: &str) {
        self.0.entry(kind.label()).or_default().push(name.to_owned());
    }

    /// The title and one line for each kind, or nothing if there are no names.
    pub fn section(&self, title: &str) -> Vec<String> {
        let title = (!self.0.is_empty()).then(|| format!("{title}:"));
        let lines = self.0.iter().map(|(kind, names)| format!("  {kind}: {}", text::list_some(names, 50)));
        title.into_iter().chain(lines).collect()
    }
}
