//! Ansible's host patterns: `kube_node:&etcd:!cp1`.

use indexmap::IndexSet;

use super::Inventory;
use crate::model::fault::{Fault, Result};

/// Ansible matches these even where they are not defined. A step can have only `localhost` that way.
const IMPLICIT_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

impl Inventory {
    /// The hosts that a pattern names, in Ansible's order: unions first, then `&`, then `!`.
    pub fn select(&self, pattern: &str) -> Result<Vec<String>> {
        let terms = self.terms(pattern);
        let plain: Vec<&str> = terms.iter().copied().filter(|term| !term.starts_with(['&', '!'])).collect();
        let mut hosts = IndexSet::new();
        for term in if plain.is_empty() && !terms.is_empty() { vec!["all"] } else { plain } {
            hosts.extend(self.matching(term)?);
        }
        for term in &terms {
            if let Some(name) = term.strip_prefix(['&', '!']) {
                let others = self.matching(name)?;
                hosts.retain(|host| others.contains(host) == term.starts_with('&'));
            }
        }
        Ok(hosts.into_iter().collect())
    }

    /// A fault for each plain name in the pattern that is neither a host nor a group.
    /// A misspelt exclusion would otherwise widen a change without a word.
    pub fn unknown_names(&self, pattern: &str) -> Vec<Fault> {
        self.unknown_among(self.terms(pattern))
    }

    /// The same for a step, which may name the implicit `localhost`. With `allow_empty` only exclusions count.
    pub fn unknown_in_step(&self, pattern: &str, allow_empty: bool) -> Vec<Fault> {
        let mut terms = self.terms(pattern);
        terms.retain(|term| !self.is_implicit(term.trim_start_matches('!')) && (!allow_empty || term.starts_with('!')));
        self.unknown_among(terms)
    }

    fn unknown_among(&self, terms: Vec<&str>) -> Vec<Fault> {
        let names = terms.into_iter().map(|term| term.trim_start_matches(['&', '!']));
        let startless = (names
            .clone()
            .filter(|name| name.contains("[:") && !name.contains(['~', '*']) && !self.hosts.contains_key(*name)))
        .map(|name| Fault::new(format!("`{name}` matches nothing, as its slice has no start")).hint("write [0:N]"));
        names
            .filter(|name| !name.contains(['*', '?', '~']))
            .map(|name| if self.hosts.contains_key(name) { name } else { name.split('[').next().unwrap_or(name) })
            .filter(|name| !self.hosts.contains_key(*name) && !self.has_group(name))
            .map(|name| Fault::unknown("host or group", name, self.hosts.keys().chain(self.groups.keys())))
            .chain(startless)
            .collect()
    }

    fn terms<'a>(&self, pattern: &'a str) -> Vec<&'a str> {
        let mut depth = 0;
        let separator = if pattern.contains(',') { ',' } else { ':' };
        let whole = self.hosts.contains_key(pattern.trim());
        let splits = |character| {
            depth += i32::from(character == '[') - i32::from(character == ']');
            !whole
                && depth == 0
                && (character == separator || separator == ':' && !pattern.contains('~') && character == ' ')
        };
        pattern.split(splits).map(str::trim).filter(|term| !term.is_empty()).collect()
    }

    fn matching(&self, term: &str) -> Result<IndexSet<String>> {
        if self.hosts.contains_key(term) {
            return Ok([term.to_owned()].into());
        }
        if let Some(expression) = term.strip_prefix('~') {
            let regex = regex::Regex::new(&format!("^(?:{expression})")).map_err(|_| {
                Fault::new(format!("`{expression}` is not a regular expression")).hint("fix the host pattern")
            })?;
            return Ok(self.named(|name| regex.is_match(name)));
        }
        if let Some((name, subscript)) = term.strip_suffix(']').and_then(|term| term.rsplit_once('[')) {
            if name.contains('[') {
                return Err(Fault::new(format!("`{term}` has more than one subscript"))
                    .hint("write it as group[0] or group[1:2]"));
            }
            if !subscript.chars().all(|it| it.is_ascii_digit() || ":-".contains(it)) {
                return Ok(self.globbed(term));
            }
            return Ok(slice(&self.matching(name)?, subscript));
        }
        Ok(if self.has_group(term) {
            self.members(term).into_iter().collect()
        } else if term.contains(['*', '?', '[']) {
            self.globbed(term)
        } else if IMPLICIT_HOSTS.contains(&term) {
            [term.to_owned()].into()
        } else {
            IndexSet::new()
        })
    }

    fn globbed(&self, term: &str) -> IndexSet<String> {
        glob::Pattern::new(&term.replace("**", "*"))
            .map(|glob| self.named(|name| glob.matches(name)))
            .unwrap_or_default()
    }

    fn named(&self, matches: impl Fn(&str) -> bool) -> IndexSet<String> {
        let in_groups = self.groups.keys().filter(|group| matches(group)).flat_map(|group| self.members(group));
        in_groups.chain(self.hosts.keys().filter(|host| matches(host)).cloned()).collect()
    }
}

/// Unlike Python's, these slices include their end.
fn slice(hosts: &IndexSet<String>, subscript: &str) -> IndexSet<String> {
    let index = |text: &str| match text.strip_prefix('-') {
        Some(from_end) => hosts.len().checked_sub(from_end.parse().ok()?),
        None => text.parse::<usize>().ok(),
    };
    // Ansible still takes the older `0-1`.
    let dashed = subscript.split_once('-').filter(|(start, _)| !start.is_empty());
    let bounds = match subscript.split_once(':').or(dashed) {
        None => index(subscript).map(|at| (at, at)),
        Some((start, "")) => index(start).map(|start| (start, usize::MAX)),
        Some((start, end)) => index(start).zip(index(end)),
    };
    let within = |at: &usize| bounds.is_some_and(|(start, end)| (start..=end).contains(at));
    hosts.iter().enumerate().filter(|(at, _)| within(at)).map(|(_, host)| host.clone()).collect()
}
