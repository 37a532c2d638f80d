//! Finds many secrets in one pass over a text.
//!
//! White space and letter case are ignored, so that wrapped, indented and spaced forms are found too.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexSet;

use super::encodings;

/// Only this much of a pattern is in the automaton, which keeps that small.
const PREFIX_BYTES: usize = 64;

#[derive(Default)]
pub struct Index {
    secrets: IndexSet<String>,
    /// Largest first.
    /// A batch is merged into the next once it is as large, so each pattern is compiled a few times only.
    batches: Vec<Batch>,
    pending: Vec<Pattern>,
}

struct Pattern {
    bytes: Vec<u8>,
    secret: usize,
}

struct Batch {
    patterns: Vec<Pattern>,
    automaton: AhoCorasick,
}

pub struct Hit {
    pub range: Range<usize>,
    pub secret: usize,
    /// Without white space.
    pub length: usize,
    is_word: bool,
}

impl Hit {
    pub fn is_word_or_as_long_as(&self, length: usize) -> bool {
        self.is_word || self.length >= length
    }
}

/// The bytes that are compared, each with its place in the text.
fn significant(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.bytes().enumerate();
    bytes.filter(|(_, byte)| !byte.is_ascii_whitespace()).map(|(at, byte)| (at, byte.to_ascii_lowercase()))
}

impl Index {
    pub fn add(&mut self, text: &str) {
        let (secret, true) = self.secrets.insert_full(text.to_owned()) else { return };
        let forms = encodings::forms(text);
        let forms: BTreeSet<Vec<u8>> = forms.iter().map(|form| significant(form).map(|it| it.1).collect()).collect();
        self.pending.extend(forms.into_iter().filter(|bytes| !bytes.is_empty()).map(|bytes| Pattern { bytes, secret }));
    }

    pub fn secret(&self, secret: usize) -> &str {
        &self.secrets[secret]
    }

    pub fn find(&mut self, text: &str) -> Vec<Hit> {
        self.compile_pending();
        if self.batches.is_empty() {
            return Vec::new();
        }
        let (offsets, bytes): (Vec<usize>, Vec<u8>) = significant(text).unzip();
        let hit = |(pattern, start): (&Pattern, usize)| {
            let range = offsets[start]..offsets[start + pattern.bytes.len() - 1] + 1;
            let mut neighbours =
                text[..range.start].bytes().next_back().into_iter().chain(text[range.end..].bytes().next());
            let is_word = !neighbours.any(|byte| byte.is_ascii_alphanumeric());
            Hit { range, secret: pattern.secret, length: pattern.bytes.len(), is_word }
        };
        self.batches.iter().flat_map(|batch| batch.find(&bytes)).map(hit).collect()
    }

    fn compile_pending(&mut self) {
        let mut patterns = std::mem::take(&mut self.pending);
        if patterns.is_empty() {
            return;
        }
        while let Some(smaller) = self.batches.pop_if(|batch| batch.patterns.len() <= 2 * patterns.len()) {
            patterns.extend(smaller.patterns);
        }
        let prefixes = patterns.iter().map(|pattern| &pattern.bytes[..pattern.bytes.len().min(PREFIX_BYTES)]);
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(prefixes);
        self.batches.push(Batch { automaton: automaton.expect("the secrets have under 2^31 bytes"), patterns });
    }
}

impl Batch {
    /// Each pattern that is found, with its start.
    fn find(&self, bytes: &[u8]) -> Vec<(&Pattern, usize)> {
        let mut found = Vec::new();
        let mut ends = HashMap::new();
        for candidate in self.automaton.find_overlapping_iter(bytes) {
            let pattern = &self.patterns[candidate.pattern().as_usize()];
            let start = candidate.start();
            // A repetitive secret would otherwise be compared again at each byte of itself.
            let is_inside_itself = ends.get(&candidate.pattern()).is_some_and(|end| start < *end);
            if !is_inside_itself && bytes[start..].starts_with(&pattern.bytes) {
                ends.insert(candidate.pattern(), start + pattern.bytes.len());
                found.push((pattern, start));
            }
        }
        found
    }
}
