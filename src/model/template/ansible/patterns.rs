//! Python's regular expressions, as far as the regex crate can give the same matches.

use regex::{Captures, Regex, RegexBuilder};

use super::call::{Call, Definition, REST};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::template::LONGEST_RESULT;

pub const FILTERS: &[Definition] = &[
    ("regex_replace", &["pattern", "replacement", "ignorecase", "multiline", "count"], replace),
    ("regex_search", &["regex", REST, "ignorecase", "multiline"], search),
    ("regex_findall", &["regex", "multiline", "ignorecase"], findall),
    ("regex_escape", &[], escape),
];

pub const TESTS: &[Definition] = &[
    ("match", &["pattern", "ignorecase", "multiline"], |call| matches(call, "match")),
    ("search", &["pattern", "ignorecase", "multiline"], |call| matches(call, "search")),
    ("regex", &["pattern", "ignorecase", "multiline", "match_type"], |call| {
        matches(call, call.word_or("match_type", "search")?)
    }),
];

/// A pattern in the regex crate's syntax.
#[derive(Default)]
struct Translated {
    source: String,
    has_dollar: bool,
    /// After an empty match, Python looks for a longer one at the same place. Only such a pattern can have one.
    may_prefer_empty: bool,
}

fn unsupported(what: &str, hint: &str) -> Fault {
    Fault::new(format!("{what} is not supported in a regular expression")).hint(hint)
}

fn translate(pattern: &str) -> Result<Translated> {
    let mut translated = Translated::default();
    let mut rest = pattern;
    let mut follows_repetition = false;
    while let Some(first) = rest.chars().next() {
        let (piece, length) = match first {
            '\\' => escaped(rest)?,
            '[' => class(rest)?,
            '{' => braces(rest),
            '(' => group_start(rest)?,
            '+' if follows_repetition => return Err(unsupported("a possessive repetition", "remove its `+`")),
            other => (other.to_string(), other.len_utf8()),
        };
        translated.has_dollar |= first == '$';
        translated.may_prefer_empty |= first == '|' || first == '?' && follows_repetition;
        follows_repetition = piece.starts_with(['*', '+', '?', '{']);
        translated.source += &piece;
        rest = &rest[length..];
    }
    Ok(translated)
}

/// Each of these gives the translation of what `rest` starts with, and the length of that.
type Piece = (String, usize);

fn escaped(rest: &str) -> Result<Piece> {
    let Some(second) = rest.chars().nth(1) else { return Ok((rest.to_owned(), rest.len())) };
    let piece = match second {
        '0'..='9' => return Err(unsupported("a backreference", "capture both parts, and compare them")),
        'Z' => r"\z".to_owned(),
        letter if letter.is_ascii_alphabetic() => format!(r"\{letter}"),
        other => regex::escape(&other.to_string()),
    };
    Ok((piece, 1 + second.len_utf8()))
}

/// Python has no classes within a class, and no operators between them.
fn class(rest: &str) -> Result<Piece> {
    let opening = if rest.starts_with("[^") { 2 } else { 1 };
    let mut class = rest[..opening].to_owned();
    let mut at = opening;
    while let Some(next) = rest[at..].chars().next() {
        let (piece, length) = match next {
            ']' if at > opening => return Ok((class + "]", at + 1)),
            '\\' => escaped(&rest[at..])?,
            '-' if rest[at..].starts_with("--") => return Err(unsupported("`--` in a class", r"write `\-`")),
            '[' | ']' | '&' | '~' => (format!(r"\{next}"), 1),
            other => (other.to_string(), other.len_utf8()),
        };
        class += &piece;
        at += length;
    }
    Ok((class, at))
}

