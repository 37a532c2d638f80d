//! The journal's lines, each sealed by a hash that covers the one before.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};

pub const FORMAT: u32 = 1;
const SEAL: &str = ",\"hash\":\"";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub seq: usize,
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
    /// The hash of this event's unredacted copy in the run's `private/`, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private: Option<String>,
    pub prev: String,
    /// Covers every byte of the line before it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

impl Record {
    /// Sets the hash, and gives the line to write.
    pub fn seal(&mut self) -> String {
        self.hash.clear();
        let open = crate::model::to_value(&*self).to_string();
        let body = open.strip_suffix('}').unwrap_or(&open);
        self.hash = sha256(body);
        format!("{body}{SEAL}{}\"}}\n", self.hash)
    }
}

#[derive(Debug, Default)]
pub struct Chain {
    /// Every line that could be read, sound or not.
    pub records: Vec<Record>,
    /// The first sign of tampering.
    pub damage: Option<Fault>,
    /// The length without a last line that a crash cut short.
    pub whole_bytes: usize,
    pub torn: bool,
}

impl Chain {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let line_end_before = |end: usize| bytes[..end].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let mut whole_bytes = line_end_before(bytes.len());
        // After a power cut, a block that was never written reads as NULs, even if the line's end is there.
        let last_line = line_end_before(whole_bytes.saturating_sub(1));
        if bytes[last_line..whole_bytes].contains(&0) {
            whole_bytes = last_line;
        }
        let lines: Vec<&[u8]> = bytes[..whole_bytes].split_inclusive(|byte| *byte == b'\n').collect();
        let parsed: Vec<Option<Record>> = lines.iter().map(|line| serde_json::from_slice(line).ok()).collect();
        let mut chain = Self { whole_bytes, torn: whole_bytes < bytes.len(), ..Self::default() };
        for (index, (line, record)) in lines.iter().zip(&parsed).enumerate() {
            let number = index + 1;
            let problem = match record {
                _ if !is_sealed(line) => Some(format!("record {number} was edited")),
                Some(record) if record.format == FORMAT => order_problem(record, number, chain.head(), &parsed),
                _ => {
                    return Err(Fault::new(format!(
                        "record {number} of the journal is in a format that this version of runbook cannot read"
                    ))
                    .hint("use the version that wrote it, or a newer one"));
                }
            };
            if chain.damage.is_none() {
                chain.damage =
                    problem.map(|problem| Fault::new(problem).hint("compare the journal with a copy that you trust"));
            }
            chain.records.extend(record.clone());
        }
        Ok(chain)
    }

    pub fn head(&self) -> &str {
        self.records.last().map_or("", |record| &record.hash)
    }
}

impl Record {
    /// One line by itself, if it is sound.
    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line).ok().filter(|record: &Self| record.format == FORMAT && is_sealed(line))
    }
}

fn is_sealed(line: &[u8]) -> bool {
    let parts = std::str::from_utf8(line).ok().and_then(|line| line.rsplit_once(SEAL));
    parts.is_some_and(|(body, rest)| rest.strip_suffix("\"}\n") == Some(&sha256(body)))
}

fn order_problem(record: &Record, number: usize, previous: &str, all: &[Option<Record>]) -> Option<String> {
    if record.seq == number {
        return (record.prev != previous)
            .then(|| format!("record {} was edited and hashed again", number.saturating_sub(1).max(1)));
    }
    Some(match all.iter().position(|other| other.as_ref().is_some_and(|other| other.seq == number)) {
        _ if record.seq < number => format!("record {} is repeated on line {number}", record.seq),
        Some(index) => format!("record {number} was reordered: it is on line {}", index + 1),
        None => format!("record {number} was removed"),
    })
}
