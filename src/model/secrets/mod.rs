//! Keeps secrets off screens and out of files.
//!
//! What a template makes from a secret is masked where it stands; see `traced`.
//! This module finds secrets in other text.
//! The list is process-wide on purpose: a secret learnt by one step must vanish from every sink, the log included.

mod encodings;
mod free_text;
mod index;
pub mod kubernetes;
pub mod names;
pub mod sources;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

pub use free_text::FreeText;
use index::{Hit, Index};
use regex::Regex;

use super::{Value, locked, text};

pub const MASK: &str = "[redacted]";

/// A shorter secret is in other text by chance, and masking it there would give it away.
pub const MASKED_EVERYWHERE: usize = 6;
/// From this length a secret is still masked in any command's output, as a whole word.
const MASKED_IN_OUTPUT: usize = 4;

static KNOWN: LazyLock<Mutex<Index>> = LazyLock::new(Mutex::default);
static PUBLIC_WORDS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static WRITTEN_WORDS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Secrets that announce themselves. The first group of each is what gets masked.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z))",
        r"(?:^|[^A-Za-z0-9.])[a-z0-9]{6}\.([a-z0-9]{16})(?:$|[^A-Za-z0-9.]|\.(?:\s|$))",
        r#"(?i)certificate[- _]?key["']?[:=\s\\]+["']?([0-9a-f]{64})"#,
        r#"(?i)(?:client-key-data|token-secret|tls\.key)["']?\s*[:=]\s*["']?([A-Za-z0-9+/=]{8,})"#,
        r#"(?i)(?:password|passwd)["']?(?:=|: +["']|:["'])["']?([^\s"'$\[][^\s"']*)"#,
        r"(?im)^[-+ ]?\s*(?:- )?(?:[a-z_]*password|secret|token): +([^\s\[{|>]\S*)\s*$",
        r"(?i)AGE-SECRET-KEY-((?:PQ-)?1[0-9A-Z]{8,})",
        r"(?i)\bbearer +([A-Za-z0-9._~+/=-]{16,})",
        r"\b(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+)",
    ]
    .iter()
    .filter_map(|shape| Regex::new(shape).ok())
    .collect()
});

/// Masks `secret` from now on, also line by line and in the encodings that commonly carry it.
pub fn remember(secret: &str) {
    let secret = secret.trim();
    if secret.len() >= MASKED_IN_OUTPUT && text::boolean(secret).is_none() {
        locked(&KNOWN).add(secret);
    }
}

pub fn remember_value(value: &Value) {
    texts_in(value).iter().for_each(|text| remember(text));
}

/// Every string and number in a value.
pub fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

/// A name or a path that the operator must be able to paste, even if a secret happens to be part of it.
pub fn never_mask(word: &str) {
    locked(&PUBLIC_WORDS).insert(word.to_owned());
}

/// A runbook's own text is no secret.
/// Masking a part of one of its words would break that word, and give the secret away.
pub fn never_mask_inside(text: &str) {
    let words = text.split(|it: char| !it.is_ascii() || !is_in_name(it as u8)).filter(|it| it.len() > MASKED_IN_OUTPUT);
    locked(&WRITTEN_WORDS).extend(words.map(|word| word.trim_end_matches('.').to_owned()));
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

fn is_in_public_word(text: &str, hit: &Range<usize>) -> bool {
    const LONGEST_WORD: usize = 256;
    static RUN_ID: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^\d{8}-\d{6}-[a-z0-9]{4}$").ok());
    let around = |is_part: fn(u8) -> bool| {
        let before = text[..hit.start].bytes().rev().take(LONGEST_WORD).take_while(|it| is_part(*it)).count();
        let after = text[hit.end..].bytes().take(LONGEST_WORD).take_while(|it| is_part(*it)).count();
        text[hit.start - before..hit.end + after].trim_end_matches('.')
    };
    let name = around(is_in_name);
    let path = around(|byte| is_in_name(byte) || byte == b'/');
    RUN_ID.as_ref().is_some_and(|id| id.is_match(name))
        || [name, path].iter().any(|word| locked(&PUBLIC_WORDS).contains(*word))
        || name.len() > hit.len() && locked(&WRITTEN_WORDS).contains(name)
}

/// The remembered secrets that `text` holds.
pub fn found_in(text: &str) -> BTreeSet<String> {
    let mut known = locked(&KNOWN);
    let hits = known.find(text).into_iter().filter(|hit| hit.is_word_or_as_long_as(MASKED_EVERYWHERE));
    let found: BTreeSet<usize> = hits.map(|hit| hit.secret).collect();
    found.into_iter().map(|secret| known.secret(secret).to_owned()).collect()
}

/// Whether it holds something that looks like a private key, a token or a password.
pub fn has_known_shape(text: &str) -> bool {
    SHAPES.iter().any(|shape| shape.is_match(text))
}

pub fn redact(text: &str) -> String {
    redact_where(text, |hit| hit.length >= MASKED_EVERYWHERE)
}

/// For what a command has printed, where short secrets are masked too.
pub fn redact_output(text: &str) -> String {
    redact_where(text, |hit| hit.is_word_or_as_long_as(MASKED_EVERYWHERE))
}

fn redact_where(text: &str, counts: fn(&Hit) -> bool) -> String {
    let hits = locked(&KNOWN).find(text).into_iter().filter(counts).map(|hit| hit.range);
    let mut hidden: Vec<Range<usize>> = hits.filter(|range| !is_in_public_word(text, range)).collect();
    for shape in SHAPES.iter() {
        let mut from = 0;
        while let Some(secret) = shape.captures_at(text, from).and_then(|found| found.get(1)) {
            // Our own hints say `-e password=VALUE`.
            if !matches!(secret.as_str(), "STRING" | "VALUE" | "VALUE,") {
                hidden.push(secret.range());
            }
            from = secret.end();
        }
    }
    mask_ranges(text, hidden)
}

/// Masks these secrets, however short. It is for what comes back from the one task that was given them.
pub fn masker<'a>(secrets: impl IntoIterator<Item = &'a String>) -> impl Fn(&str) -> String {
    let mut index = Index::default();
    secrets.into_iter().for_each(|secret| index.add(secret.trim()));
    let index = Mutex::new(index);
    move |text| {
        let hits = locked(&index).find(text).into_iter().filter(|hit| hit.is_word_or_as_long_as(MASKED_IN_OUTPUT));
        mask_ranges(text, hits.map(|hit| hit.range).collect())
    }
}

