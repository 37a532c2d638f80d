//! Reads one YAML mapping key by key, collecting every fault instead of stopping at the first.

use super::ansible;
use crate::model::fault::{Fault, Location};
use crate::model::text;
use crate::model::yaml::{Content, Node};

pub(super) struct Reader<'a, 'f> {
    pub place: &'a Location,
    pub faults: &'f mut Vec<Fault>,
    entries: Vec<(&'a Node, &'a Node)>,
    asked: Vec<String>,
}

impl<'a, 'f> Reader<'a, 'f> {
    pub fn new(node: &'a Node, what: &str, faults: &'f mut Vec<Fault>) -> Option<Self> {
        let Some(entries) = node.entries() else {
            faults.push(
                Fault::new(format!("{what} must be a mapping")).hint("write it as `key: value` lines").at(&node.place),
            );
            return None;
        };
        for (index, (key, _)) in entries.iter().enumerate() {
            if entries[..index].iter().any(|(earlier, _)| earlier.text() == key.text()) {
                let message = format!("`{}` is given twice", key.text().unwrap_or_default());
                faults.push(Fault::new(message).hint("keep one; a new step starts with `- `").at(&key.place));
            }
        }
        Some(Self { place: &node.place, faults, entries, asked: Vec::new() })
    }

    pub fn fault(&mut self, place: &Location, message: impl Into<String>, hint: impl Into<String>) {
        self.faults.push(Fault::new(message).hint(hint).at(place));
    }

    pub fn keys(&self) -> Vec<&'a str> {
        self.entries.iter().filter_map(|(key, _)| key.text()).collect()
    }

    pub fn entry(&mut self, key: &str) -> Option<(&'a Node, &'a Node)> {
        self.asked.push(key.to_owned());
        self.entries.iter().find(|(name, _)| name.text() == Some(key)).copied()
    }

    pub fn node(&mut self, key: &str) -> Option<&'a Node> {
        let (name, value) = self.entry(key)?;
        if value.is_null() {
            self.fault(&name.place, format!("`{key}` has no value"), "give it one, or remove the key");
        }
        Some(value).filter(|value| !value.is_null())
    }

    pub fn scalar(&mut self, key: &str) -> Option<&'a Node> {
        let node = self.node(key)?;
        if node.text().is_none() {
            self.fault(
                &node.place,
                format!("`{key}` must be a single value"),
                "put it in quotes if it is meant as text",
            );
        }
        node.text().and(Some(node))
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.scalar(key)?.text().map(str::to_owned)
    }

    pub fn flag(&mut self, key: &str) -> Option<bool> {
        let node = self.scalar(key)?;
        let flag = node.text().and_then(text::boolean);
        if flag.is_none() {
            self.fault(&node.place, format!("`{key}` must be true or false"), format!("write `{key}: true`"));
        }
        flag
    }

    /// A list; a single word stands for a list of one.
    pub fn list(&mut self, key: &str) -> Option<Vec<Node>> {
        let node = self.node(key)?;
        match &node.content {
            Content::List(items) => Some(items.clone()),
            Content::Scalar { .. } => Some(vec![node.clone()]),
            Content::Map(_) => {
                self.fault(&node.place, format!("`{key}` must be a list"), "start each entry with `- `");
                None
            }
        }
    }

    /// One condition, or a list of them.
    pub fn conditions(&mut self, key: &str) -> Vec<Node> {
        let Some(node) = self.node(key) else { return Vec::new() };
        let mut conditions = if let Content::List(items) = &node.content { items.clone() } else { vec![node.clone()] };
        for other in conditions.extract_if(.., |item| item.text().is_none() || item.is_null()) {
            let hint = "write a bare expression, in quotes if it contains `: `";
            self.fault(&other.place, format!("`{key}` takes a condition, or a list of them"), hint);
        }
        conditions
    }

    /// Reports this key, if it is there, in words of its own instead of as an unknown one.
    pub fn refuse(&mut self, key: &str, message: String, hint: &str) {
        if let Some(position) = self.entries.iter().position(|(name, _)| name.text() == Some(key)) {
            let (name, _) = self.entries.remove(position);
            self.fault(&name.place, message, hint);
        }
    }

    /// Reports the keys that nobody asked for, and says whether there were any.
    pub fn reject_other_keys(&mut self, what: &str) -> bool {
        self.reject_with_hints(what, |_| None)
    }

    /// The same for a step or a part of one, where a key may be one of an Ansible task.
    pub fn reject_other_step_keys(&mut self, what: &str) -> bool {
        self.reject_with_hints(what, ansible::step_hint)
    }

    /// The same, where `hint_for` knows better than the nearest spelling.
    pub fn reject_with_hints(&mut self, what: &str, hint_for: fn(&str) -> Option<&'static str>) -> bool {
        let unknown = self.entries.iter().filter(|(key, _)| !self.asked.iter().any(|asked| key.text() == Some(asked)));
        let before = self.faults.len();
        for (key, _) in unknown {
            let name = key.text().unwrap_or_default();
            let fault = Fault::unknown(what, name, &self.asked).at(&key.place);
            self.faults.push(match hint_for(name) {
                Some(hint) => fault.hint(hint),
                None => fault,
            });
        }
        self.faults.len() > before
    }
}
