//! The types that Ansible gives to unquoted values: Python's in INI files, YAML 1.1's elsewhere.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Fields, Value};

/// A Python literal's value, or the text itself if it is none.
pub fn python(text: &str) -> Value {
    let mut reader = Python { rest: text, depth: 0 };
    match reader.sequence(None) {
        Some((mut items, false)) if items.len() == 1 => items.remove(0),
        Some((items, true)) => items.into(),
        _ => text.into(),
    }
}

struct Python<'a> {
    rest: &'a str,
    depth: usize,
}

impl Python<'_> {
    fn eat(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn closes(&mut self, end: Option<char>) -> bool {
        end.map_or(self.rest.trim().is_empty() || self.rest.trim().starts_with('#'), |end| self.eat(end))
    }

    /// The values up to `end`, and whether a comma was among them.
    fn sequence(&mut self, end: Option<char>) -> Option<(Vec<Value>, bool)> {
        let mut items = Vec::new();
        let mut comma = false;
        while !self.closes(end) {
            items.push(self.value()?);
            if !self.eat(',') {
                return self.closes(end).then_some((items, comma));
            }
            comma = true;
        }
        Some((items, comma))
    }

    fn value(&mut self) -> Option<Value> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth < 32)?;
        let value = if self.eat('[') {
            self.sequence(Some(']'))?.0.into()
        } else if self.eat('(') {
            let (mut items, comma) = self.sequence(Some(')'))?;
            if items.len() == 1 && !comma { items.remove(0) } else { items.into() }
        } else if self.eat('{') {
            self.dictionary()?
        } else if let Some(first) = self.string() {
            std::iter::once(first).chain(std::iter::from_fn(|| self.string())).collect::<String>().into()
        } else {
            self.word()?
        };
        self.depth -= 1;
        Some(value)
    }

    fn dictionary(&mut self) -> Option<Value> {
        let mut fields = Fields::new();
        while !self.eat('}') {
            let key = self.value()?;
            if !self.eat(':') {
                return None;
            }
            fields.insert(key.as_str().map_or_else(|| key.to_string(), str::to_owned), self.value()?);
            if !self.eat(',') && !self.rest.trim_start().starts_with('}') {
                return None;
            }
        }
        Some(fields.into())
    }

    /// Takes nothing unless a whole string follows.
    fn string(&mut self) -> Option<String> {
        let rest = self.rest.trim_start();
        let is_raw = rest.starts_with(['r', 'R']);
        let mut text = String::new();
        let mut characters = rest.strip_prefix(['r', 'R', 'u', 'U']).unwrap_or(rest).chars();
        let quote = characters.next().filter(|first| matches!(first, '\'' | '"'))?;
        loop {
            match characters.next()? {
                end if end == quote => break,
                '\\' => match characters.next()? {
                    other if is_raw => text.extend(['\\', other]),
                    'n' => text.push('\n'),
                    't' => text.push('\t'),
                    'r' => text.push('\r'),
                    width @ ('x' | 'u') => {
                        let digits: String = characters.by_ref().take(if width == 'x' { 2 } else { 4 }).collect();
                        text.push(char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?);
                    }
                    same @ ('\\' | '\'' | '"') => text.push(same),
                    other => text.extend(['\\', other]),
                },
                other => text.push(other),
            }
        }
        self.rest = characters.as_str();
        Some(text)
    }

    fn word(&mut self) -> Option<Value> {
        let rest = self.rest.trim_start();
        let end = rest.find(|c: char| c.is_whitespace() || ",:)]}#".contains(c)).unwrap_or(rest.len());
        let word = &rest[..end];
        self.rest = &rest[end..];
        match word {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "None" => Some(Value::Null),
            _ => signed(word, |digits| match digits.get(..2) {
                Some("0x" | "0X") => integer(&digits[2..], 16),
                Some("0o" | "0O") => integer(&digits[2..], 8),
                Some("0b" | "0B") => integer(&digits[2..], 2),
                _ if digits.contains(['.', 'e', 'E']) => float(digits),
                _ if digits.starts_with('0') && !digits.trim_matches('0').is_empty() => None,
                _ => integer(digits, 10),
            }),
        }
    }
}

/// An unquoted YAML 1.1 scalar's value.
pub fn yaml_1_1(text: &str) -> Value {
    match text {
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => return true.into(),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => return false.into(),
        _ => {}
    }
    let number = signed(text, |digits| match digits.get(..2) {
        Some("0x") => integer(&digits[2..], 16),
        Some("0b") => integer(&digits[2..], 2),
        _ if digits.contains(':') => base_sixty(digits),
        _ if digits.contains('.') => {
            let exponent_is_signed =
                digits.split_once(['e', 'E']).is_none_or(|(_, power)| power.starts_with(['+', '-']));
            float(digits).filter(|_| exponent_is_signed)
        }
        _ => integer(digits, if digits.starts_with('0') { 8 } else { 10 }),
    });
    number.or_else(|| timestamp(text)).unwrap_or(text.into())
}

/// A time, as Python prints it.
fn timestamp(text: &str) -> Option<Value> {
    static TIME: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]| +)(\d\d?):(\d\d:\d\d)(?:\.(\d*))? *(Z|([-+])(\d\d?)(?::(\d\d))?)?$",
        )
        .ok()
    });
    if text.get(4..5)? != "-" {
        return None;
    }
    let found = TIME.as_ref()?.captures(text)?;
    let [year, month, day, hour, rest, fraction, zone, sign, hours, minutes] =
        std::array::from_fn(|at| found.get(at + 1).map_or("", |part| part.as_str()));
    let fraction = Some(format!(".{fraction:0<6.6}")).filter(|it| it != ".000000").unwrap_or_default();
    let zone = if zone.is_empty() { String::new() } else { format!("{sign:+<1}{hours:0>2}:{minutes:0>2}") };
    Some(format!("{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{rest}{fraction}{zone}").into())
}

fn base_sixty(digits: &str) -> Option<Value> {
    let (first, rest) = digits.split_once(':').filter(|_| !digits.starts_with('0'))?;
    let place = |total: i64, part: &str| {
        total.checked_mul(60)?.checked_add(integer(part, 10)?.as_i64().filter(|value| *value < 60 && part.len() <= 2)?)
    };
    rest.split(':').try_fold(first.parse().ok()?, place).map(Value::from)
}

fn signed(word: &str, unsigned: impl Fn(&str) -> Option<Value>) -> Option<Value> {
    let digits = word.strip_prefix(['-', '+']).unwrap_or(word);
    if !digits.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let value = unsigned(&digits.replace('_', ""))?;
    match value.as_i64() {
        _ if !word.starts_with('-') => Some(value),
        Some(whole) => Some((-whole).into()),
        None => Some((-value.as_f64()?).into()),
    }
}

fn integer(digits: &str, radix: u32) -> Option<Value> {
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).map(Value::from)
}

fn float(digits: &str) -> Option<Value> {
    serde_json::Number::from_f64(digits.parse().ok()?).map(Value::Number)
}
