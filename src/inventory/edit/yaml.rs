//! The swap, in a YAML file whose hosts each start a line.

use std::ops::Range;

use super::{Lines, RETIRED, Swap};
use crate::model::yaml::{self, Node};

/// A host's key and the lines below it.
struct Entry {
    group: String,
    host: String,
    lines: Range<usize>,
    indent: usize,
}

pub(super) fn apply(file: &mut Lines, swap: &Swap) {
    let mut retired = Vec::new();
    let returning =
        |file: &Lines| entries(file).into_iter().find(|entry| entry.group == RETIRED && entry.host == swap.new);
    let mut kept_for_new = returning(file).map(|entry| dedented(file, &entry));
    for group in &swap.groups {
        let entries: Vec<Entry> = entries(file).into_iter().filter(|entry| entry.group == *group).collect();
        let Some(last) = entries.last() else { continue };
        let text_of = |host: &str| entries.iter().find(|entry| entry.host == host).map(|entry| dedented(file, entry));
        let added = text_of(swap.new).or(kept_for_new.take()).unwrap_or(vec![format!("{}:", swap.new)]);
        retired.extend(text_of(swap.old).filter(|_| swap.old != swap.new));
        file.insert(last.lines.end, indented(added, last.indent));
        for entry in entries.iter().rev().filter(|entry| entry.host == swap.old || entry.host == swap.new) {
            file.lines.drain(entry.lines.clone());
        }
    }
    retire(file, retired);
    if let Some(entry) = returning(file).filter(|_| !swap.groups.is_empty()) {
        file.lines.drain(entry.lines);
    }
}

pub(super) fn remove(file: &mut Lines, host: &str, groups: &[&str]) {
    let mut retired = Vec::new();
    for entry in entries(file).iter().rev().filter(|entry| entry.host == host && groups.contains(&entry.group.as_str()))
    {
        retired.push(dedented(file, entry));
        file.lines.drain(entry.lines.clone());
    }
    retire(file, retired);
}

/// Keeps the fullest of a host's entries.
fn retire(file: &mut Lines, all: Vec<Vec<String>>) {
    let Some(fullest) = all.into_iter().max_by_key(|lines| lines.concat().len()) else { return };
    match entries(file).iter().rfind(|entry| entry.group == RETIRED) {
        Some(last) => file.insert(last.lines.end, indented(fullest, last.indent)),
        None => file.append([format!("{RETIRED}:"), "  hosts:".to_owned()].into_iter().chain(indented(fullest, 4))),
    }
}

/// Sets a host's variable where it is set already, or else in its longest entry.
pub(super) fn set(file: &mut Lines, host: &str, name: &str, value: &str) {
    let own: Vec<Entry> = entries(file).into_iter().filter(|entry| entry.host == host).collect();
    let (key, assignment) = (format!("{name}:"), format!("{name}: {value}"));
    let mut lines = own.iter().flat_map(|entry| entry.lines.clone());
    if let Some(at) = lines.find(|at| file.lines[*at].trim_start().starts_with(&key)) {
        let indent = indentation(&file.lines.remove(at));
        return file.insert(at, indented(vec![assignment], indent));
    }
    let Some(entry) = own.iter().rev().max_by_key(|entry| file.lines[entry.lines.clone()].concat().len()) else {
        return;
    };
    let head = &mut file.lines[entry.lines.start];
    match head.split(" #").next().and_then(|code| code.find('{')) {
        Some(at) if head[at + 1..].trim_start().starts_with('}') => head.insert_str(at + 1, &assignment),
        Some(at) => head.insert_str(at + 1, &format!("{assignment}, ")),
        None => {
            let below = file.lines[entry.lines.clone()].iter().skip(1).find(|line| !line.trim().is_empty());
            let indent = below.map_or(entry.indent + 2, |line| indentation(line));
            file.insert(entry.lines.end, indented(vec![assignment], indent));
        }
    }
}

fn entries(file: &Lines) -> Vec<Entry> {
    let mut found = Vec::new();
    if let Ok(root) = yaml::parse("", &file.lines.concat()) {
        collect(file, &root, &mut found);
    }
    // An alias repeats lines; the caller's read-back catches any edit that this makes wrong.
    found.sort_by_key(|entry| entry.lines.start);
    found.dedup_by(|one, other| one.group == other.group && one.lines == other.lines);
    found
}

fn collect(file: &Lines, groups: &Node, found: &mut Vec<Entry>) {
    for (group, body) in groups.entries().unwrap_or_default() {
        for (host, _) in body.get("hosts").and_then(Node::entries).unwrap_or_default() {
            let (start, indent) = (host.place.line - 1, host.place.column - 1);
            if file.lines.get(start).is_none_or(|line| indentation(line) != indent) {
                continue;
            }
            let below =
                file.lines[start + 1..].iter().take_while(|line| line.trim().is_empty() || indentation(line) > indent);
            let length =
                below.enumerate().filter(|(_, line)| !line.trim().is_empty()).last().map_or(0, |(at, _)| at + 1);
            let name = |node: &Node| node.text().unwrap_or_default().to_owned();
            found.push(Entry { group: name(group), host: name(host), lines: start..start + 1 + length, indent });
        }
        body.get("children").into_iter().for_each(|children| collect(file, children, found));
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn dedented(file: &Lines, entry: &Entry) -> Vec<String> {
    file.lines[entry.lines.clone()].iter().map(|line| line[indentation(line).min(entry.indent)..].to_owned()).collect()
}

fn indented(lines: Vec<String>, indent: usize) -> impl Iterator<Item = String> {
    lines.into_iter().map(move |line| if line.trim().is_empty() { line } else { format!("{:indent$}{line}", "") })
}
