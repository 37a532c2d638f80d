//! The shipped runbooks are there to be read and copied.

use std::path::Path;

use serde_saphyr::granit_parser::{Event, Parser};

use crate::support::files;

fn shipped() -> Vec<(String, String)> {
    files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("runbooks")).into_iter().collect()
}

#[test]
fn none_has_an_anchor_an_alias_or_a_merge_key() {
    for (path, text) in shipped() {
        for event in Parser::new_from_str(&text) {
            let (event, span) = event.unwrap();
            let is_plain = match event {
                Event::Alias(_) => false,
                Event::Scalar(text, _, anchor, _) => anchor == 0 && text != "<<",
                Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => anchor == 0,
                _ => true,
            };
            assert!(is_plain, "{path}:{}: use `vars`, `block` or a part instead", span.start.line());
        }
    }
}

#[test]
fn none_has_a_line_over_120_columns() {
    for (path, text) in shipped() {
        for (index, line) in text.lines().enumerate() {
            assert!(line.chars().count() <= 120, "{path}:{} is too long", index + 1);
        }
    }
}
