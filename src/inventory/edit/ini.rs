//! The edits of an INI inventory.

use super::{RETIRED, Swap};
use crate::inventory::host_pattern;
use crate::inventory::ini::{Section, header, is_blank, without_comment};

/// A file's lines, each with its own line end.
struct Lines {
    lines: Vec<String>,
    end: &'static str,
}

impl Lines {
    fn of(text: &str) -> Self {
        let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        Self { lines: text.split_inclusive('\n').map(str::to_owned).collect(), end }
    }

    fn insert(&mut self, at: usize, added: impl IntoIterator<Item = String>) {
        let end = self.end;
        if let Some(unfinished) = self.lines[..at].last_mut().filter(|line| !line.ends_with('\n')) {
            unfinished.push_str(end);
        }
        self.lines
            .splice(at..at, added.into_iter().map(|line| format!("{}{end}", line.trim_end_matches(['\r', '\n']))));
    }

    fn append(&mut self, added: impl IntoIterator<Item = String>) {
        self.insert(self.lines.len(), added);
    }
}

pub(super) fn apply(text: &str, swap: &Swap) -> String {
    let file = &mut Lines::of(text);
    let mut retired = Vec::new();
    let back: Vec<usize> = lines_of(file, RETIRED, swap.new).into_iter().filter(|_| !swap.groups.is_empty()).collect();
    let mut returning: Vec<String> = back.iter().map(|at| file.lines[*at].clone()).collect();
    for group in &swap.groups {
        expand_ranges(file, group, &[swap.old, swap.new]);
        let Some(&last) = host_lines(file, group).last() else { continue };
        let of_new = lines_of(file, group, swap.new);
        let of_old = lines_of(file, group, swap.old);
        let mut added: Vec<String> = of_new.iter().map(|at| file.lines[*at].clone()).collect();
        added.extend(std::mem::take(&mut returning).into_iter().filter(|line| line.trim() != swap.new));
        if added.is_empty() {
            let model = &file.lines[last];
            added.push(format!("{}{}", &model[..model.len() - model.trim_start().len()], swap.new));
        }
        if swap.old != swap.new {
            retired.extend(of_old.iter().map(|at| file.lines[*at].clone()));
        }
        file.insert(last + 1, added);
        for at in (0..=last).rev().filter(|at| of_new.contains(at) || of_old.contains(at)) {
            file.lines.remove(at);
        }
    }
    retire(file, swap.old, retired);
    for at in lines_of(file, RETIRED, swap.new).into_iter().rev().filter(|_| !back.is_empty()) {
        file.lines.remove(at);
    }
    file.lines.concat()
}

pub(super) fn remove(text: &str, host: &str, groups: &[&str]) -> String {
    let file = &mut Lines::of(text);
    let mut retired = Vec::new();
    for group in groups {
        expand_ranges(file, group, &[host]);
        retired.extend(lines_of(file, group, host).into_iter().rev().map(|at| file.lines.remove(at)));
    }
    retire(file, host, retired);
    file.lines.concat()
}

/// Sets a host's variable on the lines that set it already, or else on its longest.
pub(super) fn set(text: &str, host: &str, name: &str, value: &str) -> String {
    let file = &mut Lines::of(text);
    let own = |file: &Lines| -> Vec<usize> {
        sections(file).into_iter().map(|(at, _)| at).filter(|at| names(&file.lines[*at]) == [host]).collect()
    };
    if own(file).is_empty() {
        let groups: Vec<String> = sections(file).into_iter().map(|(_, group)| group.to_owned()).collect();
        groups.iter().for_each(|group| expand_ranges(file, group, &[host]));
    }
    let own = own(file);
    let key = format!("{name}=");
    let assignment = format!("{name}={value}");
    let mut is_set = false;
    for at in &own {
        let line = &mut file.lines[*at];
        if let Some(old) = without_comment(line).split_whitespace().find(|word| word.starts_with(&key)) {
            *line = line.replacen(old, &assignment, 1);
            is_set = true;
        }
    }
    let end = |at: usize| without_comment(&file.lines[at]).trim_end().len();
    if let Some((end, at)) =
        own.into_iter().filter(|_| !is_set).rev().map(|at| (end(at), at)).max_by_key(|(end, _)| *end)
    {
        file.lines[at].insert_str(end, &format!(" {assignment}"));
    }
    file.lines.concat()
}

/// Keeps the lines that say more than the name, or else the name.
fn retire(file: &mut Lines, old: &str, mut lines: Vec<String>) {
    let first = lines.first().cloned().filter(|_| lines_of(file, RETIRED, old).is_empty());
    lines.retain(|line| line.trim() != old);
    if lines.is_empty() {
        lines.extend(first);
    }
    match host_lines(file, RETIRED).last() {
        _ if lines.is_empty() => {}
        Some(last) => file.insert(last + 1, lines),
        None => file.append([String::new(), format!("[{RETIRED}]")].into_iter().chain(lines)),
    }
}

fn expand_ranges(file: &mut Lines, group: &str, wanted: &[&str]) {
    for at in host_lines(file, group).into_iter().rev() {
        let line = file.lines[at].clone();
        let Ok((hosts, port)) = host_pattern::expand(definition(&line)) else { continue };
        if hosts.len() > 1 && hosts.iter().any(|host| wanted.contains(&host.as_str())) {
            let port = port.map(|port| format!(":{port}")).unwrap_or_default();
            file.lines.remove(at);
            file.insert(at, hosts.iter().map(|host| line.replacen(definition(&line), &format!("{host}{port}"), 1)));
        }
    }
}

/// Each line that defines hosts, with its group.
fn sections(file: &Lines) -> Vec<(usize, &str)> {
    let mut current = ("ungrouped", Section::Hosts);
    let mut found = Vec::new();
    for (at, line) in file.lines.iter().enumerate().filter(|(_, line)| !is_blank(line)) {
        match header(line) {
            Ok(Some(opened)) => current = opened,
            _ if current.1 == Section::Hosts => found.push((at, current.0)),
            _ => {}
        }
    }
    found
}

fn host_lines(file: &Lines, group: &str) -> Vec<usize> {
    sections(file).into_iter().filter(|(_, name)| *name == group).map(|(at, _)| at).collect()
}

fn lines_of(file: &Lines, group: &str, host: &str) -> Vec<usize> {
    host_lines(file, group).into_iter().filter(|at| names(&file.lines[*at]) == [host]).collect()
}

fn definition(line: &str) -> &str {
    without_comment(line).split_whitespace().next().unwrap_or_default()
}

fn names(line: &str) -> Vec<String> {
    host_pattern::expand(definition(line)).map(|(hosts, _)| hosts).unwrap_or_default()
}
