//! The INI inventory format.

use indexmap::IndexMap;

use super::{Inventory, Owner, host_pattern};
use crate::model::document::require_no_stray_byte;
use crate::model::fault::{Fault, Location, Result};
use crate::model::{Fields, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Hosts,
    Children,
    Vars,
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim().starts_with(['#', ';'])
}

/// The group and kind that a `[group:kind]` line opens, if the line is one.
pub(super) fn header(line: &str) -> Result<Option<(&str, Section)>> {
    let line = line.split('#').next().unwrap_or_default().trim();
    let Some(inner) = line.strip_prefix('[') else { return Ok(None) };
    let inner = inner.split(';').next().unwrap_or_default().trim_end();
    let bad = || {
        Fault::new(format!("`{line}` is not a section"))
            .hint("write [group], [group:children] or [group:vars], with no spaces")
    };
    let Some(inner) = inner.strip_suffix(']') else { return if inner.contains(']') { Ok(None) } else { Err(bad()) } };
    match inner.split_once(':') {
        _ if inner.is_empty() || inner.contains(|c: char| c.is_whitespace() || c == ']') => Err(bad()),
        None => Ok(Some((inner, Section::Hosts))),
        Some((group, "hosts")) => Ok(Some((group, Section::Hosts))),
        Some((group, "children")) => Ok(Some((group, Section::Children))),
        Some((group, "vars")) => Ok(Some((group, Section::Vars))),
        Some((_, kind)) => Err(Fault::unknown("kind of section", kind, ["children", "vars"])),
    }
}

pub(super) fn read(inventory: &mut Inventory, file: &str, text: &str) -> Result<()> {
    let mut group = "ungrouped";
    let mut section = Section::Hosts;
    // Groups that are referred to before they are defined, with the parents that wait for them.
    let mut forward_references: IndexMap<&str, (Location, Vec<&str>)> = IndexMap::new();
    let text = text.replace("\r\n", "\n");
    for (index, line) in text.split(['\n', '\r']).enumerate().filter(|(_, line)| !is_blank(line)) {
        let place = Location::new(file, index + 1, 1);
        let at = |fault: Fault| fault.at(&place);
        if let Some(opened) = header(line).map_err(at)? {
            (group, section) = opened;
            require_no_stray_byte(group).map_err(at)?;
            if section == Section::Vars && !inventory.groups.contains_key(group) {
                forward_references.entry(group).or_insert((place.clone(), Vec::new()));
            }
            inventory.group(group);
            if section != Section::Vars {
                for parent in forward_references.shift_remove(group).into_iter().flat_map(|(_, parents)| parents) {
                    inventory.add_child(parent, group).map_err(at)?;
                }
            }
            continue;
        }
        match section {
            Section::Hosts => read_host(inventory, group, line, &place).map_err(at)?,
            Section::Vars => {
                let (name, value) = line.split_once('=').ok_or_else(|| at(not_an_assignment(line.trim())))?;
                let value = inventory.spellings.read_ini(name.trim(), value.trim());
                require_no_stray_byte(&format!("{name}={value}")).map_err(at)?;
                inventory.set(Owner::Group(group), name.trim(), value, &place);
            }
            Section::Children => {
                let child = line.split('#').next().unwrap_or_default().trim();
                require_no_stray_byte(child).map_err(at)?;
                if inventory.groups.contains_key(child) {
                    inventory.add_child(group, child).map_err(at)?;
                } else {
                    forward_references.entry(child).or_insert((place, Vec::new())).1.push(group);
                }
            }
        }
    }
    inventory.local.forward_references.extend(forward_references.into_iter().map(|(group, (place, parents))| {
        ForwardReference { group: group.to_owned(), place, parents: parents.into_iter().map(str::to_owned).collect() }
    }));
    Ok(())
}

/// A group that one file refers to and does not define. A later file may.
#[derive(Clone)]
pub(super) struct ForwardReference {
    group: String,
    place: Location,
    parents: Vec<String>,
}

pub(super) fn resolve_forward_references(inventory: &mut Inventory) -> Result<()> {
    let mut faults = Vec::new();
    for ForwardReference { group, place, parents } in std::mem::take(&mut inventory.local.forward_references) {
        if inventory.groups.get(&group).is_none_or(|it| it.hosts.is_empty() && it.children.is_empty()) {
            let fault = Fault::new(format!("the group `{group}` is not defined"));
            faults.push(fault.hint(format!("add a [{group}] section, or fix the name")).at(&place));
        } else {
            parents.iter().try_for_each(|parent| inventory.add_child(parent, &group)).map_err(|it| it.at(&place))?;
        }
    }
    Fault::all(faults)
}

fn read_host(inventory: &mut Inventory, group: &str, line: &str, place: &Location) -> Result<()> {
    let code = without_comment(line).trim();
    require_no_stray_byte(code)?;
    if code.split(['"', '\'']).step_by(2).any(|bare| bare.contains(text::is_invisible)) {
        return Err(
            Fault::new("this line contains a non-breaking or zero-width space").hint("replace it with a plain one")
        );
    }
    let words = shlex::split(code)
        .ok_or_else(|| Fault::new("a quotation mark is not closed").hint("close it, or put a backslash before it"))?;
    let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
    let mut vars = Fields::new();
    for word in assignments {
        let (name, value) =
            word.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or_else(|| not_an_assignment(word))?;
        vars.insert(name.to_owned(), inventory.spellings.read_ini(name, value));
    }
    let (hosts, port) = host_pattern::expand(pattern)?;
    hosts.iter().try_for_each(|host| inventory.add_host(group, host, port, &vars, place))
}

/// Unlike a shell, Ansible starts a comment at any unquoted `#`, even inside a word.
pub(super) fn without_comment(line: &str) -> &str {
    let mut quote = None;
    let mut escaped = false;
    for (index, character) in line.char_indices() {
        match (quote, character) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '#') => return &line[..index],
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    line
}

fn not_an_assignment(word: &str) -> Fault {
    Fault::new(format!("expected name=value, found `{word}`"))
        .hint("put no spaces around `=`, quote values that contain spaces, and start comments with `#`")
}
