//! YAML 1.1, as Ansible reads and writes it. It writes through libyaml, so a port of that breaks the same lines.

use std::sync::LazyLock;

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use regex::Regex;

use super::call::{Call, Definition, REST, is_true, python_number};
use crate::model::fault::Result;
use crate::model::template::pattern;
use crate::model::yaml::{self, Content, Node};
use crate::model::{Value, literal};

pub const FILTERS: &[Definition] = &[
    ("to_yaml", &[REST, "indent", "width", "sort_keys", "default_flow_style", "explicit_start"], |call| {
        to_yaml(call, 2, None)
    }),
    ("to_nice_yaml", &["indent", REST, "width", "sort_keys", "default_flow_style", "explicit_start"], |call| {
        to_yaml(call, 4, Some(false))
    }),
    ("from_yaml", &[], from_yaml),
];

/// Whether YAML 1.1 reads this as something other than text, if it has no quotes.
fn has_a_type(word: &str) -> bool {
    static TYPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^(
              | ~ | = | << | null|Null|NULL | yes|Yes|YES | no|No|NO | true|True|TRUE | false|False|FALSE
              | on|On|ON | off|Off|OFF
              | [-+]? ( 0b[01_]+ | 0x[[:xdigit:]_]+ | 0[0-7_]* | [1-9][0-9_]*(:[0-5]?[0-9])* )
              | ( [-+]?[0-9][0-9_]*\.[0-9_]* | \.[0-9][0-9_]* ) ([eE][-+][0-9]+)?
              | [-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*
              | [-+]?\.(inf|Inf|INF) | \.(nan|NaN|NAN)
              | [0-9]{4}-[0-9]{2}-[0-9]{2}
              | [0-9]{4}(-[0-9]{1,2}){2} ([Tt]|[\ \t]+) [0-9]{1,2}(:[0-9]{2}){2} (\.[0-9]*)?
                ([\ \t]*(Z|[-+][0-9]{1,2}(:[0-9]{2})?))?
            )$",
        )
    });
    TYPED.is_match(word)
}

fn scalar(text: &str, may_be_plain: bool) -> Event {
    Event::scalar(None, None, text, may_be_plain, true, ScalarStyle::Any)
}

/// Without a choice of `flow`, the innermost lists and mappings are written on one line.
fn add_events(events: &mut Vec<Event>, value: &Value, flow: Option<bool>) {
    let is_scalar = |item: &Value| !item.is_array() && !item.is_object();
    match value {
        Value::Array(items) => {
            let is_flow = flow.unwrap_or_else(|| items.iter().all(is_scalar));
            let style = if is_flow { SequenceStyle::Flow } else { SequenceStyle::Block };
            events.push(Event::sequence_start(None, None, true, style));
            items.iter().for_each(|item| add_events(events, item, flow));
            events.push(Event::sequence_end());
        }
        Value::Object(fields) => {
            let is_flow = flow.unwrap_or_else(|| fields.values().all(is_scalar));
            let style = if is_flow { MappingStyle::Flow } else { MappingStyle::Block };
            events.push(Event::mapping_start(None, None, true, style));
            for (key, item) in fields {
                events.push(scalar(key, !has_a_type(key)));
                add_events(events, item, flow);
            }
            events.push(Event::mapping_end());
        }
        Value::String(text) => events.push(scalar(text, !has_a_type(text))),
        Value::Number(number) => {
            // Without a point, YAML 1.1 would read an exponent as text.
            let text = python_number(number);
            events.push(scalar(&if text.contains('.') { text } else { text.replace('e', ".0e") }, true));
        }
        Value::Null | Value::Bool(_) => events.push(scalar(&value.to_string(), true)),
    }
}

fn to_yaml(call: &Call, indent: usize, flow: Option<bool>) -> Result<Value> {
    let mut value = call.subject.clone();
    if call.flag("sort_keys", true) {
        value.sort_all_objects();
    }
    let is_start_implicit = !call.flag("explicit_start", false);
    let mut events = vec![Event::stream_start(Encoding::Utf8), Event::document_start(None, &[], is_start_implicit)];
    add_events(&mut events, &value, call.optional("default_flow_style").map(is_true).or(flow));
    events.extend([Event::document_end(true), Event::stream_end()]);

    let mut output = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut output);
    emitter.set_unicode(true);
    emitter.set_indent(call.count("indent")?.unwrap_or(indent).try_into().unwrap_or(i32::MAX));
    emitter.set_width(call.count("width")?.unwrap_or(80).try_into().unwrap_or(i32::MAX));
    let written = events.into_iter().try_for_each(|event| emitter.emit(event)).and_then(|()| emitter.flush());
    written.map_err(|_| call.fault("cannot write this value", "use `to_json`, which is valid YAML too"))?;
    drop(emitter);
    let text = String::from_utf8_lossy(&output);
    // libyaml escapes these, and the port does not.
    if text.contains(|character: char| character > '\u{ffff}') {
        return Err(call.fault("cannot write an emoji as Ansible does", "use `to_json`, which is valid YAML too"));
    }
    Ok(text.into())
}

/// Whether JSON's types can hold what Ansible would read.
fn is_plain_data(node: &Node) -> bool {
    let is_text_key = |key: &Node| match &key.content {
        Content::Scalar { text, plain: true } => &**text == "<<" || !has_a_type(text),
        _ => true,
    };
    node.tag.is_none()
        && match &node.content {
            Content::Scalar { text, plain: true } => {
                node.is_null() || has_a_type(text) != literal::yaml_1_1(text).is_string()
            }
            Content::Scalar { .. } => true,
            Content::List(items) => items.iter().all(is_plain_data),
            Content::Map(pairs) => pairs.iter().all(|(key, value)| is_text_key(key) && is_plain_data(value)),
        }
}

fn from_yaml(call: &Call) -> Result<Value> {
    let Value::String(text) = &call.subject else { return Ok(call.subject.clone()) };
    let root = yaml::parse("", text).map_err(|fault| {
        let problem = format!("found no single, valid YAML document at line {}", fault.place.map_or(1, |it| it.line));
        call.fault(&problem, "check that the text contains one document and nothing else")
    })?;
    let has_tag = text.split_whitespace().any(|word| word.trim_start_matches(['[', '{']).starts_with("!!"));
    if has_tag || !is_plain_data(&root) {
        let problem = "found a tag, a date, an unusual number or a key that is not text";
        return Err(call.fault(problem, "put it in quotes, or read JSON with `from_json`"));
    }
    Ok(root.value_with(literal::yaml_1_1))
}
