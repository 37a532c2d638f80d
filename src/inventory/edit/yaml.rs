//! The edits of a YAML inventory whose hosts each start a line.

use super::{RETIRED, Swap};
use crate::model::fault::Result;
use crate::model::yaml::edit::{Editor, Entry, Path, Position, Scalar};

/// One place where a group lists a host.
struct Listing {
    group: String,
    host: String,
    /// Of the group's `hosts`.
    parent: Path,
}

impl Listing {
    fn path(&self) -> Path {
        self.parent.join(&self.host)
    }
}

/// Groups often share their hosts through an alias. The caller checks what each group holds afterwards.
fn open(text: &str) -> Result<Editor> {
    Ok(Editor::new(text)?.editing_shared())
}

pub(super) fn apply(text: &str, swap: &Swap) -> Result<String> {
    let mut editor = open(text)?;
    let mut retired = Vec::new();
    let mut returning = entry_of(&editor, RETIRED, swap.new)?;
    for group in &swap.groups {
        let unplaced = returning.take();
        let added = entry_of(&editor, group, swap.new)?.or(unplaced).unwrap_or_else(|| Entry::bare(swap.new));
        put_last(&mut editor, group, swap.new, &added)?;
        if swap.old != swap.new {
            retired.extend(take(&mut editor, group, swap.old)?);
        }
    }
    retire(&mut editor, &retired)?;
    if !swap.groups.is_empty() {
        take(&mut editor, RETIRED, swap.new)?;
    }
    Ok(editor.into_text())
}

pub(super) fn remove(text: &str, host: &str, groups: &[&str]) -> Result<String> {
    let mut editor = open(text)?;
    let mut retired = Vec::new();
    for group in groups {
        retired.extend(take(&mut editor, group, host)?);
    }
    retire(&mut editor, &retired)?;
    Ok(editor.into_text())
}

/// Sets a host's variable where it is set already, or else in its longest entry.
pub(super) fn set(text: &str, host: &str, name: &str, value: &str) -> Result<String> {
    let mut editor = open(text)?;
    let own: Vec<Path> = listings(&editor).iter().filter(|it| it.host == host).map(Listing::path).collect();
    let setting = own.iter().find(|path| editor.get(&path.join(name)).is_some());
    let longest = own.iter().rev().max_by_key(|path| editor.entry(path).map_or(0, |entry| entry.size()));
    if let Some(path) = setting.or(longest) {
        editor.set(&path.join(name), Scalar::Plain(value))?;
    }
    Ok(editor.into_text())
}

fn put_last(editor: &mut Editor, group: &str, host: &str, entry: &Entry) -> Result<()> {
    let Some(last) = last_of(editor, group).filter(|last| last.host != host) else { return Ok(()) };
    take(editor, group, host)?;
    editor.add_key(&last.parent, entry, Position::Last)
}

/// Removes a host from a group, and gives its entries.
fn take(editor: &mut Editor, group: &str, host: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    while let Some(path) = find(editor, group, host) {
        entries.push(editor.entry(&path)?);
        editor.remove(&path)?;
    }
    Ok(entries)
}

/// Keeps the fullest of a host's entries.
fn retire(editor: &mut Editor, entries: &[Entry]) -> Result<()> {
    let Some(fullest) = entries.iter().max_by_key(|entry| entry.size()) else { return Ok(()) };
    let parent = last_of(editor, RETIRED).map_or_else(|| Path::of(&[RETIRED, "hosts"]), |last| last.parent);
    editor.add_key(&parent, fullest, Position::Last)
}

fn entry_of(editor: &Editor, group: &str, host: &str) -> Result<Option<Entry>> {
    find(editor, group, host).map(|path| editor.entry(&path)).transpose()
}

fn find(editor: &Editor, group: &str, host: &str) -> Option<Path> {
    listings(editor).iter().find(|it| it.group == group && it.host == host).map(Listing::path)
}

fn last_of(editor: &Editor, group: &str) -> Option<Listing> {
    listings(editor).into_iter().rfind(|it| it.group == group)
}

fn listings(editor: &Editor) -> Vec<Listing> {
    listings_below(editor, &Path::default())
}

fn listings_below(editor: &Editor, groups: &Path) -> Vec<Listing> {
    let mut found = Vec::new();
    for group in keys(editor, groups) {
        let parent = groups.join(group).join("hosts");
        for host in keys(editor, &parent) {
            found.push(Listing { group: group.to_owned(), host: host.to_owned(), parent: parent.clone() });
        }
        found.extend(listings_below(editor, &groups.join(group).join("children")));
    }
    found
}

fn keys<'a>(editor: &'a Editor, mapping: &Path) -> Vec<&'a str> {
    let entries = editor.get(mapping).and_then(|node| node.entries()).unwrap_or_default();
    entries.into_iter().filter_map(|(key, _)| key.text()).collect()
}
