//! The test `version`.

use std::cmp::Ordering;

use super::call::{Call, Definition};
use crate::model::Value;
use crate::model::fault::Result;

pub const TESTS: &[Definition] = &[("version", &["version", "operator", "strict", "version_type"], version)];

fn version(call: &Call) -> Result<Value> {
    let left = call.text()?;
    let right = call.text_of(call.required("version")?)?;
    let default_type = if call.flag("strict", false) { "strict" } else { "loose" };
    let (order, form) = match call.word_or("version_type", default_type)? {
        "loose" => (loose(&left, &right), "give both the same form, such as with or without a leading `v`"),
        "strict" => (strict(&left).zip(strict(&right)).map(|(left, right)| left.cmp(&right)), "write them as 1.2.3"),
        "semver" | "semantic" => (semantic(&left, &right), "write them as 1.2.3 or 1.2.3-rc.1"),
        _ => return Err(call.fault("does not support this `version_type`", "use loose, strict or semver")),
    };
    let order = order.ok_or_else(|| call.fault("cannot compare these two versions", form))?;
    let holds = match call.word_or("operator", "eq")? {
        "==" | "=" | "eq" => order.is_eq(),
        "!=" | "<>" | "ne" => order.is_ne(),
        "<" | "lt" => order.is_lt(),
        "<=" | "le" => order.is_le(),
        ">" | "gt" => order.is_gt(),
        ">=" | "ge" => order.is_ge(),
        _ => return Err(call.fault("does not support this operator", "use ==, !=, <, <=, > or >=")),
    };
    Ok(holds.into())
}

/// Runs of digits, of lower-case letters, and of anything else but dots.
fn parts(version: &str) -> Vec<&[u8]> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase(), *byte == b'.');
    version.as_bytes().chunk_by(|left, right| class(left) == class(right)).filter(|it| !it.starts_with(b".")).collect()
}

fn loose(left: &str, right: &str) -> Option<Ordering> {
    let number = |part: &[u8]| std::str::from_utf8(part).ok()?.parse::<u128>().ok();
    let left = parts(left);
    let right = parts(right);
    for (left, right) in left.iter().zip(&right) {
        let order = match (number(left), number(right)) {
            (Some(left), Some(right)) => left.cmp(&right),
            (None, None) => left.cmp(right),
            _ => return None,
        };
        if order.is_ne() {
            return Some(order);
        }
    }
    (!left.is_empty() && !right.is_empty()).then(|| left.len().cmp(&right.len()))
}

fn strict(version: &str) -> Option<[u64; 3]> {
    match version.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>()?[..] {
        [major, minor] => Some([major, minor, 0]),
        [major, minor, patch] => Some([major, minor, patch]),
        _ => None,
    }
}

fn semantic(left: &str, right: &str) -> Option<Ordering> {
    Some(semver::Version::parse(left).ok()?.cmp_precedence(&right.parse().ok()?))
}