/// A brace that starts no repetition is an ordinary character.
fn braces(rest: &str) -> Piece {
    let inside = rest[1..].split(|it: char| !it.is_ascii_digit() && it != ',').next().unwrap_or_default();
    if inside.is_empty() || inside.matches(',').count() > 1 || !rest[1 + inside.len()..].starts_with('}') {
        return (r"\{".to_owned(), 1);
    }
    let least = if inside.starts_with(',') { "0" } else { "" };
    (format!("{{{least}{inside}}}"), inside.len() + 2)
}

fn group_start(rest: &str) -> Result<Piece> {
    let Some(extension) = rest.strip_prefix("(?") else { return Ok(("(".to_owned(), 1)) };
    if ["=", "!", "<=", "<!"].iter().any(|mark| extension.starts_with(mark)) {
        return Err(unsupported("a look-ahead or look-behind", r"capture the part that you want, and use `\1`"));
    }
    if extension.chars().take_while(char::is_ascii_lowercase).any(|flag| !"ims".contains(flag)) {
        return Err(unsupported("a flag other than i, m and s", "write the pattern without it"));
    }
    Ok(("(?".to_owned(), 2))
}

fn build(builder: &RegexBuilder) -> Result<Regex> {
    builder.build().map_err(|error| {
        // The other lines quote the pattern.
        let cause = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        Fault::new(format!("bad regular expression: {cause}")).hint("fix it, or pass plain text through `regex_escape`")
    })
}

/// What can be found wrong with a pattern before there is text for it.
pub fn check(pattern: &str) -> Result<()> {
    build(&RegexBuilder::new(&translate(pattern)?.source)).map(drop)
}

struct Search {
    regex: Regex,
    text: String,
    may_prefer_empty: bool,
}

impl Search {
    fn new(call: &Call, parameter: &str, match_type: &str) -> Result<Self> {
        let text = call.text()?;
        let pattern = call.word(parameter)?;
        let Translated { source, has_dollar, may_prefer_empty } = translate(pattern)?;
        let is_multiline = call.flag("multiline", false);
        if has_dollar && text.ends_with('\n') && !is_multiline && !pattern.starts_with("(?m)") {
            let hint = r"add `| trim` before it, pass `multiline=true`, or write `\Z` for the very end";
            return Err(call.fault("cannot match `$` as Python does in text that ends with a line break", hint));
        }
        let source = match match_type {
            "search" => source,
            "match" => format!(r"\A(?:{source})"),
            "fullmatch" => format!(r"\A(?:{source})\z"),
            _ => return Err(call.fault("does not support this `match_type`", "use search, match or fullmatch")),
        };
        let ignores_case = call.flag("ignorecase", false);
        let regex = build(RegexBuilder::new(&source).case_insensitive(ignores_case).multi_line(is_multiline))?;
        Ok(Self { regex, text, may_prefer_empty })
    }

