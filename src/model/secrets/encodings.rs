//! The forms in which a secret commonly comes back from a command.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::bytes::{Captures, Regex};

use crate::model::Value;

/// A longer secret is a file, and is looked for only as it is.
const LONGEST_ENCODED: usize = 64 << 10;
const SHORTEST_ENCODING: usize = 4;
/// Shorter lines of a secret file are its syntax.
const SHORTEST_LINE: usize = 8;

const ESCAPED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED_IN_URL.remove(b'/');

pub fn forms(secret: &str) -> Vec<String> {
    let mut forms = if secret.len() <= LONGEST_ENCODED { encodings(secret) } else { Vec::new() };
    forms.retain(|form| form.len() >= SHORTEST_ENCODING);
    forms.extend(secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE).map(str::to_owned));
    forms.push(secret.to_owned());
    forms
}

fn encodings(secret: &str) -> Vec<String> {
    let mut forms = vec![
        in_json(secret),
        in_json(&in_json(secret)),
        secret.replace('\'', r"'\''"),
        as_echoed(secret),
        hex::encode(secret),
        utf8_percent_encode(secret, ESCAPED_IN_URL).to_string(),
        utf8_percent_encode(secret, ESCAPED_IN_PATH).to_string(),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        BASE64_STANDARD.encode(secret),
        BASE64_STANDARD.encode(format!("{secret}\n")),
    ];
    for offset in 0..3 {
        forms.extend([BASE64_STANDARD, BASE64_URL_SAFE].map(|alphabet| inside_base64(&alphabet, secret, offset)));
    }
    forms
}

/// What `echo "$SECRET"` prints where `sh` is dash, which reads backslashes as escapes and stops at `\c`.
fn as_echoed(secret: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\\(c.*|[\\abefnrtv]|0?[0-7]{1,3})").expect("the pattern is valid"));
    let echoed = ESCAPE.replace_all(secret.as_bytes(), |found: &Captures<'_>| match &found[1] {
        [b'c', ..] => Vec::new(),
        b"\\" => vec![b'\\'],
        b"a" => vec![0x07],
        b"b" => vec![0x08],
        b"e" => vec![0x1b],
        b"f" => vec![0x0c],
        b"n" => vec![b'\n'],
        b"r" => vec![b'\r'],
        b"t" => vec![b'\t'],
        b"v" => vec![0x0b],
        octal => vec![octal.iter().fold(0, |byte: u8, digit| byte.wrapping_mul(8).wrapping_add(digit - b'0'))],
    });
    String::from_utf8_lossy(&echoed).trim().to_owned()
}

fn in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The characters that depend on the secret alone, when `offset` other bytes come before it.
fn inside_base64(alphabet: &impl Engine, secret: &str, offset: usize) -> String {
    let encoded = alphabet.encode([&[0; 2][..offset], secret.as_bytes()].concat());
    let first = (offset * 8).div_ceil(6);
    let end = (offset + secret.len()) * 8 / 6;
    encoded.get(first..end).unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_with_backslashes_is_known_as_dash_echoes_it() {
        for secret in [r"pass\\word\tone", r"a\nb\q\0101\101\7x\e\0", r"first\csecond", r"end\\cut\", r"\377bytes"] {
            let echo = std::process::Command::new("dash").args(["-c", r#"echo "$0""#, secret]).output().unwrap();
            let echoed = String::from_utf8_lossy(&echo.stdout).trim().to_owned();
            assert!(forms(secret).contains(&echoed), "{secret} gives {echoed:?}");
        }
    }
}
