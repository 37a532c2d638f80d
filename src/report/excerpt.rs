//! The source line of an error, with a caret under its column.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::model::fault::Location;
use crate::model::secrets::{self, names};
use crate::model::{Value, text};

/// Longer lines are cut around the caret.
const WIDTH: usize = 80;

/// `None` if the file may not be quoted, or the line could hold a secret.
pub fn of(location: &Location) -> Option<String> {
    let source = location.source.0.as_deref()?.replace("\r\n", "\n");
    let lines: Vec<&str> = source.split(['\n', '\r']).take(location.line).collect();
    let line = *lines.get(location.line.checked_sub(1)?)?;
    if line.trim().is_empty() || may_hold_a_secret(&lines) {
        return None;
    }
    let start = line.char_indices().nth(location.column.saturating_sub(1)).map_or(line.len(), |(at, _)| at);
    let snippet =
        Snippet::source(line).line_start(location.line).annotation(AnnotationKind::Primary.span(start..start));
    let rendered = Renderer::plain().term_width(WIDTH).render(&[Group::with_level(Level::ERROR).element(snippet)]);
    Some(rendered.lines().skip(1).map(|line| format!("  {}\n", line.trim_end())).collect())
}

/// Judges the last line, by itself and by the keys that it stands under.
/// A file with an error has not been read, so its secrets are not known yet and cannot be masked.
fn may_hold_a_secret(lines: &[&str]) -> bool {
    let mut depth = usize::MAX;
    for line in lines.iter().rev().filter(|line| !line.trim().is_empty()) {
        // The items of a list may be indented as far as their key.
        let own_depth = text::indentation(line) + usize::from(line.trim_start().starts_with('-'));
        if own_depth >= depth {
            continue;
        }
        depth = own_depth;
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        if words.any(|word| names::is_secret(word, &Value::from("text"))) || secrets::redact(line) != *line {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fault::SourceText;

    fn excerpt(source: &str, line: usize, column: usize) -> Option<String> {
        of(&Location { source: SourceText(Some(source.into())), ..Location::new("file", line, column) })
    }

    #[test]
    fn the_caret_is_under_the_column_whatever_the_line_ends_and_the_width_of_the_letters() {
        assert_eq!(excerpt("a: 1\r\nb: [x\r\n", 2, 4).unwrap(), "  2 | b: [x\n    |    ^\n");
        assert_eq!(excerpt("名前: x", 1, 5).unwrap(), "  1 | 名前: x\n    |       ^\n");
        let long = excerpt(&format!("{} here {}", "x".repeat(500), "y".repeat(500)), 1, 502).unwrap();
        let (line, caret) = long.split_once('\n').unwrap();
        assert_eq!(line.find("here"), caret.find('^'));
        assert!(line.len() < 100, "{line}");
    }

    #[test]
    fn no_line_is_quoted_that_could_hold_a_secret() {
        let cases = [
            ("h1 ansible_become_password='abc x=1", 1, false),
            ("h1 ansible_password=abc\nh2 x='1", 2, true),
            ("tls_key: |\n  first\n  second\nport: [", 3, false),
            ("tls_key: |\n  first\n  second\nport: [", 4, true),
            ("tokens:\n- first\n- [second", 3, false),
            ("db:\n  password: abc\n  port: [", 3, true),
        ];
        for (source, line, is_quoted) in cases {
            assert_eq!(excerpt(source, line, 1).is_some(), is_quoted, "line {line} of {source}");
        }
        assert_eq!(of(&Location::new("file", 1, 1)), None);
    }

    proptest::proptest! {
        #[test]
        fn any_position_in_any_text_gives_two_lines_or_none(source in "(\\PC|[\\t\\n\\r\\x1b\\u{301}]){0,200}", line in 0..4usize, column in 0..220usize) {
            proptest::prop_assert!(excerpt(&source, line, column).is_none_or(|shown| shown.lines().count() == 2));
        }
    }
}
