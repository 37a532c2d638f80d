//! YAML as a tree that remembers where each value stood and whether it was quoted.

pub mod edit;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StructureStyle};

use super::Value;
use super::document::require_no_stray_byte;
use super::fault::{Fault, Location, Result, SourceText};

const DEEPEST: usize = 64;
/// Counts what aliases expand to, which stops a small file from filling memory. A long text counts as several.
const MOST_NODES: usize = 2_000_000;

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Location,
    pub content: Content,
    pub tag: Option<Tag>,
    pub extent: Extent,
}

/// The bytes of the text that a node covers. An alias covers its own name, and its children are those of the anchor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    start: usize,
    end: usize,
    /// Whether it is a collection in `[]` or `{}`.
    is_flow: bool,
}

/// Ansible's tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Vault,
    Unsafe,
}

impl Tag {
    fn of(tag: Option<&granit_parser::Tag>) -> Option<Self> {
        match tag?.suffix() {
            "vault" | "vault-encrypted" => Some(Self::Vault),
            "unsafe" => Some(Self::Unsafe),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Content {
    Scalar { text: Arc<str>, plain: bool },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, plain: true } if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// Whether nothing at all is written for it, as after `key:`.
    fn is_omitted(&self) -> bool {
        self.is_null() && self.extent.start == self.extent.end
    }

    /// A mapping's entries with `<<` merged in. Nothing at all counts as an empty mapping.
    pub fn entries(&self) -> Option<Vec<(&Node, &Node)>> {
        let Content::Map(pairs) = &self.content else { return self.is_null().then(Vec::new) };
        let is_merge = |key: &Node| matches!(&key.content, Content::Scalar { text, plain: true } if &**text == "<<");
        let own: Vec<_> = pairs.iter().filter(|(key, _)| !is_merge(key)).map(|(key, value)| (key, value)).collect();
        if own.len() == pairs.len() {
            return Some(own);
        }
        let mut merged: Vec<_> = Vec::new();
        let mut seen: HashSet<_> = own.iter().map(|(key, _)| key.text()).collect();
        for (_, source) in pairs.iter().filter(|(key, _)| is_merge(key)) {
            let sources = if let Content::List(items) = &source.content { items } else { std::slice::from_ref(source) };
            for entry in sources.iter().map(Node::entries).collect::<Option<Vec<_>>>()?.into_iter().flatten() {
                if seen.insert(entry.0.text()) {
                    merged.push(entry);
                }
            }
        }
        merged.extend(own);
        Some(merged)
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.entries()?.into_iter().rfind(|(key, _)| key.text() == Some(name)).map(|(_, value)| value)
    }

    /// The data, with `plain` giving unquoted scalars their types.
    pub fn value_with(&self, plain: fn(&str) -> Value) -> Value {
        match &self.content {
            _ if self.is_null() => Value::Null,
            Content::Scalar { text, plain: true } => plain(text),
            Content::Scalar { text, .. } => Value::from(&**text),
            Content::List(items) => items.iter().map(|item| item.value_with(plain)).collect(),
            Content::Map(_) => (self.entries().unwrap_or_default().into_iter())
                .map(|(key, value)| (key.text().unwrap_or_default(), value.value_with(plain)))
                .collect(),
        }
    }

    /// The data. A number is one only if it reads back the same, so `1.30` and `0644` stay text.
    pub fn value(&self) -> Value {
        self.value_with(|text| match text {
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            _ => text
                .parse()
                .ok()
                .map(Value::Number)
                .filter(|number| *number.to_string() == *text)
                .unwrap_or(text.into()),
        })
    }

    /// Every scalar value below this node.
    pub fn scalars(&self) -> Vec<&Node> {
        match &self.content {
            Content::Scalar { .. } => vec![self],
            Content::List(items) => items.iter().flat_map(Node::scalars).collect(),
            Content::Map(pairs) => pairs.iter().flat_map(|(_, value)| value.scalars()).collect(),
        }
    }

    fn size_and_depth(&self) -> (usize, usize) {
        let add = |(size, depth): (usize, usize), child: &Node| {
            let (more, below) = child.size_and_depth();
            (size + more, depth.max(below + 1))
        };
        match &self.content {
            Content::Scalar { text, .. } => (1 + text.len() / 32, 0),
            Content::List(items) => items.iter().fold((1, 0), add),
            Content::Map(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).fold((1, 0), add),
        }
    }
}

struct Open {
    place: Location,
    extent: Extent,
    anchor: usize,
    tag: Option<Tag>,
    children: Vec<Node>,
}

/// As indentation, or after a dash or a colon, it would silently become part of a word.
fn has_pasted_space(word: &str) -> bool {
    let is_misplaced = |(at, _): (usize, &str)| matches!(&word[..at], "" | "-") || word[..at].ends_with(':');
    word.match_indices(super::text::is_invisible).any(is_misplaced)
}

/// Parses a file that holds one document.
pub fn parse(file: &str, source: &str) -> Result<Node> {
    parse_with(file, source, &SourceText::default())
}

/// The same for a file whose lines may be quoted in errors.
pub fn parse_quotable(file: &str, source: &str) -> Result<Node> {
    parse_with(file, source, &SourceText(Some(source.into())))
}

fn parse_with(file: &str, source: &str, quotable: &SourceText) -> Result<Node> {
    let file: Arc<str> = file.into();
    let place =
        |line, column: usize| Location { file: file.clone(), line, column: column + 1, source: quotable.clone() };
    let mut open = Vec::<Open>::new();
    let mut anchors = HashMap::<usize, Node>::new();
    let mut nodes = 0;
    let mut root: Option<Node> = None;
    for event in Parser::new_from_str(source) {
        let (event, range) = event.map_err(|error| {
            Fault::new(format!("not valid YAML: {}", error.info()))
                .hint(likely_remedy(source, error.marker().line()))
                .at(&place(error.marker().line(), error.marker().col()))
        })?;
        let here = place(range.start.line(), range.start.col());
        let bytes = range.byte_range().unwrap_or_default();
        let extent = Extent { start: bytes.start, end: bytes.end, is_flow: false };
        let too_much = || {
            Fault::new(format!(
                "this is nested more than {DEEPEST} deep, or its aliases expand to more than {MOST_NODES} values"
            ))
            .hint("flatten it")
            .at(&here)
        };
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                require_no_stray_byte(&text).map_err(|fault| fault.at(&here))?;
                // The parser gives an omitted value as `~`, on the colon or the dash before it.
                let is_omitted = text == "~" && style == ScalarStyle::Plain && !source[extent.start..].starts_with('~');
                let extent = if is_omitted { Extent { end: extent.start, ..extent } } else { extent };
                let plain = style == ScalarStyle::Plain
                    && tag.as_ref().is_none_or(|tag| !tag.is_custom() && tag.suffix() != "str");
                if plain && has_pasted_space(&text) {
                    let fault = Fault::new("there is a non-breaking or zero-width space where YAML needs a plain one");
                    return Err(fault.hint("replace it; if it is meant, put the value in quotes").at(&here));
                }
                (
                    Node {
                        place: here,
                        content: Content::Scalar { text: text.into(), plain },
                        tag: Tag::of(tag.as_deref()),
                        extent,
                    },
                    anchor,
                )
            }
            Event::SequenceStart(style, anchor, tag) | Event::MappingStart(style, anchor, tag) => {
                if open.len() >= DEEPEST {
                    return Err(too_much());
                }
                let extent = Extent { is_flow: style == StructureStyle::Flow, ..extent };
                open.push(Open { place: here, extent, anchor, tag: Tag::of(tag.as_deref()), children: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { place, extent: opening, anchor, tag, children }) = open.pop() else { continue };
                // A block has no closing token, and the parser puts its end at whatever comes next.
                let last_written = children.iter().rfind(|child| !child.is_omitted());
                let end = last_written.filter(|_| !opening.is_flow).map_or(extent.end, |child| child.extent.end);
                let extent = Extent { end, ..opening };
                let content = if event == Event::SequenceEnd { Content::List(children) } else { pair_up(children)? };
                (Node { place, content, tag, extent }, anchor)
            }
            Event::Alias(anchor) => {
                let node = anchors.get(&anchor).ok_or_else(too_much)?;
                let (size, depth) = node.size_and_depth();
                nodes += size;
                if nodes > MOST_NODES || open.len() + depth > DEEPEST {
                    return Err(too_much());
                }
                (Node { extent, ..node.clone() }, 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match (open.last_mut(), &root) {
            (Some(parent), _) => parent.children.push(node),
            (None, Some(_)) if node.is_null() => {}
            (None, Some(first)) if !first.is_null() => {
                return Err(Fault::new("a second YAML document starts here")
                    .hint("keep one document per file")
                    .at(&node.place));
            }
            (None, _) => root = Some(node),
        }
    }
    Ok(root.unwrap_or(Node {
        place: place(1, 0),
        content: Content::Scalar { text: "".into(), plain: true },
        tag: None,
        extent: Extent::default(),
    }))
}

/// The parser's own words rarely name what an editor or a paste has put into the text.
fn likely_remedy(text: &str, line: usize) -> &'static str {
    let nearby = || text.lines().skip(line.saturating_sub(2)).take(3);
    if text.lines().any(|line| line.starts_with("```")) {
        "remove the Markdown fence (```) around the text"
    } else if nearby().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "indent with spaces, not tabs"
    } else if nearby().any(|line| line.contains('\u{a0}')) {
        "replace the non-breaking space near this line with a plain one"
    } else {
        "check the indentation, and quote values that contain `: ` or start with `{{`"
    }
}

fn pair_up(children: Vec<Node>) -> Result<Content> {
    let mut children = children.into_iter();
    let mut pairs = Vec::new();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        if key.text().is_none() {
            let hint = "quote a value that starts with a template: \"{{ name }}\"";
            return Err(Fault::new("a key must be a word, not a list or a mapping").hint(hint).at(&key.place));
        }
        pairs.push((key, value));
    }
    Ok(Content::Map(pairs))
}

/// As block YAML, with each text on one line.
pub fn write(value: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options).map_err(|error| Fault::new(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn numbers_that_would_change_stay_text() {
        let value = parse("f", "{a: 1.30, b: 0644, c: 3, d: '3', e: no, f: true, g: }").unwrap().value();
        assert_eq!(value, json!({"a": "1.30", "b": "0644", "c": 3, "d": "3", "e": "no", "f": true, "g": null}));
    }

    #[test]
    fn own_keys_win_over_merged_ones() {
        let value = parse("f", "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}").unwrap().value();
        assert_eq!(value["b"], json!({"x": 1, "y": 3}));
    }

    #[test]
    fn an_unquoted_template_is_explained() {
        let fault = parse("f", "a: 1\nhosts: {{ node }}").unwrap_err();
        assert_eq!(fault.place.unwrap().line, 2);
        assert!(fault.hint.unwrap().contains("quote"));
    }

    #[test]
    fn what_a_paste_leaves_behind_is_named() {
        for (text, cause) in
            [("```yaml\na: 1\n```", "Markdown"), ("a:\n\tb: 1", "tabs"), ("a: 1\nb:\u{a0}2\nc: 3", "non-breaking")]
        {
            assert!(parse("f", text).unwrap_err().hint.unwrap().contains(cause), "{text}");
        }
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let mut bomb = "a0: &a0 [x, x]\n".to_owned();
        (1..40).for_each(|n| bomb += &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1));
        assert!(parse("f", &bomb).unwrap_err().message.contains("expand"));
        assert!(parse("f", &"[".repeat(10_000)).is_err());
    }
}
