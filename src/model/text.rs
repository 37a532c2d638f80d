//! Small helpers for words shown to people.

use std::path::PathBuf;

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: &'a [String]) -> Option<&'a str> {
    let name = name.to_lowercase();
    // cp2 is another host than cp1, and may be the healthy one.
    let without_digits = |text: &str| text.to_lowercase().replace(|it: char| it.is_ascii_digit(), "0");
    let is_sibling = |other: &str| other.to_lowercase() != name && without_digits(other) == without_digits(&name);
    candidates
        .iter()
        .filter(|candidate| !is_sibling(candidate))
        .map(|candidate| (strsim::damerau_levenshtein(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (name.chars().count() / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate.as_str())
}

pub fn list_some<S: AsRef<str>>(items: &[S], most: usize) -> String {
    let shown = items.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > most { format!("{shown} and {} more", items.len() - most) } else { shown }
}

pub fn list<S: AsRef<str>>(items: &[S]) -> String {
    list_some(items, 12)
}

pub fn join<S: AsRef<str>>(items: &[S], separator: &str) -> String {
    items.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(separator)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn mebibytes(bytes: i64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

/// Makes control characters visible, so that no host can move the cursor or reorder a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// What a paste from a web page leaves behind.
pub fn is_invisible(character: char) -> bool {
    matches!(character, '\u{a0}' | '\u{200b}' | '\u{202f}' | '\u{feff}')
}

pub fn indent(text: &str, prefix: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}").trim_end().to_owned() + "\n").collect()
}

/// How many spaces the line starts with.
pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Rows of equal length as aligned columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let pad = |(cell, width): (&String, &usize)| {
        console::pad_str(cell, width + 2, console::Alignment::Left, None).into_owned()
    };
    rows.iter().map(|row| row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned() + "\n").collect()
}

/// The text without a last line that has no line end yet.
pub fn whole_lines(text: &str) -> &str {
    text.trim_end_matches(|character| character != '\n')
}

pub fn last_lines(text: &str, most: usize) -> String {
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(most)..].join("\n")
}

/// The spellings of a truth value that Ansible users type.
pub fn boolean(word: &str) -> Option<bool> {
    match word.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" | "y" | "t" => Some(true),
        "false" | "no" | "off" | "0" | "n" | "f" => Some(false),
        _ => None,
    }
}

pub fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix('~'), std::env::var("HOME")) {
        (Some(rest), Ok(home)) if rest.is_empty() || rest.starts_with('/') => format!("{home}{rest}").into(),
        _ => path.into(),
    }
}

/// Matches `*` and `?` as shells and OpenSSH do.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let pattern: Vec<char> = pattern.chars().collect();
    let text: Vec<char> = text.chars().collect();
    // Only the latest star ever needs to take more.
    let mut wanted = 0;
    let mut at = 0;
    let mut star = None;
    while at < text.len() {
        match (pattern.get(wanted), star) {
            (Some('*'), _) => {
                wanted += 1;
                star = Some((wanted, at));
            }
            (Some(next), _) if *next == '?' || *next == text[at] => {
                wanted += 1;
                at += 1;
            }
            (_, Some((after, from))) => {
                wanted = after;
                at = from + 1;
                star = Some((after, from + 1));
            }
            _ => return false,
        }
    }
    pattern[wanted..].iter().all(|rest| *rest == '*')
}

/// For what would otherwise be said once a host.
pub fn warn_once(warning: String) {
    static SAID: std::sync::Mutex<std::collections::BTreeSet<String>> =
        std::sync::Mutex::new(std::collections::BTreeSet::new());
    if super::locked(&SAID).insert(warning.clone()) {
        tracing::warn!("{warning}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_become_visible_text() {
        assert_eq!(printable("a\x1b[2J\rb\u{9b}\u{202e}\r\n\té"), "a\\u{1b}[2J\\rb\\u{9b}\\u{202e}\n\té");
    }

    #[test]
    fn only_near_names_are_suggested() {
        let known = ["hosts".to_owned(), "needs".to_owned()];
        assert_eq!(nearest("hsots", &known), Some("hosts"));
        assert_eq!(nearest("banana", &known), None);
        assert_eq!(nearest("cp1", &["cp2".to_owned()]), None);
    }
}
