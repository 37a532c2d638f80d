//! Names a value in a document, and finds it there.

use std::fmt;

use crate::model::yaml::{Content, Node};

/// The keys that lead to a value. Below a list, a key is an index from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(Vec<String>);

/// A value, with what holds it.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub parent: &'a Node,
    /// `None` in a list.
    pub key: Option<&'a Node>,
    pub value: &'a Node,
}

impl Path {
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| (*key).to_owned()).collect())
    }

    pub fn join(&self, key: impl ToString) -> Self {
        let mut keys = self.0.clone();
        keys.push(key.to_string());
        Self(keys)
    }

    /// The path of the parent, and the last key. `None` for the root.
    pub(super) fn split_last(&self) -> Option<(Self, &str)> {
        let (key, parent) = self.0.split_last()?;
        Some((Self(parent.to_vec()), key))
    }

    pub(super) fn node<'a>(&self, root: &'a Node) -> Option<&'a Node> {
        self.0.iter().try_fold(root, |node, key| Some(Slot::of(node, key)?.value))
    }

    /// The paths of the keys called `name` in `node`, which is the value at this path.
    pub(super) fn find(&self, node: &Node, name: &str) -> Vec<Self> {
        if let Content::List(items) = &node.content {
            return items.iter().enumerate().flat_map(|(index, item)| self.join(index).find(item, name)).collect();
        }
        let mut found = Vec::new();
        for (key, value) in node.entries().unwrap_or_default() {
            let key = key.text().unwrap_or_default();
            if key == name {
                found.push(self.join(key));
            }
            found.extend(self.join(key).find(value, name));
        }
        found
    }

    pub(super) fn slot<'a>(&self, root: &'a Node) -> Option<Slot<'a>> {
        let (parent, key) = self.split_last()?;
        Slot::of(parent.node(root)?, key)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { f.write_str("the document") } else { write!(f, "`{}`", self.0.join(".")) }
    }
}

impl<'a> Slot<'a> {
    fn of(parent: &'a Node, name: &str) -> Option<Self> {
        if let Content::List(items) = &parent.content {
            return Some(Self { parent, key: None, value: items.get(name.parse::<usize>().ok()?)? });
        }
        let (key, value) = parent.entries()?.into_iter().rfind(|(key, _)| key.text() == Some(name))?;
        Some(Self { parent, key: Some(key), value })
    }

    /// The node that it starts with.
    pub fn head(&self) -> &'a Node {
        self.key.unwrap_or(self.value)
    }
}
