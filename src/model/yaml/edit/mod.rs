//! Edits a YAML document by path, and leaves every other byte alone: comments, quotes and line ends.
//!
//! Each edit is read back, and refused unless the document then means just what was intended. A refused edit changes
//! nothing. What stands inside `[]` or `{}` is never changed or removed.

mod change;
mod fragment;
mod lines;
mod path;

use change::Change;
pub use fragment::{Entry, Scalar};
pub use path::Path;
use path::Slot;

use super::{Content, Node};
use crate::model::document::require_encodable;
use crate::model::fault::{Fault, Result};

/// Where a new key goes in its mapping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    First,
    Last,
}

pub struct Editor {
    text: String,
    root: Node,
    edits_shared: bool,
}

/// An edited text, and the tree that it must read back as.
struct Draft {
    text: String,
    intended: Node,
}

impl Editor {
    pub fn new(text: &str) -> Result<Self> {
        Ok(Self { text: text.to_owned(), root: super::parse("", text)?, edits_shared: false })
    }

    /// Allows edits inside a collection that aliases repeat. Such an edit shows in each of them.
    pub fn editing_shared(self) -> Self {
        Self { edits_shared: true, ..self }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn get(&self, path: &Path) -> Option<&Node> {
        path.node(&self.root)
    }

    /// The text of a scalar; empty for null and for anything else.
    pub fn text_at(&self, path: &Path) -> &str {
        self.get(path).filter(|node| !node.is_null()).and_then(Node::text).unwrap_or_default()
    }

    /// The paths of a list's items; none if there is no such list.
    pub fn items(&self, list: &Path) -> Vec<Path> {
        match self.get(list).map(|node| &node.content) {
            Some(Content::List(items)) => (0..items.len()).map(|index| list.join(index)).collect(),
            _ => Vec::new(),
        }
    }

    /// The paths of the keys of this name, at any depth.
    pub fn find(&self, key: &str) -> Vec<Path> {
        Path::default().find(&self.root, key)
    }

    /// A key as it is written, to be added elsewhere.
    pub fn entry(&self, path: &Path) -> Result<Entry> {
        let slot = self.whole_lines(path).filter(|slot| slot.key.is_some()).ok_or_else(|| refusal(path))?;
        Ok(Entry::of(&self.text[lines::of(&self.text, slot)]))
    }

    /// Sets the value of a key or of a list item. A missing key is added, with the mappings above it.
    pub fn set(&mut self, path: &Path, value: Scalar<'_>) -> Result<()> {
        let (parent, key) = path.split_last().ok_or_else(|| refusal(path))?;
        let draft = match path.slot(&self.root) {
            Some(slot) => self.with_value(slot, value),
            None if self.get(&parent).is_some_and(|parent| parent.extent.is_flow) => {
                self.with_key_in_braces(&parent, &Entry::new(key, value))
            }
            None => self.with_key(&parent, &Entry::new(key, value), Position::Last),
        };
        self.accept(path, draft)
    }

    /// Adds a key on lines of its own, with the mappings above it. `{}` and `null` become a block.
    pub fn add_key(&mut self, mapping: &Path, entry: &Entry, position: Position) -> Result<()> {
        self.accept(mapping, self.with_key(mapping, entry, position))
    }

    /// Adds an item to a list, after the one at `path`.
    pub fn add_item_after(&mut self, path: &Path, item: Scalar<'_>) -> Result<()> {
        self.accept(path, self.with_item(path, item))
    }

    /// Removes a key or a list item, with its comments. A collection that loses its last one becomes null.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        let draft = self.whole_lines(path).and_then(|slot| {
            let text = lines::replace(&self.text, lines::of(&self.text, slot), "");
            self.draft(text, slot.head(), &Change::Remove)
        });
        self.accept(path, draft)
    }

    fn whole_lines(&self, path: &Path) -> Option<Slot<'_>> {
        path.slot(&self.root).filter(|slot| lines::starts_its_line(&self.text, *slot))
    }

    fn with_value(&self, slot: Slot<'_>, value: Scalar<'_>) -> Option<Draft> {
        // A tag would stay, and give the new value another meaning.
        if slot.parent.extent.is_flow || slot.value.tag.is_some() {
            return None;
        }
        let text = if slot.value.is_omitted() {
            lines::replace(&self.text, lines::after_colon(&self.text, slot)?, &format!(" {}", value.source()))
        } else {
            lines::replace(&self.text, slot.value.extent.start..slot.value.extent.end, &value.source())
        };
        self.draft(text, slot.head(), &Change::Replace(value.node().ok()?))
    }

    fn with_item(&self, path: &Path, item: Scalar<'_>) -> Option<Draft> {
        let slot = self.whole_lines(path)?;
        let line = lines::margin(&self.text, slot.value.extent.start).to_owned() + &item.source();
        let text = lines::insert(&self.text, lines::of(&self.text, slot).end, &[line]);
        self.draft(text, slot.head(), &Change::AddItemAfter(item.node().ok()?))
    }

    fn with_key(&self, mapping: &Path, entry: &Entry, position: Position) -> Option<Draft> {
        let Some(parent) = self.get(mapping) else {
            let (above, key) = mapping.split_last()?;
            return self.with_key(&above, &entry.below(key), Position::Last);
        };
        if parent.entries()?.is_empty() {
            return self.with_only_key(mapping, entry);
        }
        let Content::Map(pairs) = &parent.content else { return None };
        if parent.extent.is_flow {
            return None;
        }
        let (key, value) = if position == Position::First { pairs.first()? } else { pairs.last()? };
        let beside = lines::of(&self.text, Slot { parent, key: Some(key), value });
        let offset = match position {
            Position::First => beside.start,
            // Comments at the end of a file may belong to the last key, whatever their indentation.
            Position::Last if *mapping == Path::default() => self.text.len(),
            Position::Last => beside.end,
        };
        let indent = lines::margin(&self.text, key.extent.start).len();
        let text = lines::insert(&self.text, offset, &entry.indented(indent));
        let (new_key, new_value) = entry.pair(&self.text).ok()?;
        self.draft(text, key, &Change::AddKey(new_key, new_value))
    }

    fn with_only_key(&self, mapping: &Path, entry: &Entry) -> Option<Draft> {
        let intended = entry.mapping(&self.text).ok()?;
        let Some(slot) = mapping.slot(&self.root) else {
            return Some(Draft { text: lines::insert(&self.text, self.text.len(), &entry.0), intended });
        };
        let old_value = lines::after_colon(&self.text, slot)?;
        let cleared = lines::replace(&self.text, old_value.clone(), "");
        let indent = lines::margin(&self.text, slot.head().extent.start).len() + 2;
        let text = lines::insert(&cleared, lines::next_line(&cleared, old_value.start), &entry.indented(indent));
        self.draft(text, slot.head(), &Change::Replace(intended))
    }

    /// The key goes first, where no trailing comma or comment can be in its way.
    fn with_key_in_braces(&self, mapping: &Path, entry: &Entry) -> Option<Draft> {
        let slot = mapping.slot(&self.root).filter(|slot| !slot.parent.extent.is_flow)?;
        let Content::Map(pairs) = &slot.value.content else { return None };
        let separator = if pairs.is_empty() { "" } else { ", " };
        let offset = slot.value.extent.start + 1;
        let text = lines::replace(&self.text, offset..offset, &(entry.0.concat() + separator));
        let mut pairs = pairs.clone();
        pairs.push(entry.pair(&self.text).ok()?);
        self.draft(text, slot.head(), &Change::Replace(Node { content: Content::Map(pairs), ..slot.value.clone() }))
    }

    fn draft(&self, text: String, target: &Node, change: &Change) -> Option<Draft> {
        let mut intended = self.root.clone();
        let found = change.apply(&mut intended, target.extent);
        (found == 1 || found > 1 && self.edits_shared).then_some(Draft { text, intended })
    }

    fn accept(&mut self, path: &Path, draft: Option<Draft>) -> Result<()> {
        let Draft { text, intended } = draft.ok_or_else(|| refusal(path))?;
        require_encodable(&text)?;
        let read_back = super::parse("", &text).ok().filter(|root| root.value() == intended.value());
        self.root = read_back.ok_or_else(|| refusal(path))?;
        self.text = text;
        Ok(())
    }
}

fn refusal(path: &Path) -> Fault {
    Fault::new(format!("{path} cannot be edited safely in this layout"))
}

#[cfg(test)]
mod tests;