fn mask_ranges(text: &str, mut hidden: Vec<Range<usize>>) -> String {
    // Masks already there stay whole, so that redacting twice changes nothing.
    hidden.extend(text.match_indices(MASK).map(|(start, _)| start..start + MASK.len()));
    hidden.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
    let mut shown = String::new();
    let mut done = 0;
    for range in hidden {
        if range.start >= done {
            shown.push_str(&text[done..range.start]);
            shown.push_str(MASK);
        }
        done = done.max(range.end);
    }
    shown + &text[done..]
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn secrets_that_announce_themselves_are_masked_and_the_rest_stays() {
        assert_eq!(SHAPES.len(), 9);
        let key = "ab".repeat(32);
        for (text, shown) in [
            (
                "--token abcdef.0123456789abcdef ghijkl.0123456789abcdef.",
                "--token abcdef.[redacted] ghijkl.[redacted].",
            ),
            (&format!("Using certificate key:\n{key}\nok"), "Using certificate key:\n[redacted]\nok"),
            ("a\n-----BEGIN RSA PRIVATE KEY-----\nxx\n-----END RSA PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
            ("cut -----BEGIN PRIVATE KEY-----\nxx", "cut [redacted]"),
            ("    client-key-data: QUJDREVGR0g=\n", "    client-key-data: [redacted]\n"),
            ("identity=AGE-SECRET-KEY-1QQQQ7QQQQ x", "identity=AGE-SECRET-KEY-[redacted] x"),
            ("mysql --password=tiger db", "mysql --password=[redacted] db"),
            ("sudo: a password is required", "sudo: a password is required"),
            (&format!("sha256:{key}"), &format!("sha256:{key}")),
        ] {
            assert_eq!(redact(text), shown);
            assert_eq!(redact(shown), shown);
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::model::seeded(200))]

        #[test]
        fn a_secret_never_shows_in_any_of_its_forms(body in "[!-~]{8,20}", before in "[ -~]{0,9}", after in "[ -~]{0,9}") {
            // The list is the process's, so the other tests' words must not get on it.
            let secret = format!("\u{2603}{body}");
            remember(&secret);
            for form in [secret.clone(), Value::from(&*secret).to_string(), crate::model::shell::quote(&secret), BASE64_STANDARD.encode(&secret)] {
                let shown = redact(&format!("{before}{form}{after}\nthe rest"));
                proptest::prop_assert!(!shown.contains(&form) && !shown.contains('\u{2603}') && shown.ends_with("the rest"), "{shown}");
            }
        }
    }

    #[test]
    fn known_secrets_are_masked_when_they_overlap_or_are_encoded() {
        remember("zebra-quartz");
        remember("quartz-violin");
        assert_eq!(redact("<zebra-quartz-violin>"), "<[redacted]>");
        assert_eq!(redact("data: emVicmEtcXVhcnR6"), "data: [redacted]");
    }

    #[test]
    fn a_secret_is_found_inside_wrapped_base64_and_in_spaced_hexadecimal() {
        let secret = "walrus-tundra-".repeat(5);
        remember(&secret);
        for prefix in ["", "u:", "user:", "admin:"] {
            let encoded = BASE64_STANDARD.encode(format!("{prefix}{secret}\n"));
            let shown = redact(&format!("{}\n{}", &encoded[..76], &encoded[76..]));
            assert!(shown.len() < MASK.len() + 16, "{shown}");
        }
        assert_eq!(redact(&secret.bytes().map(|byte| format!(" {byte:02X}")).collect::<String>()), " [redacted]");
    }

    #[test]
    fn a_short_secret_is_masked_only_where_it_is_no_coincidence() {
        ["7", "q7zx"].into_iter().for_each(remember);
        assert_eq!(redact("h7 7 q7zx"), "h7 7 q7zx");
        assert_eq!(redact_output("h7 7 q7zx aq7zx"), "h7 7 [redacted] aq7zx");
        assert_eq!(masker(&["7".to_owned(), "q7zx".to_owned()])("h7 7 aq7zx"), "h7 [redacted] a[redacted]");
    }

    #[test]
    fn ids_and_host_names_stay_whole() {
        ["19840229", "heron-db"].into_iter().for_each(remember);
        never_mask("heron-db-1");
        let line = "runbook resume 19840229-101500-abcd failed on heron-db-1.";
        assert_eq!(redact(&format!("{line} pin 19840229")), format!("{line} pin [redacted]"));
    }
}
