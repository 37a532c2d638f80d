//! Keeps secrets off screens and out of files.
//!
//! The list is process-wide on purpose: a secret learnt by one step must vanish from every sink, the log included.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

use super::fault::Fault;
use super::{Value, locked};

pub const MASK: &str = "[redacted]";

static KNOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Secrets that announce themselves. The first group of each is what gets masked.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z))",
        r"(?:^|[^A-Za-z0-9.])[a-z0-9]{6}\.([a-z0-9]{16})(?:$|[^A-Za-z0-9.]|\.(?:\s|$))",
        r#"(?i)certificate[- _]?key["']?[:=\s\\]+["']?([0-9a-f]{64})"#,
        r#"(?i)(?:client-key-data|token-secret|tls\.key)["']?\s*[:=]\s*["']?([A-Za-z0-9+/=]{8,})"#,
        r#"(?i)(?:password|passwd)["']?(?:=|: +["']|:["'])["']?([^\s"'$\[][^\s"']*)"#,
        r"(?im)^[-+ ]?\s*(?:- )?(?:[a-z_]*password|secret|token): +([^\s\[{|>]\S*)\s*$",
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
    if secret.is_empty() {
        return;
    }
    let quoted = Value::from(secret).to_string();
    let mut known = locked(&KNOWN);
    known.extend([secret.to_owned(), quoted[1..quoted.len() - 1].to_owned(), secret.replace('\'', r"'\''")]);
    known.extend([BASE64_STANDARD.encode(secret), BASE64_STANDARD.encode(format!("{secret}\n"))]);
    known.extend(secret.lines().map(str::trim).filter(|line| line.len() >= 8).map(str::to_owned));
}

pub fn remember_value(value: &Value) {
    match value {
        Value::String(text) => remember(text),
        Value::Number(number) => remember(&number.to_string()),
        Value::Array(items) => items.iter().for_each(remember_value),
        Value::Object(fields) => fields.values().for_each(remember_value),
        Value::Null | Value::Bool(_) => {}
    }
}

/// For a vault, which holds ports and flags too. Masking every `22` would leave nothing readable.
pub fn remember_long_texts(value: &Value) {
    match value {
        Value::String(text) if text.len() >= 6 && !super::template::is_template(text) => remember(text),
        Value::Array(items) => items.iter().for_each(remember_long_texts),
        Value::Object(fields) => fields.values().for_each(remember_long_texts),
        _ => {}
    }
}

/// Remembers the data of every Kubernetes Secret in `value`.
pub fn remember_kubernetes_secrets(value: &Value) {
    fn walk(value: &Value, in_secret: bool) {
        let kind = value.get("kind").and_then(Value::as_str).unwrap_or_default().to_lowercase();
        let in_secret = in_secret || matches!(kind.as_str(), "secret" | "secrets" | "secretlist");
        for field in ["data", "stringData"].into_iter().filter(|_| in_secret) {
            for text in value
                .get(field)
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(|data| data.values())
                .filter_map(Value::as_str)
            {
                remember(text);
                // Masking every `true` or `1` would leave nothing readable.
                let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                decoded.iter().filter(|plain| field == "data" && plain.len() >= 6).for_each(|plain| remember(plain));
            }
        }
        match value {
            Value::Array(items) => items.iter().for_each(|item| walk(item, in_secret)),
            Value::Object(fields) => fields.values().for_each(|item| walk(item, in_secret)),
            _ => {}
        }
    }
    walk(value, false);
}

/// The remembered secrets that `text` holds.
pub fn found_in(text: &str) -> Vec<String> {
    locked(&KNOWN).iter().filter(|secret| text.contains(secret.as_str())).cloned().collect()
}

pub fn redact(text: &str) -> String {
    let mut hidden = Vec::new();
    for secret in locked(&KNOWN).iter() {
        hidden.extend(text.match_indices(secret.as_str()).map(|(start, _)| start..start + secret.len()));
    }
    for shape in SHAPES.iter() {
        let mut from = 0;
        while let Some(secret) = shape.captures_at(text, from).and_then(|found| found.get(1)) {
            hidden.push(secret.range());
            from = secret.end();
        }
    }
    // Masks already there stay whole, so that redacting twice changes nothing.
    hidden.extend(text.match_indices(MASK).map(|(start, _)| start..start + MASK.len()));
    hidden.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
    let (mut shown, mut done) = (String::new(), 0);
    for range in hidden {
        if range.start >= done {
            shown.push_str(&text[done..range.start]);
            shown.push_str(MASK);
        }
        done = done.max(range.end);
    }
    shown + &text[done..]
}

/// Data whose free text can be rewritten in place, leaving names and tags alone.
pub trait FreeText {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String);

    fn redacted(&self) -> Self
    where
        Self: Clone,
    {
        let mut copy = self.clone();
        copy.rewrite(&redact);
        copy
    }
}

impl FreeText for String {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        *self = edit(self);
    }
}

impl<T: FreeText> FreeText for Option<T> {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.iter_mut().for_each(|item| item.rewrite(edit));
    }
}

impl<T: FreeText> FreeText for Vec<T> {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.iter_mut().for_each(|item| item.rewrite(edit));
    }
}

impl FreeText for super::Fields {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.values_mut().for_each(|item| item.rewrite(edit));
    }
}

impl FreeText for Value {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        match self {
            Value::String(text) => text.rewrite(edit),
            Value::Array(items) => items.rewrite(edit),
            Value::Object(fields) => fields.rewrite(edit),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

impl FreeText for Fault {
    fn rewrite(&mut self, edit: &dyn Fn(&str) -> String) {
        self.message.rewrite(edit);
        self.hint.rewrite(edit);
        self.others.rewrite(edit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_that_announce_themselves_are_masked_and_the_rest_stays() {
        assert_eq!(SHAPES.len(), 8);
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
}
