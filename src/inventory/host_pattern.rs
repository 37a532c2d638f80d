//! A host as an inventory defines it: `cp[1:3].example.com:2222`.

use super::MOST_HOSTS;
use crate::model::fault::{Fault, Result};
use crate::model::text::{is_invisible, warn_once};

const LONGEST_NAME: usize = 1024;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The hosts that a definition names, and its port.
pub(super) fn expand(definition: &str) -> Result<(Vec<String>, Option<u16>)> {
    let (name, port) = split_port(definition);
    if name.is_empty() || name == "---" || name.ends_with(':') && !name.ends_with("::") {
        return Err(
            Fault::new(format!("`{definition}` is not a host name")).hint("if this file is YAML, name it *.yaml")
        );
    }
    if definition.len() > LONGEST_NAME
        || definition.contains(|it: char| it == '=' || it.is_control() || is_invisible(it))
    {
        return Err(Fault::new(format!("{:?} is not a host name", definition.chars().take(80).collect::<String>()))
            .hint(
                "separate the name and the variables with a plain space; a group's variables go under [GROUP:vars]",
            ));
    }
    let mut hosts = vec![String::new()];
    let mut rest = name;
    while let Some((head, (range, tail))) =
        rest.split_once('[').and_then(|(head, rest)| Some((head, rest.split_once(']')?)))
    {
        let steps = expand_range(range)
            .filter(|steps| steps.len().saturating_mul(hosts.len()) <= MOST_HOSTS)
            .ok_or_else(|| {
                Fault::new(format!("`[{range}]` is not a range of at most {MOST_HOSTS} hosts"))
                    .hint("write it as [1:3], [01:10:2] or [a:c]")
            })?;
        if steps.is_empty() {
            warn_once(format!("`{definition}` names no host: its range runs backwards"));
        }
        hosts = hosts.iter().flat_map(|host| steps.iter().map(move |step| format!("{host}{head}{step}"))).collect();
        rest = tail;
    }
    Ok((hosts.into_iter().map(|host| host + rest).collect(), port))
}

fn split_port(definition: &str) -> (&str, Option<u16>) {
    let Some((name, Ok(port))) = definition.rsplit_once(':').map(|(name, port)| (name, port.parse())) else {
        return (definition, None);
    };
    let outside_ranges: String =
        name.split('[').map(|part| part.split_once(']').map_or(part, |(_, after)| after)).collect();
    match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(bracketed) if expand_range(bracketed).is_none() => (bracketed, Some(port)),
        _ if outside_ranges.contains(':') => (definition, None),
        _ => (name, Some(port)),
    }
}

fn expand_range(range: &str) -> Option<Vec<String>> {
    let (start, end, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [start, end] => (start, end, 1),
        [start, end, step] => (start, end, step.parse().ok().filter(|step| *step > 0)?),
        _ => return None,
    };
    let start = if start.is_empty() { "0" } else { start };
    if let (1, 1, Some(first), Some(last)) = (start.len(), end.len(), LETTERS.find(start), LETTERS.find(end)) {
        return Some(LETTERS.get(first..=last)?.chars().step_by(step).map(String::from).collect());
    }
    let width = if start.starts_with('0') { start.len() } else { 0 };
    let numbers = start.parse::<u64>().ok()?..=end.parse().ok()?;
    Some(numbers.step_by(step).take(MOST_HOSTS + 1).map(|number| format!("{number:0width$}")).collect())
}
