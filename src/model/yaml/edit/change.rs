//! What an edit is meant to do, carried out on the tree. The edited text must read back as that tree does.

use crate::model::yaml::{Content, Extent, Node};

/// A change at one key of a mapping, or at one item of a list.
pub(super) enum Change {
    Replace(Node),
    Remove,
    /// The order of keys has no meaning, so this is for any position in the same mapping.
    AddKey(Node, Node),
    AddItemAfter(Node),
}

impl Change {
    /// Applies it at the key or item that covers `target`. Aliases repeat one, so this gives how often it was found.
    pub fn apply(&self, node: &mut Node, target: Extent) -> usize {
        let (found, is_empty) = match &mut node.content {
            Content::Scalar { .. } => return 0,
            Content::List(items) => (self.apply_to_list(items, target), items.is_empty()),
            Content::Map(pairs) => (self.apply_to_mapping(pairs, target), pairs.is_empty()),
        };
        // A block with no line left is null.
        if found > 0 && is_empty {
            node.content = Content::Scalar { text: "".into(), plain: true };
        }
        found
    }

    fn apply_to_list(&self, items: &mut Vec<Node>, target: Extent) -> usize {
        let Some(index) = items.iter().position(|item| item.extent == target) else {
            return items.iter_mut().map(|item| self.apply(item, target)).sum();
        };
        match self {
            Self::Replace(value) => items[index] = value.clone(),
            Self::Remove => drop(items.remove(index)),
            Self::AddItemAfter(item) => items.insert(index + 1, item.clone()),
            Self::AddKey(..) => return 0,
        }
        1
    }

    fn apply_to_mapping(&self, pairs: &mut Vec<(Node, Node)>, target: Extent) -> usize {
        let Some(index) = pairs.iter().position(|(key, _)| key.extent == target) else {
            return pairs.iter_mut().map(|(_, value)| self.apply(value, target)).sum();
        };
        match self {
            Self::Replace(value) => pairs[index].1 = value.clone(),
            Self::Remove => drop(pairs.remove(index)),
            Self::AddKey(key, value) => pairs.push((key.clone(), value.clone())),
            Self::AddItemAfter(_) => return 0,
        }
        1
    }
}