    /// Unlike the crate's own iterator, Python takes an empty match that follows directly on another.
    fn all(&self) -> impl Iterator<Item = Result<Captures<'_>>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let found = self.regex.captures_at(&self.text, next?)?;
            let whole = found.get_match();
            next = Some(whole.end());
            if whole.is_empty() {
                next = self.text[whole.end()..].chars().next().map(|skipped| whole.end() + skipped.len_utf8());
                if next.is_some() && self.may_prefer_empty {
                    let hint = "make the pattern match at least one character, as with `+` for `*`";
                    return Some(Err(unsupported("an empty match of `|` or of a lazy repetition", hint)));
                }
            }
            Some(Ok(found))
        })
    }

    /// Reads a reference such as `\1` or `\g<name>` from the start of the text. Gives the group's number and the rest.
    fn reference<'t>(&self, text: &'t str) -> Result<(usize, &'t str)> {
        let after = text.strip_prefix('\\').unwrap_or_default();
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let named = after.strip_prefix("g<").and_then(|rest| rest.split_once('>'));
        // Python reads these as the octal number of a character.
        let is_octal = after.starts_with('0') || digits > 2;
        let (name, rest) = named.unwrap_or(after.split_at(digits));
        let number = name.parse().ok().or_else(|| self.regex.capture_names().position(|it| it == Some(name)));
        let number = number.filter(|number| *number < self.regex.captures_len() && !is_octal).ok_or_else(|| {
            Fault::new("a reference names no group of the regular expression")
                .hint(r"write `\1` for the first group, and `\g<1>` if a digit follows it")
        })?;
        Ok((number, rest))
    }

    /// A replacement as pieces of text, each with the group that follows it.
    fn replacement(&self, mut rest: &str) -> Result<Vec<(String, Option<usize>)>> {
        let mut pieces = Vec::new();
        while let Some((before, after)) = rest.split_once('\\') {
            let literal = match after.chars().next() {
                Some('n') => '\n',
                Some('t') => '\t',
                Some('r') => '\r',
                Some('\\') => '\\',
                Some(other) if !other.is_ascii_alphanumeric() => {
                    pieces.push((format!(r"{before}\"), None));
                    rest = after;
                    continue;
                }
                _ => {
                    let (group, later) = self.reference(&rest[before.len()..])?;
                    pieces.push((before.to_owned(), Some(group)));
                    rest = later;
                    continue;
                }
            };
            pieces.push((format!("{before}{literal}"), None));
            rest = &after[1..];
        }
        pieces.push((rest.to_owned(), None));
        Ok(pieces)
    }
}

fn group<'t>(found: &Captures<'t>, number: usize) -> &'t str {
    found.get(number).map_or("", |group| group.as_str())
}

fn require_small(call: &Call, size: usize) -> Result<()> {
    if size > LONGEST_RESULT {
        return Err(call.fault("would give more than 16 MiB", "make the pattern match less often"));
    }
    Ok(())
}

fn replace(call: &Call) -> Result<Value> {
    let search = Search::new(call, "pattern", "search")?;
    let replacement = search.replacement(call.word_or("replacement", "")?)?;
    let count = call.count("count")?.filter(|count| *count > 0).unwrap_or(usize::MAX);
    let mut result = String::new();
    let mut copied = 0;
    for found in search.all().take(count) {
        let found = found?;
        result += &search.text[copied..found.get_match().start()];
        copied = found.get_match().end();
        for (text, number) in &replacement {
            result += text;
            result += number.map_or("", |number| group(&found, number));
            require_small(call, result.len())?;
        }
    }
    Ok((result + &search.text[copied..]).into())
}

fn search(call: &Call) -> Result<Value> {
    let search = Search::new(call, "regex", "search")?;
    let number = |reference: &Value| Ok(search.reference(&call.text_of(reference)?)?.0);
    let numbers: Vec<usize> = call.rest.iter().map(number).collect::<Result<_>>()?;
    Ok(match search.regex.captures(&search.text) {
        None => Value::Null,
        Some(found) if numbers.is_empty() => group(&found, 0).into(),
        Some(found) => numbers.into_iter().map(|number| found.get(number).map(|group| group.as_str())).collect(),
    })
}

fn findall(call: &Call) -> Result<Value> {
    let search = Search::new(call, "regex", "search")?;
    let groups = search.regex.captures_len();
    let mut size = 0;
    let item = |found: Result<Captures>| {
        let found = found?;
        size += groups * (size_of::<Value>() + found.get_match().len());
        require_small(call, size)?;
        Ok(match groups {
            1 | 2 => Value::from(group(&found, groups - 1)),
            _ => (1..groups).map(|number| group(&found, number)).collect(),
        })
    };
    search.all().map(item).collect()
}

fn escape(call: &Call) -> Result<Value> {
    let mut escaped = String::new();
    for character in call.text()?.chars() {
        if "\\.^$*+?|()[]{}-&~# \t\n\r\x0b\x0c".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    Ok(escaped.into())
}

fn matches(call: &Call, match_type: &str) -> Result<Value> {
    let search = Search::new(call, "pattern", match_type)?;
    Ok(search.regex.is_match(&search.text).into())
}
